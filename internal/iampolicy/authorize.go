package iampolicy

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
)

// Access is one action on one resource.
type Access struct {
	Action   string // such as s3:GetObject
	Resource string // an ARN, or * for an action that takes none
	Account  string // the resource's owner: by default the ARN's account, else the caller's
	Policy   Policy // the resource's own policy, if it has one
	// PolicyRequired is for trust and key policies, which must allow even their own account.
	PolicyRequired bool
	Keys           Keys // the service's condition keys; the principal's are added
}

// DeniedError is a refusal, in AWS's words.
type DeniedError struct {
	Principal, Action, Resource string
	Why                         string // empty where AWS gives no reason
}

func (e *DeniedError) Error() string {
	text := fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", e.Principal, e.Action, e.Resource)
	if e.Why != "" {
		text += " " + e.Why
	}
	return text
}

// Authorize returns nil if p may have the access, else a *DeniedError.
func (d *Directory) Authorize(p Principal, a Access) error {
	if why := d.refusal(p, a); why != "" {
		return &DeniedError{Principal: p.ARN(), Action: a.Action, Resource: a.Resource, Why: why}
	}
	return nil
}

func (d *Directory) refusal(p Principal, a Access) string {
	owner := cmp.Or(a.Account, AccountOf(a.Resource), p.Account)
	keys := d.keys(p, owner, a.Keys)
	self := func(*statement) grant { return toIdentity }

	identity := evaluate(a, keys, self, d.identityPolicies(p)...)
	resource := evaluate(a, keys, func(s *statement) grant { return s.names(p) }, a.Policy)
	session := verdict{allow: toIdentity}
	if p.SessionPolicy != nil {
		session = evaluate(a, keys, self, *p.SessionPolicy)
	}

	foreign := owner != p.Account && p.Service == ""
	unallowed := func(kind string) string {
		return fmt.Sprintf("because no %s policy allows the %s action", kind, a.Action)
	}
	switch {
	case identity.deny:
		return "with an explicit deny in an identity-based policy"
	case resource.deny:
		return "with an explicit deny in a resource-based policy"
	case session.deny:
		return "with an explicit deny in a session policy"
	case resource.allow == toNobody && (foreign || a.PolicyRequired || p.Service != ""):
		return unallowed("resource-based")
	case identity.allow == toNobody && (foreign || resource.allow < toIdentity):
		return unallowed("identity-based")
	case session.allow == toNobody && (foreign || resource.allow < toSession):
		return unallowed("session")
	}
	return ""
}

type verdict struct {
	deny  bool
	allow grant
}

func evaluate(a Access, keys Keys, names func(*statement) grant, policies ...Policy) verdict {
	var v verdict
	for _, policy := range policies {
		for i := range policy.statements {
			s := &policy.statements[i]
			named := names(s)
			switch {
			case named == toNobody || !s.covers(a.Action, a.Resource, keys):
			case s.Effect == "Deny":
				v.deny = true
			default:
				v.allow = max(v.allow, named)
			}
		}
	}
	return v
}

func (d *Directory) keys(p Principal, owner string, service Keys) Keys {
	global := map[string]string{
		// Every call counts as HTTPS, those to the local AWS too.
		"aws:SecureTransport":       "true",
		"aws:PrincipalAccount":      p.Account,
		"aws:PrincipalOrgID":        d.organization(p.Account),
		"aws:PrincipalServiceName":  p.Service,
		"aws:PrincipalIsAWSService": strconv.FormatBool(p.Service != ""),
		"aws:ResourceAccount":       owner,
		"aws:ResourceOrgID":         d.organization(owner),
	}
	if p.Service == "" {
		global["aws:PrincipalArn"] = p.identityARN()
		global["aws:userid"] = p.UserID()
	}
	keys := make(Keys, len(global)+len(service))
	for name, value := range global {
		if value != "" {
			keys[name] = []string{value}
		}
	}
	maps.Copy(keys, service)
	return keys
}
