package iampolicy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type operator struct {
	compare func(want, got string) bool
	negated bool
}

var operators = map[string]operator{
	"StringEquals":              {compare: equal},
	"StringNotEquals":           {compare: equal, negated: true},
	"StringEqualsIgnoreCase":    {compare: strings.EqualFold},
	"StringNotEqualsIgnoreCase": {compare: strings.EqualFold, negated: true},
	"StringLike":                {compare: Like},
	"StringNotLike":             {compare: Like, negated: true},
	"ArnEquals":                 {compare: arnLike},
	"ArnLike":                   {compare: arnLike},
	"ArnNotEquals":              {compare: arnLike, negated: true},
	"ArnNotLike":                {compare: arnLike, negated: true},
	"Bool":                      {compare: strings.EqualFold},
	"Null":                      {compare: strings.EqualFold},
	"NumericEquals":             {compare: numeric(func(want, got float64) bool { return got == want })},
	"NumericNotEquals":          {compare: numeric(func(want, got float64) bool { return got == want }), negated: true},
	"NumericLessThan":           {compare: numeric(func(want, got float64) bool { return got < want })},
	"NumericLessThanEquals":     {compare: numeric(func(want, got float64) bool { return got <= want })},
	"NumericGreaterThan":        {compare: numeric(func(want, got float64) bool { return got > want })},
	"NumericGreaterThanEquals":  {compare: numeric(func(want, got float64) bool { return got >= want })},
}

func equal(want, got string) bool { return want == got }

func numeric(compare func(want, got float64) bool) func(want, got string) bool {
	return func(want, got string) bool {
		w, wantErr := strconv.ParseFloat(want, 64)
		g, gotErr := strconv.ParseFloat(got, 64)
		return wantErr == nil && gotErr == nil && compare(w, g)
	}
}

// condition is one key under one operator.
type condition struct {
	operator
	key                            string
	values                         []scalar
	null, ifExists, forAll, forAny bool
}

func newCondition(name, key string, values []scalar) (condition, error) {
	c := condition{key: key, values: values}
	base, known := name, false
	base, c.forAll = strings.CutPrefix(base, "ForAllValues:")
	base, c.forAny = strings.CutPrefix(base, "ForAnyValue:")
	base, c.ifExists = strings.CutSuffix(base, "IfExists")
	c.null = base == "Null"
	if c.operator, known = operators[base]; !known {
		return condition{}, fmt.Errorf("the local AWS does not know the condition operator %q", name)
	}
	return c, nil
}

func (c condition) holds(keys Keys) bool {
	matches := func(got string) bool {
		return slices.ContainsFunc(c.values, func(value scalar) bool {
			want, ok := keys.expand(string(value))
			return ok && c.compare(want, got)
		})
	}
	passes := func(got string) bool { return matches(got) != c.negated }

	got := keys.get(c.key)
	switch {
	case c.null:
		return matches(strconv.FormatBool(len(got) == 0))
	case len(got) == 0:
		return c.ifExists || c.forAll || (c.negated && !c.forAny)
	case c.forAll:
		return !slices.ContainsFunc(got, func(v string) bool { return !passes(v) })
	case c.forAny:
		return slices.ContainsFunc(got, passes)
	default:
		return slices.ContainsFunc(got, matches) != c.negated
	}
}
