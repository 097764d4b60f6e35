package iampolicy

import (
	"crypto/sha256"
	"encoding/base32"
	"path"
	"slices"
	"strings"
)

// Principal is who makes a call. Build one with Session, Admin or Service.
type Principal struct {
	Account       string
	RoleARN       string  // of a role session
	SessionName   string  // of a role session
	SessionPolicy *Policy // narrows a role session
	Service       string  // such as sns.amazonaws.com
}

// Session returns a session of a role.
func Session(roleARN, name string) Principal {
	return Principal{Account: AccountOf(roleARN), RoleARN: roleARN, SessionName: name}
}

// Admin returns a user whose identity policy allows everything.
func Admin(account string) Principal { return Principal{Account: account} }

// Service returns an AWS service, which only resource policies can allow.
func Service(name string) Principal { return Principal{Service: name} }

// AccountOf returns the account in an ARN, or "" if it has none.
func AccountOf(arn string) string {
	if parts := strings.SplitN(arn, ":", 6); len(parts) == 6 {
		return parts[4]
	}
	return ""
}

// ARN is the principal as GetCallerIdentity and denials spell it.
func (p Principal) ARN() string {
	switch {
	case p.Service != "":
		return p.Service
	case p.RoleARN != "":
		return "arn:aws:sts::" + p.Account + ":assumed-role/" + path.Base(p.RoleARN) + "/" + p.SessionName
	case p.Account != "":
		return "arn:aws:iam::" + p.Account + ":user/admin"
	}
	return ""
}

// UserID is the value of aws:userid.
func (p Principal) UserID() string {
	sum := sha256.Sum256([]byte(p.identityARN()))
	id := base32.StdEncoding.EncodeToString(sum[:])[:17]
	if p.RoleARN != "" {
		return "AROA" + id + ":" + p.SessionName
	}
	return "AIDA" + id
}

// identityARN is the value of aws:PrincipalArn: the role, not its session.
func (p Principal) identityARN() string {
	if p.RoleARN != "" {
		return p.RoleARN
	}
	return p.ARN()
}

// grant says how closely a resource policy names a caller.
type grant int

const (
	toNobody   grant = iota
	toAccount        // leaves the decision to the account's identity policies
	toIdentity       // a session policy still narrows it
	toSession
)

func (named principals) name(p Principal) grant {
	aws := named["AWS"]
	switch {
	case p.Service != "" && slices.Contains(named["Service"], p.Service), slices.Contains(aws, p.ARN()):
		return toSession
	case slices.Contains(aws, "*"), slices.Contains(aws, p.identityARN()):
		return toIdentity
	case slices.Contains(aws, p.Account), slices.Contains(aws, "arn:aws:iam::"+p.Account+":root"):
		return toAccount
	}
	return toNobody
}

func (s *statement) names(p Principal) grant {
	if s.NotPrincipal != nil && s.NotPrincipal.name(p) < toIdentity {
		return toIdentity
	}
	return s.Principal.name(p)
}
