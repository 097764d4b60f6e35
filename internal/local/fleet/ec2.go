package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sctf/sctf/internal/iampolicy"
	"github.com/sctf/sctf/internal/local/gateway"
)

// EC2 may return fewer instances than were asked for. A small page keeps callers honest.
const instancesPerPage = 5

var stateCodes = map[State]int{Running: 16, ShuttingDown: 32, Terminated: 48, Stopped: 80}

type instance struct {
	ID         string `xml:"instanceId"`
	StateCode  int    `xml:"instanceState>code"`
	State      State  `xml:"instanceState>name"`
	LaunchTime string `xml:"launchTime"`
	Tags       []tag  `xml:"tagSet>item"`
}

type tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type reservation struct {
	Owner    string   `xml:"ownerId"`
	Instance instance `xml:"instancesSet>item"`
}

func (f *Fleet) describeInstances(c *gateway.Call) (any, error) {
	if err := c.Authorize(iampolicy.Access{Action: "ec2:DescribeInstances", Resource: "*"}); err != nil {
		return nil, err
	}
	var filters []filter
	for i := 1; c.Form.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		filters = append(filters, filter{c.Form.Get(fmt.Sprintf("Filter.%d.Name", i)), c.List(fmt.Sprintf("Filter.%d.Value", i))})
	}
	ids := c.List("InstanceId")
	if c.Form.Has("MaxResults") {
		if len(ids) > 0 {
			return nil, refuse("InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
		}
		if n, _ := strconv.Atoi(c.Form.Get("MaxResults")); n < 5 || n > 1000 {
			return nil, refuse("InvalidParameterValue", "maxResults must be between 5 and 1000")
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	size := instancesPerPage
	if len(ids) > 0 {
		filters, size = append(filters, filter{"instance-id", ids}), len(ids)
	}
	for _, id := range ids {
		if f.host(id) == nil || !f.visible(c) {
			return nil, refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}
	var found []reservation
	for _, h := range f.hosts {
		match, err := h.matchEC2(filters)
		if err != nil {
			return nil, err
		}
		if match && f.visible(c) {
			found = append(found, reservation{f.config.Account, h.describe()})
		}
	}
	items, next, ok := page(found, c.Form.Get("NextToken"), size)
	if !ok {
		return nil, refuse("InvalidParameterValue", "Unable to parse pagination token")
	}
	return struct {
		Reservations []reservation `xml:"reservationSet>item"`
		Next         string        `xml:"nextToken,omitempty"`
	}{items, next}, nil
}

func (h *Host) matchEC2(filters []filter) (bool, error) {
	all := true
	for _, flt := range filters {
		match, known := flt.matchTag(h.Tags)
		switch {
		case known:
		case flt.Key == "instance-id":
			match = slices.Contains(flt.Values, h.ID)
		case flt.Key == "instance-state-name":
			match = slices.Contains(flt.Values, string(h.state))
		default:
			return false, gateway.NotEmulated("the EC2 filter " + flt.Key)
		}
		all = all && match
	}
	return all, nil
}

func (h *Host) describe() instance {
	described := instance{ID: h.ID, StateCode: stateCodes[h.state], State: h.state, LaunchTime: h.launched.UTC().Format(time.RFC3339)}
	for _, key := range slices.Sorted(maps.Keys(h.Tags)) {
		described.Tags = append(described.Tags, tag{key, h.Tags[key]})
	}
	return described
}

func (f *Fleet) terminateInstances(c *gateway.Call) (any, error) {
	var hosts []*Host
	for _, id := range c.List("InstanceId") {
		h, err := f.authorizeOn(c, id)
		if err != nil {
			return nil, err
		}
		if h == nil {
			return nil, refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		hosts = append(hosts, h)
	}
	if len(hosts) == 0 {
		return nil, refuse("InvalidParameterCombination", "No instances specified")
	}
	type change struct {
		ID       string `xml:"instanceId"`
		Previous State  `xml:"previousState>name"`
		Current  State  `xml:"currentState>name"`
	}
	var result struct {
		Changes []change `xml:"instancesSet>item"`
	}
	for _, h := range hosts {
		result.Changes = append(result.Changes, change{h.ID, h.State(), Terminated})
		h.Terminate()
	}
	return result, nil
}
