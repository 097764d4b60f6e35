package iampolicy

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	home, away = "111111111111", "222222222222"
	roleARN    = "arn:aws:iam::" + home + ":role/team/Worker"
)

func policyOf(statements string) Policy {
	if statements == "" {
		return Policy{}
	}
	return MustParse(`{"Version":"2012-10-17","Statement":[` + statements + `]}`)
}

func TestAuthorize(t *testing.T) {
	const (
		allow = `{"Effect":"Allow","Action":"S3:Get*","Resource":"arn:aws:s3:::b/*"}`
		other = `{"Effect":"Allow","Action":"s3:PutObject","Resource":"*"}`
		deny  = `{"Effect":"Deny","Action":"*","Resource":"*"}`
	)
	to := func(name string) string {
		return `{"Effect":"Allow","Principal":{"AWS":"` + name + `"},"Action":"s3:GetObject"}`
	}
	for _, c := range []struct {
		name, identity, resource, session, owner string
		required                                 bool
		want                                     string
	}{
		{name: "identity", identity: allow},
		{name: "nothing", identity: other, want: "because no identity-based policy allows the s3:GetObject action"},
		{name: "deny wins", identity: allow + "," + deny, want: "explicit deny in an identity-based policy"},
		{name: "resource deny", identity: allow, resource: `{"Effect":"Deny","Principal":"*","NotAction":"s3:Put*"}`, want: "explicit deny in a resource-based"},
		{name: "NotResource", identity: `{"Effect":"Allow","Action":"*","NotResource":"arn:aws:s3:::b/?"}`, want: "no identity-based"},
		{name: "NotPrincipal spares", identity: allow, resource: `{"Effect":"Deny","NotPrincipal":{"AWS":"` + roleARN + `"},"Action":"*"}`},
		{name: "NotPrincipal denies", identity: allow, resource: `{"Effect":"Deny","NotPrincipal":{"AWS":"` + away + `"},"Action":"*"}`, want: "explicit deny"},
		{name: "policy variable", identity: `{"Effect":"Allow","Action":"*","Resource":"arn:aws:s3:::b/${s3:prefix}"}`},
		{name: "session narrows", identity: allow, session: other, want: "no session policy"},
		{name: "session never widens", identity: other, session: allow, want: "no identity-based"},
		{name: "session deny", identity: allow, session: allow + "," + deny, want: "explicit deny in a session policy"},
		{name: "own account names the role", resource: to(roleARN)},
		{name: "role named, session narrows", resource: to(roleARN), session: other, want: "no session policy"},
		{name: "own account only delegates", resource: to(home), want: "no identity-based"},
		{name: "trust policy required", identity: allow, required: true, want: "no resource-based"},
		{name: "foreign, both sides", owner: away, identity: allow, resource: to("arn:aws:iam::" + home + ":root")},
		{name: "foreign, identity alone", owner: away, identity: allow, want: "no resource-based"},
		{name: "foreign, resource alone", owner: away, resource: to(roleARN), want: "no identity-based"},
		{name: "organization", owner: away, identity: allow, resource: `{"Effect":"Allow","Principal":"*","Action":"*","Condition":{"StringEquals":{"aws:PrincipalOrgID":"o-1"},"ArnLike":{"aws:PrincipalArn":"arn:aws:iam::*:role/team/*"}}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			var d Directory
			d.SetOrganization(home, "o-1")
			d.PutRole(Role{ARN: roleARN, Policies: []Policy{policyOf(c.identity)}})
			p := Session(roleARN, "one")
			if c.session != "" {
				p.SessionPolicy = new(policyOf(c.session))
			}
			err := d.Authorize(p, Access{Action: "s3:GetObject", Resource: "arn:aws:s3:::b/k", Account: c.owner, Policy: policyOf(c.resource), PolicyRequired: c.required, Keys: Keys{"s3:prefix": {"k"}}})
			const start = "User: arn:aws:sts::" + home + ":assumed-role/Worker/one is not authorized to perform: s3:GetObject on resource: arn:aws:s3:::b/k "
			if (err == nil) != (c.want == "") || err != nil && (!strings.HasPrefix(err.Error(), start) || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestConditions(t *testing.T) {
	keys := Keys{"One": {"a"}, "many": {"a", "b"}, "n": {"5"}, "arn": {"arn:aws:iam::1:role/x"}}
	for condition, want := range map[string]bool{
		`"StringEquals":{"one":["z","a"]}`:             true,
		`"StringEquals":{"one":"a","n":"6"}`:           false,
		`"StringEquals":{"absent":"a"}`:                false,
		`"StringEqualsIfExists":{"absent":"a"}`:        true,
		`"StringNotEquals":{"absent":"a"}`:             true,
		`"StringNotLike":{"one":["z","?"]}`:            false,
		`"ForAllValues:StringEquals":{"many":"a"}`:     false,
		`"ForAllValues:StringEquals":{"absent":"a"}`:   true,
		`"ForAnyValue:StringEquals":{"many":"b"}`:      true,
		`"ForAnyValue:StringNotEquals":{"absent":"b"}`: false,
		`"Null":{"absent":true}`:                       true,
		`"Null":{"one":"true"}`:                        false,
		`"Bool":{"aws:SecureTransport":false}`:         false,
		`"NumericLessThan":{"n":5.5}`:                  true,
		`"ArnLike":{"arn":"arn:*:iam::*:role/*"}`:      true,
		`"ArnLike":{"arn":"arn:*:role/x"}`:             false,
	} {
		policy := policyOf(`{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"*","Condition":{` + condition + `}}`)
		err := new(Directory).Authorize(Service("sns.amazonaws.com"), Access{Action: "x:Y", Resource: "*", Policy: policy, Keys: keys})
		if (err == nil) != want {
			t.Errorf("%s: got %v, want allowed = %t", condition, err, want)
		}
	}
}

func TestParseRefusesWhatItCannotEvaluate(t *testing.T) {
	for statement, want := range map[string]string{
		`{"Effect":"Allow","Action":"*","Resource":"*","Condition":{"StringSimilar":{"k":"v"}}}`: `operator "StringSimilar"`,
		`{"Effect":"allow","Action":"*","Resource":"*"}`:                                         "Effect",
		`{"Effect":"Allow","Resource":"*"}`:                                                      "Action",
		`{"Effect":"Allow","Action":"*","Resource":[]}`:                                          "neither a Resource",
		`{"Effect":"Allow","Action":"*","Resources":"*"}`:                                        "Resources",
		`[]`: "no Statement",
	} {
		if _, err := Parse([]byte(`{"Statement":` + statement + `}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", statement, err, want)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[aé*?]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[aé*]{0,6}`).Draw(t, "text")
		want := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$").MatchString(text)
		if Like(pattern, text) != want {
			t.Fatalf("Like(%q, %q) is not %t", pattern, text, want)
		}
	})
}
