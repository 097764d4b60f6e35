package iampolicy

import (
	"regexp"
	"slices"
	"strings"
)

// Keys are the condition keys of a call. Names are compared without regard to case.
type Keys map[string][]string

func (k Keys) get(name string) []string {
	for key, values := range k {
		if strings.EqualFold(key, name) {
			return values
		}
	}
	return nil
}

var policyVariable = regexp.MustCompile(`\$\{[^}]+\}`)

// expand fills in policy variables. Text with a variable that the call lacks matches nothing.
func (k Keys) expand(text string) (string, bool) {
	if !strings.Contains(text, "${") {
		return text, true
	}
	ok := true
	text = policyVariable.ReplaceAllStringFunc(text, func(variable string) string {
		values := k.get(variable[2 : len(variable)-1])
		if len(values) != 1 {
			ok = false
			return ""
		}
		return values[0]
	})
	return text, ok
}

// Like matches text against a pattern in which * is any run of characters and ? is any one.
func Like(pattern, text string) bool {
	pat, txt := []rune(pattern), []rune(text)
	p, t, star, resume := 0, 0, -1, 0
	for t < len(txt) {
		switch {
		case p < len(pat) && pat[p] == '*':
			star, resume = p, t
			p++
		case p < len(pat) && (pat[p] == '?' || pat[p] == txt[t]):
			p++
			t++
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pat[p:]), "*") == ""
}

// arnLike matches each of an ARN's six parts on its own, so that no wildcard spans two.
func arnLike(pattern, text string) bool {
	want, got := strings.SplitN(pattern, ":", 6), strings.SplitN(text, ":", 6)
	return len(got) == 6 && (pattern == "*" || slices.EqualFunc(want, got, Like))
}

// selects applies an element and its Not form. A statement with neither selects everything.
func selects(only, except []string, matches func(pattern string) bool) bool {
	if len(only) > 0 {
		return slices.ContainsFunc(only, matches)
	}
	return !slices.ContainsFunc(except, matches)
}
