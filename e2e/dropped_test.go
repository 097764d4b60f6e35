package e2e_test

import (
	"strings"
	"testing"

	"github.com/sctf/sctf/deploy"
	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/doctor"
	"github.com/sctf/sctf/internal/local"
)

func TestNothingIsDroppedInSilence(t *testing.T) {
	t.Parallel()
	d := newFrontDoor(t)
	dropped := func() (found doctor.Check) {
		doctor.Exam{Config: d.Config(local.HubAccount), Outputs: d.Outputs, Local: true}.Run(t.Context(), func(c doctor.Check) {
			if c.Name == "dropped" {
				found = c
			}
		})
		return found
	}
	_, request := d.create(nil)
	genuine := d.from(local.SpokeAccount, request)
	d.admits(request, genuine)
	if d.hand(genuine); dropped().Status != doctor.Pass {
		t.Fatalf("a request and its copy gave %+v", dropped())
	}

	genuine.Message += " "
	d.hand(genuine)
	_, odd := d.create(nil)
	odd.ResponseURL = "https://new-form.invalid/answers?X-Amz-Signature=bearer"
	d.drops(odd, d.from(local.SpokeAccount, odd))
	_, err := d.Handler.Invoke(t.Context(), []byte(`{"detail-type": "Pipeline Started"}`))
	harness.Check(t, err)
	_, request = d.create(nil)
	request.RequestType = "Patch"
	d.Post(request)
	d.hand(<-d.published)

	check := dropped()
	harness.WantText(t, string(check.Status)+" "+check.Detail+"\n"+check.Remedy, "fail the handler dropped 4 of its events",
		"does not match the message", `unknown ResponseURL for `+odd.StackID+`: the ResponseURL is at "new-form.invalid"`,
		`unknown event: the hub has no use for an event of type "Pipeline Started"`, `dropped message: RequestType "Patch"`)
	printed, err := d.Printed()
	harness.Check(t, err)
	if strings.Contains(check.Remedy+printed, "bearer") {
		t.Error("the ResponseURL's signature is shown")
	}
	for metric, want := range map[string]int{"DroppedMessages": 2, "UnknownResponseUrls": 1, "UnknownEvents": 1} {
		if got := strings.Count(printed, `"`+metric+`":1`); got != want {
			t.Errorf("%s was counted %d times, want %d", metric, got, want)
		}
		harness.WantText(t, string(deploy.Hub), "MetricName: "+metric+"\n")
	}
}
