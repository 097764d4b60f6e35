package cfn

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

const stacksPerPage = 100

type stackXML struct {
	ID          string         `xml:"StackId"`
	Name        string         `xml:"StackName"`
	Status      Status         `xml:"StackStatus"`
	Reason      string         `xml:"StackStatusReason,omitempty"`
	Description string         `xml:"Description,omitempty"`
	Created     string         `xml:"CreationTime"`
	Updated     string         `xml:"LastUpdatedTime,omitempty"`
	Parameters  []parameterXML `xml:"Parameters>member"`
	Tags        []tagXML       `xml:"Tags>member"`
	Outputs     []outputXML    `xml:"Outputs>member"`
}

type (
	parameterXML struct{ ParameterKey, ParameterValue string }
	tagXML       struct{ Key, Value string }
	outputXML    struct{ OutputKey, OutputValue string }
)

type describeXML struct {
	Stacks    []stackXML `xml:"DescribeStacksResult>Stacks>member"`
	NextToken string     `xml:"DescribeStacksResult>NextToken,omitempty"`
}

// ServeQuery answers DescribeStacks, in CloudFormation's query protocol, for a caller in account.
func (s *Service) ServeQuery(w http.ResponseWriter, r *http.Request, account string) {
	if action := r.FormValue("Action"); action != "DescribeStacks" {
		writeQueryError(w, "InvalidAction", fmt.Sprintf("The local CloudFormation serves DescribeStacks, not %q", action))
		return
	}
	var page describeXML
	if name := r.FormValue("StackName"); name != "" {
		stack, err := s.Describe(account, name)
		if err != nil {
			writeQueryError(w, "ValidationError", "Stack with id "+name+" does not exist")
			return
		}
		page.Stacks = append(page.Stacks, toXML(stack))
	} else {
		for _, stack := range s.live(account, r.FormValue("NextToken")) {
			if len(page.Stacks) == stacksPerPage {
				page.NextToken = stack.ID
				break
			}
			page.Stacks = append(page.Stacks, toXML(stack))
		}
	}
	writeXML(w, http.StatusOK, "DescribeStacksResponse", page)
}

// live lists an account's stacks that are not deleted, in order of id, starting at from.
func (s *Service) live(account, from string) []Stack {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stacks []Stack
	for _, r := range s.stacks {
		if r.Account == account && r.Status != DeleteComplete && r.ID >= from {
			stacks = append(stacks, r.describe())
		}
	}
	slices.SortFunc(stacks, func(a, b Stack) int { return strings.Compare(a.ID, b.ID) })
	return stacks
}

func toXML(stack Stack) stackXML {
	x := stackXML{
		ID: stack.ID, Name: stack.Name, Status: stack.Status, Reason: stack.Reason, Description: stack.Description,
		Created: stack.Created.Format(time.RFC3339Nano),
	}
	if !stack.Updated.IsZero() {
		x.Updated = stack.Updated.Format(time.RFC3339Nano)
	}
	for _, key := range keys(stack.Parameters) {
		x.Parameters = append(x.Parameters, parameterXML{key, stack.Parameters[key]})
	}
	for _, key := range keys(stack.Tags) {
		x.Tags = append(x.Tags, tagXML{key, stack.Tags[key]})
	}
	for _, key := range keys(stack.Outputs) {
		x.Outputs = append(x.Outputs, outputXML{key, stack.Outputs[key]})
	}
	return x
}

func writeQueryError(w http.ResponseWriter, code, message string) {
	type fault struct{ Type, Code, Message string }
	writeXML(w, http.StatusBadRequest, "ErrorResponse", struct{ Error fault }{fault{"Sender", code, message}})
}

func writeXML[T any](w http.ResponseWriter, status int, root string, body T) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	// An error here means that the client has gone.
	_ = xml.NewEncoder(w).EncodeElement(body, xml.StartElement{Name: xml.Name{Local: root}})
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
