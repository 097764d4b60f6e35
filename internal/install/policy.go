package install

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sctf/sctf/internal/iampolicy"
)

// Grantees is who, outside its owner's account, a resource policy allows one action.
type Grantees struct {
	Accounts, Organisations []string
	Anyone                  bool
	// Other describes each statement that the fields above cannot express.
	Other []string
}

// IDs returns the accounts and organisations, sorted.
func (g Grantees) IDs() []string {
	return slices.Sorted(slices.Values(slices.Concat(g.Accounts, g.Organisations)))
}

// oneOrMany is a policy element, which may be a list or its only member.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(data, &(*l)[0])
}

// principals maps a kind, such as AWS or Service, to its names.
type principals map[string]oneOrMany[string]

func (p *principals) UnmarshalJSON(data []byte) error {
	if string(data) == `"*"` {
		data = []byte(`{"AWS":"*"}`)
	}
	return json.Unmarshal(data, (*map[string]oneOrMany[string])(p))
}

type statement struct {
	Effect            string
	Principal         principals
	Action, NotAction oneOrMany[string]
	// A condition's values may be booleans and numbers too.
	Condition map[string]map[string]oneOrMany[any]
}

func (s statement) covers(action string) bool {
	matches := func(pattern string) bool { return iampolicy.Like(strings.ToLower(pattern), strings.ToLower(action)) }
	if len(s.NotAction) > 0 {
		return !slices.ContainsFunc(s.NotAction, matches)
	}
	return slices.ContainsFunc(s.Action, matches)
}

func (s statement) deniesPlainHTTP() bool {
	secure := s.Condition["Bool"]["aws:SecureTransport"]
	return s.Effect == "Deny" && len(secure) == 1 && fmt.Sprint(secure[0]) == "false"
}

type document struct{ Statement oneOrMany[statement] }

// DemandsTLS reports whether a bucket policy denies reading and writing over plain HTTP.
func DemandsTLS(policy string) bool {
	var d document
	return json.Unmarshal([]byte(policy), &d) == nil && slices.ContainsFunc(d.Statement, func(s statement) bool {
		return s.deniesPlainHTTP() && s.covers("s3:GetObject") && s.covers("s3:PutObject")
	})
}

// ReadGrantees reads a resource policy of the owner's account.
func ReadGrantees(policy, action, owner string) (Grantees, error) {
	var g Grantees
	var d document
	if policy == "" {
		return g, nil
	}
	if err := json.Unmarshal([]byte(policy), &d); err != nil {
		return g, err
	}
	for i, s := range d.Statement {
		if s.covers(action) && !g.add(s, owner) {
			g.Other = append(g.Other, fmt.Sprintf("statement %d is more than a grant to accounts", i+1))
		}
	}
	return g, nil
}

var principalAccount = regexp.MustCompile(`^(?:arn:[^:]+:(?:iam|sts)::)?(\d{12})(?::|$)`)

func (g *Grantees) add(s statement, owner string) (understood bool) {
	if s.Effect != "Allow" {
		return s.deniesPlainHTTP()
	}
	understood = len(s.Principal) == 1 && len(s.Principal["AWS"]) > 0
	for _, name := range s.Principal["AWS"] {
		if name == "*" {
			understood = g.addConditional(s, owner) && understood
		} else {
			understood = g.addAccount(name, owner) && understood
		}
	}
	return understood
}

// addConditional reads a grant to "*", which its conditions narrow.
func (g *Grantees) addConditional(s statement, owner string) (understood bool) {
	if len(s.Condition) == 0 {
		g.Anyone = true
		return true
	}
	for _, operator := range []string{"StringEquals", "StringLike", "ArnEquals", "ArnLike", "ForAnyValue:StringEquals"} {
		for key, values := range s.Condition[operator] {
			for _, value := range values {
				switch text := fmt.Sprint(value); strings.ToLower(key) {
				case "aws:principalorgid":
					if !slices.Contains(g.Organisations, text) {
						g.Organisations = append(g.Organisations, text)
					}
					understood = true
				case "aws:principalaccount", "aws:principalarn", "aws:sourceowner", "aws:sourceaccount":
					if understood = g.addAccount(text, owner); !understood {
						return false
					}
				}
			}
		}
	}
	return understood
}

func (g *Grantees) addAccount(principal, owner string) (understood bool) {
	match := principalAccount.FindStringSubmatch(principal)
	if match != nil && match[1] != owner && !slices.Contains(g.Accounts, match[1]) {
		g.Accounts = append(g.Accounts, match[1])
	}
	return match != nil
}
