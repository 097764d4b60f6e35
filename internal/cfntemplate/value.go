package cfntemplate

import (
	"fmt"
	"strings"
)

func kind(value any) string {
	switch value.(type) {
	case string:
		return "a string"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return "no value"
}

func asText(value any) (string, error) {
	text, ok := value.(string)
	if !ok {
		return "", fmt.Errorf("want a string, got %s", kind(value))
	}
	return text, nil
}

func asTexts(value any) ([]string, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("want a list, got %s", kind(value))
	}
	texts := make([]string, len(list))
	for i, item := range list {
		var err error
		if texts[i], err = asText(item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return texts, nil
}

func asList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// call recognises a function call: a map whose only key is Ref or starts with "Fn::".
func call(value any) (name string, arg any, ok bool) {
	if object, _ := value.(map[string]any); len(object) == 1 {
		for name, arg := range object {
			return name, arg, name == "Ref" || strings.HasPrefix(name, "Fn::")
		}
	}
	return "", nil, false
}

// Attribute splits the argument of Fn::GetAtt. Only the first dot separates: Outputs.name is one
// flat key.
func Attribute(arg any) (resource string, name any, ok bool) {
	switch arg := arg.(type) {
	case string:
		resource, name, ok := strings.Cut(arg, ".")
		return resource, name, ok
	case []any:
		if len(arg) == 2 {
			resource, ok := arg[0].(string)
			return resource, arg[1], ok
		}
	}
	return "", nil, false
}

// expandSub rewrites Fn::Sub as the pieces of a join: literal text, and the expression that each
// variable stands for.
func expandSub(arg any) ([]any, error) {
	text, ok := arg.(string)
	var variables map[string]any
	if list, _ := arg.([]any); len(list) == 2 {
		variables, _ = list[1].(map[string]any)
		text, ok = list[0].(string)
		ok = ok && variables != nil
	}
	if !ok {
		return nil, fmt.Errorf("want a string, or [string, {name: value}], got %s", kind(arg))
	}
	var pieces []any
	for {
		before, rest, opened := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return append(pieces, text), nil
		}
		if literal, escaped := strings.CutPrefix(rest, "!"); escaped {
			pieces, text = append(pieces, before+"${"), literal
			continue
		}
		name = strings.TrimSpace(name)
		piece, given := variables[name]
		switch {
		case given:
		case strings.Contains(name, "."):
			piece = map[string]any{"Fn::GetAtt": name}
		default:
			piece = map[string]any{"Ref": name}
		}
		pieces, text = append(pieces, before, piece), after
	}
}

// IsCall reports whether an expression is a call to a function, and not plain data.
func IsCall(expr any) bool {
	_, _, ok := call(expr)
	return ok
}
