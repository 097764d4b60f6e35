package e2e_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sctf/sctf/deploy"
	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/doctor"
	"github.com/sctf/sctf/internal/local"
	"github.com/sctf/sctf/internal/local/gateway"
	"github.com/sctf/sctf/internal/local/sns"
)

var (
	launchHops      = []string{"launcher", "topic", "handler", "SSM", "agent", "engine", "state", "answer", "signature"}
	launchStackName = regexp.MustCompile(`sctf-doctor-[a-z2-7]{8}`)
)

// launchLeftovers lists every stack, group and object version that a launch could have left.
func launchLeftovers(w *harness.World) []string {
	w.T.Helper()
	harness.Check(w.T, w.Settle(w.T.Context()))
	left := w.Tags.Groups(local.SpokeAccount)
	stacks, err := cloudformation.NewFromConfig(w.Config(local.SpokeAccount)).DescribeStacks(w.T.Context(), nil)
	harness.Check(w.T, err)
	for _, stack := range stacks.Stacks {
		left = append(left, *stack.StackName)
	}
	for _, output := range []string{"StateBucket", "OutputBucket", "ConfigBucket"} {
		page, err := awsconf.S3(w.Config(local.HubAccount)).ListObjectVersions(w.T.Context(), &s3.ListObjectVersionsInput{Bucket: new(w.Outputs[output])})
		harness.Check(w.T, err)
		for _, version := range page.Versions {
			if !strings.HasPrefix(*version.Key, "logs/") {
				left = append(left, *version.Key)
			}
		}
	}
	return left
}

func wantNoLaunchLeftovers(w *harness.World) {
	w.T.Helper()
	if left := launchLeftovers(w); len(left) > 0 {
		w.T.Errorf("the launch left %q", left)
	}
}

func verdicts(checks []doctor.Check) (list []string) {
	for _, check := range checks {
		list = append(list, check.Name+" "+string(check.Status))
	}
	return list
}

func passes(hops []string) (list []string) {
	for _, hop := range hops {
		list = append(list, hop+" pass")
	}
	return list
}

func denyCalls(match gateway.Match) func(*harness.World) {
	return func(w *harness.World) { w.Gateway.Inject(gateway.Fault{Match: match, Err: gateway.Denied}) }
}

func denyPublishing(requestType string) func(*harness.World) {
	return func(w *harness.World) {
		w.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "sns:Publish"}, Err: gateway.Denied, When: func(c *gateway.Call) bool {
			return strings.Contains(c.Form.Get("Message"), `"RequestType":"`+requestType)
		}})
	}
}

func TestLaunchNamesTheBrokenHop(t *testing.T) {
	t.Parallel()
	threeHosts := func(o *local.Options) { o.Hosts = 3 } // A run gets three tries, and pauses before it tries a host again.
	for _, c := range []struct {
		name, hop, cause string
		options          func(*local.Options)
		sabotage         func(*harness.World)
		timeout          string
	}{
		{name: "no launcher", hop: "launcher", cause: "CloudFormation did not call it", options: func(o *local.Options) {
			o.SpokeTemplate = bytes.Replace(deploy.Spoke, []byte("FunctionName: !Sub TerraformLaunchHandler"), []byte("FunctionName: !Sub Other"), 1)
		}},
		{name: "launcher crashes", hop: "launcher", cause: "does not run", timeout: "5s", options: func(o *local.Options) {
			o.SpokeTemplate = bytes.Replace(deploy.Spoke, []byte("SCTF_ROLE: launcher"), []byte("SCTF_ROLE: none"), 1)
		}},
		{name: "publish denied", hop: "topic", cause: "Create: the launcher could not publish", sabotage: denyPublishing("Create")},
		{name: "nothing delivered", hop: "topic", cause: "has no record of the request", timeout: "5s", sabotage: func(w *harness.World) {
			w.Topic.Intercept(func(sns.Notification, func(sns.Notification)) {})
		}},
		{name: "bad SNS signature", hop: "handler", cause: "it dropped the request", sabotage: func(w *harness.World) {
			w.Topic.Intercept(func(n sns.Notification, deliver func(sns.Notification)) { n.Message += " "; deliver(n) })
		}},
		{name: "launch role denied", hop: "handler", cause: "cannot assume launch role", sabotage: denyCalls(gateway.Match{Action: "sts:AssumeRole"})},
		{name: "command denied", hop: "SSM", cause: "the command was not accepted", options: threeHosts, sabotage: denyCalls(gateway.Match{Action: "ssm:SendCommand"})},
		{name: "agent exits", hop: "agent", cause: "the agent ended", options: threeHosts, sabotage: func(w *harness.World) {
			for _, host := range w.Fleet.Hosts() {
				host.Setenv("SCTF_AGENT", "/usr/bin/false")
			}
		}},
		{name: "no such release", hop: "engine", cause: "1.9.99", options: func(o *local.Options) { o.HubParameters["TerraformVersion"] = "1.9.99" }},
		{name: "backend denied", hop: "state", cause: "init failed", sabotage: denyCalls(gateway.Match{Principal: "*/sctf-*", Action: "s3:*"})},
		{name: "answer denied", hop: "answer", cause: "did not get or accept", sabotage: denyCalls(gateway.Match{Action: "PUT", Resource: "/cloudformation-custom-resource-response-*"})},
		{name: "signing denied", hop: "signature", cause: "the outputs are not signed", sabotage: denyCalls(gateway.Match{Action: "kms:Sign"})},
		{name: "Update is not published", hop: "topic", cause: "Update: the launcher could not publish", sabotage: denyPublishing("Update")},
		{name: "Delete is not published", hop: "topic", cause: "Delete: the launcher could not publish", sabotage: denyPublishing("Delete")},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t, func(o *local.Options) {
				if c.options != nil {
					c.options(o)
				}
			})
			if c.sabotage != nil {
				c.sabotage(w)
			}
			args := []string{"doctor", "--launch", "--local", w.Dir, "--json"}
			if c.timeout != "" {
				args = append(args, "--timeout", c.timeout)
			}
			printed := harness.NewCLI(t).Run(1, args...).Stdout()
			var checks []doctor.Check
			harness.Check(t, json.Unmarshal([]byte(printed), &checks))

			want := append(passes(launchHops[:slices.Index(launchHops, c.hop)]), c.hop+" fail", "cleanup pass")
			if !slices.Equal(verdicts(checks), want) {
				t.Fatalf("want %q:\n%s", want, printed)
			}
			if broken := checks[len(checks)-2]; !strings.Contains(broken.Detail, c.cause) || broken.Remedy == "" {
				t.Errorf("want the cause %q and a remedy, got %+v", c.cause, broken)
			}
			wantNoLaunchLeftovers(w)
		})
	}
}

func TestLaunchCleansUpAfterCtrlC(t *testing.T) {
	t.Parallel()
	for i, operation := range []string{"Create", "Update"} {
		t.Run(operation, func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t)
			var fetches atomic.Int64
			held := w.Gateway.Inject(gateway.Fault{
				Match: gateway.Match{Action: "s3:GetObject", Resource: "*/main.tf"}, Hold: true,
				When: func(c *gateway.Call) bool { return fetches.Add(1) > int64(i) },
			})
			p := harness.NewCLI(t).Start("doctor", "--launch", "--local", w.Dir, "--json")
			harness.Eventually(t, "the agent to fetch the product", func() bool { return held.Hits() > 0 })
			p.Signal(syscall.SIGINT)
			p.Wait(1)
			harness.WantText(t, p.Stderr(), strings.ToUpper(operation)+"_IN_PROGRESS")
			harness.WantText(t, p.Stdout(), "interrupted during "+operation)
			var checks []doctor.Check
			harness.Check(t, json.Unmarshal([]byte(p.Stdout()), &checks))
			reached := map[string][]string{"Create": launchHops[:slices.Index(launchHops, "engine")], "Update": launchHops}[operation]
			if got, want := verdicts(checks), append(passes(reached), "launch fail", "cleanup pass"); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			wantNoLaunchLeftovers(w)
		})
	}
}

func TestASecondCtrlCLeavesTheCleanupForLater(t *testing.T) {
	t.Parallel()
	w, c := harness.Start(t), harness.NewCLI(t)
	held := w.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "s3:ListBucketVersions"}, Hold: true})
	p := c.Start("doctor", "--launch", "--local", w.Dir)
	harness.Eventually(t, "the cleanup", func() bool { return held.Hits() > 0 })
	p.Signal(syscall.SIGINT)
	harness.Eventually(t, "the notice", func() bool { return strings.Contains(p.Stderr(), "press Ctrl-C again") })
	p.Signal(syscall.SIGINT)
	printed := p.Wait(1).Stdout()
	harness.WantText(t, printed, "fail  cleanup", "interrupted again", "To finish the cleanup, run `sctf doctor --clean-up")

	held.Clear()
	c.Run(0, "doctor", "--clean-up", launchStackName.FindString(printed), "--local", w.Dir)
	wantNoLaunchLeftovers(w)
}

func TestLaunchSaysWhatItCouldNotRemove(t *testing.T) {
	t.Parallel()
	w, c := harness.Start(t), harness.NewCLI(t)
	denied := w.Gateway.Inject(gateway.Fault{Match: gateway.Match{Action: "s3:DeleteObjectVersion"}, Err: gateway.Denied})
	printed := c.Run(1, "doctor", "--launch", "--local", w.Dir).Stdout()
	stack := launchStackName.FindString(printed)
	for _, hop := range launchHops {
		harness.WantText(t, printed, "pass  "+hop)
	}
	harness.WantText(t, printed, "fail  cleanup", "s3://"+w.Outputs["StateBucket"]+"/"+stack, "AccessDenied", "`sctf doctor --clean-up "+stack+" --local "+w.Dir+"`")
	harness.WantText(t, strings.Join(launchLeftovers(w), " "), "main.tf", "terraform.tfstate", "sctf/resources/", "sctf/revisions/", "outputs/")

	denied.Clear()
	bystander := "s3://" + w.Outputs["StateBucket"] + "/" + stack + "x-Probe-1/terraform.tfstate"
	w.PutObject(bystander, []byte("{}"))
	c.Run(0, "doctor", "--clean-up", stack, "--local", w.Dir)
	if left := launchLeftovers(w); len(left) != 1 || w.Object(bystander) == nil {
		t.Errorf("want only another stack's state left, got %q", left)
	}
	harness.WantText(t, c.Run(0, "logs", stack, "--local", w.Dir).Stdout(), "Delete of Probe")
}
