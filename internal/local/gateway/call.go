package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sctf/sctf/internal/iampolicy"
)

// Call is one authenticated request.
type Call struct {
	Request   *http.Request // its body has been read into Body
	Body      []byte
	Form      url.Values // the parameters of a Query or EC2 call
	Principal iampolicy.Principal
	Service   string
	Region    string
	Operation string // empty for REST

	gateway          *Gateway
	protocol         Protocol
	id               string
	action, resource string
	fault            *Injection
}

// Context ends when the caller hangs up.
func (c *Call) Context() context.Context { return c.Request.Context() }

// Decode reads a JSON request.
func (c *Call) Decode(into any) error {
	if err := json.Unmarshal(c.Body, into); err != nil {
		return Errorf(http.StatusBadRequest, "SerializationException", "%v", err)
	}
	return nil
}

// List returns the form values prefix.1, prefix.2 and so on.
func (c *Call) List(prefix string) []string {
	var values []string
	for i := 1; c.Form.Has(prefix + "." + strconv.Itoa(i)); i++ {
		values = append(values, c.Form.Get(prefix+"."+strconv.Itoa(i)))
	}
	return values
}

// Authorize applies any fault that matches, then checks the caller's permission. Call it once for
// each resource that the operation touches; the record shows the first, or the one refused.
func (c *Call) Authorize(a iampolicy.Access) error {
	if err := c.Unrestricted(a.Action, a.Resource); err != nil {
		return err
	}
	err := c.Check(a)
	if err != nil {
		c.action, c.resource = a.Action, a.Resource
	}
	return err
}

// Unrestricted takes the place of Authorize in an operation that needs no permission.
func (c *Call) Unrestricted(action, resource string) error {
	if c.action == "" {
		c.action, c.resource = action, resource
	}
	if c.fault != nil {
		return nil
	}
	c.fault = c.gateway.trigger(Record{Principal: c.Principal.ARN(), Action: action, Resource: resource}, c)
	if c.fault == nil || c.fault.After {
		return nil
	}
	return c.fault.act(c)
}

// Check asks about a further permission, with no effect on faults or the record.
func (c *Call) Check(a iampolicy.Access) error {
	keys := iampolicy.Keys{"aws:RequestedRegion": {c.Region}}
	maps.Copy(keys, a.Keys)
	a.Keys = keys
	return c.gateway.IAM.Authorize(c.Principal, a)
}

// ARN names a resource of the called service in the caller's account and region.
func (c *Call) ARN(resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", c.Service, c.Region, c.Principal.Account, resource)
}

// Response is an answer that the handler has encoded itself.
type Response struct {
	Status int // 200 if zero
	Header http.Header
	Body   []byte
}

func (r *Response) status() int { return max(r.Status, http.StatusOK) }

func (r *Response) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	if len(r.Body) > 0 {
		w.Header().Set("Content-Length", strconv.Itoa(len(r.Body)))
	}
	w.WriteHeader(r.status())
	_, _ = w.Write(r.Body) // a caller that has gone needs no answer
}
