package fake

import (
	"context"
	"time"

	"github.com/sctf/sctf/internal/run"
)

// Caller is a source that is not CloudFormation.
const Caller run.Source = "caller"

// Answer is one that the caller received.
type Answer struct {
	Request run.Request
	Result  run.Result
}

// Request returns a request of the caller's, made now, for the resource of a name.
func Request(kind run.Kind, name, requestID string) run.Request {
	now := time.Now().Truncate(time.Second)
	return run.Request{
		Source: Caller, Kind: kind, RequestID: requestID, Digest: requestID,
		Target: run.Target{ID: "thing-" + name, Kind: "thing", Owner: "things/" + name, Name: name},
		Time:   now, Deadline: now.Add(time.Hour), DeadlineName: "the caller", ReplyTo: "caller",
	}
}

// Unanswered is the handle of a Delete whose sender gave up on the Create.
const Unanswered = "unanswered"

const refused = "refused"

type source struct{ *Process }

func (source) Handle(req run.Request, result run.Result) string {
	if result.Creation == run.CreateRefused {
		return refused
	}
	return req.Target.ID
}

func (source) PriorCreate(req run.Request) run.PriorCreate {
	return run.PriorCreate{Creation: map[string]run.Creation{refused: run.CreateRefused, Unanswered: run.CreateUnanswered}[req.Handle]}
}

func (s source) Send(ctx context.Context, req run.Request, result run.Result) error {
	return s.call(ctx, "Answer", func() error {
		s.Answers = append(s.Answers, Answer{req, result})
		if s.OnAnswer != nil {
			s.OnAnswer(Answer{req, result})
		}
		return nil
	})
}
