package gateway

import (
	"cmp"
	"time"

	"github.com/sctf/sctf/internal/iampolicy"
)

// Record is one finished call.
type Record struct {
	Time      time.Time
	Principal string // such as arn:aws:sts::111111111111:assumed-role/TerraformServerRole/i-0abc
	Action    string // such as s3:PutObject; on a mounted path, the method
	Resource  string // an ARN; on a mounted path, the path
	Status    int    // zero if the call got no answer
	Code      string // the AWS error code, if any
	Faulted   bool
}

// Match selects calls by patterns with * and ?. An empty pattern selects all.
type Match struct {
	Principal, Action, Resource string
}

func (m Match) selects(r Record) bool {
	return iampolicy.Like(cmp.Or(m.Principal, "*"), r.Principal) &&
		iampolicy.Like(cmp.Or(m.Action, "*"), r.Action) &&
		iampolicy.Like(cmp.Or(m.Resource, "*"), r.Resource)
}

// Calls returns the finished calls that match, oldest first.
func (g *Gateway) Calls(m Match) []Record {
	g.mu.Lock()
	all := g.records
	g.mu.Unlock()
	var found []Record
	for _, r := range all {
		if m.selects(r) {
			found = append(found, r)
		}
	}
	return found
}

func (c *Call) record(status int, code string) {
	r := Record{
		Time:      time.Now(),
		Principal: c.Principal.ARN(),
		Action:    cmp.Or(c.action, c.Service+":"+cmp.Or(c.Operation, c.Request.Method)),
		Resource:  cmp.Or(c.resource, c.Request.URL.Path),
		Status:    status,
		Code:      code,
		Faulted:   c.fault != nil,
	}
	c.gateway.mu.Lock()
	defer c.gateway.mu.Unlock()
	c.gateway.records = append(c.gateway.records, r)
}
