package cloudformation

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"pgregory.net/rapid"

	"github.com/sctf/sctf/internal/run"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

const document = "s3://output/outputs/shop-Product-0a1b/run.json"

func decode(t rapid.TB, body []byte) response {
	var got response
	if err := json.Unmarshal(body, &got); err != nil || len(body) > MaxResponse || !utf8.Valid(body) {
		t.Fatalf("%d bytes, %v: %s", len(body), err, body)
	}
	return got
}

// awkward draws text that grows when it is escaped, in sizes on both sides of the limit.
func awkward(t *rapid.T, label string, most int) string {
	unit := rapid.SampledFrom([]string{"x", `"`, "\\", "\x01", "é", "日本", "😀", "<&>", "\u2028", "a b\n"}).Draw(t, label)
	return strings.Repeat(unit, rapid.IntRange(0, most).Draw(t, label+" length"))
}

func anyRequest(t *rapid.T) run.Request {
	stack, _ := ParseStack(strings.Replace(stackID, "shop", strings.Repeat("s", rapid.IntRange(1, 128).Draw(t, "name")), 1))
	return run.Request{RequestID: "r-1", Target: stack.Target(strings.Repeat("L", rapid.IntRange(1, 255).Draw(t, "logical")))}
}

func TestNoFailureExceedsTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		result := run.Failure("apply", "cause "+awkward(t, "cause", 6000))
		result.Log = "https://logs/token"
		for i := range rapid.IntRange(0, 200).Draw(t, "leaks") {
			result.Untracked = append(result.Untracked, run.Entry{Address: fmt.Sprint("aws_s3_bucket.b", i), ID: "id"})
		}
		reason := decode(t, Encode(anyRequest(t), result)).Reason
		if !strings.HasPrefix(reason, "apply failed: cause") || !strings.HasSuffix(reason, "Log: https://logs/token") || strings.ContainsRune(reason, utf8.RuneError) {
			t.Fatalf("reason %q", reason)
		}
		if len(result.Untracked) > 0 && !strings.Contains(reason, "aws_s3_bucket.b0 (id id)") {
			t.Fatalf("the leak is not named in %q", reason)
		}
	})
}

func TestLongCauseKeepsItsStartAndItsEnd(t *testing.T) {
	for _, filler := range []string{"installing a package\n", "語😀", "\x01\""} {
		failure := run.Failure("apply", "terraform_data.x (main.tf:3): "+strings.Repeat(filler, 3000)+"the real cause")
		failure.Log = "https://logs/1"
		body := Encode(run.Request{}, failure)
		var got response
		if err := json.Unmarshal(body, &got); err != nil || len(body) > MaxResponse || len(body) < MaxResponse-16 {
			t.Fatalf("%d bytes, %v", len(body), err)
		}
		if !strings.HasPrefix(got.Reason, "apply failed: terraform_data.x (main.tf:3): ") || !strings.Contains(got.Reason, " [...] ") ||
			!strings.HasSuffix(got.Reason, "the real cause. Log: https://logs/1") || strings.ContainsRune(got.Reason, '\uFFFD') {
			t.Errorf("the reason is %q", got.Reason)
		}
	}
}

func TestNoSuccessExceedsTheLimitOrCutsAValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := anyRequest(t)
		p := run.Report{Outputs: map[string]json.RawMessage{}, Sensitive: map[string]bool{}, Document: document, PlanSummary: awkward(t, "summary", 2000)}
		texts, asked := map[string]string{}, map[string]bool{}
		for i := range rapid.IntRange(0, 12).Draw(t, "outputs") {
			name := fmt.Sprint("o", i)
			texts[name] = awkward(t, name, 1500)
			p.Outputs[name], p.Sensitive[name] = marshal(texts[name]), rapid.Bool().Draw(t, "sensitive")
			if asked[name] = rapid.IntRange(0, 4).Draw(t, "asked") == 4; asked[name] {
				req.Spec.Outputs = append(req.Spec.Outputs, name)
			}
		}
		for i := range rapid.IntRange(0, 80).Draw(t, "arns") {
			p.ARNs = append(p.ARNs, fmt.Sprint("arn:aws:iam::222222222222:role/a-role-with-a-long-name-", i))
		}
		result, err := New(aws.Config{}).Succeed(req, p)
		if err != nil {
			if len(req.Spec.Outputs) == 0 || !strings.Contains(err.Error(), fmt.Sprintf("%s (%d bytes)", req.Spec.Outputs[0], len(texts[req.Spec.Outputs[0]]))) {
				t.Fatal(err)
			}
			return
		}
		got := decode(t, Encode(req, result))
		hidden := false
		for name, text := range texts {
			value, present := got.Data["Outputs."+name]
			hidden = hidden || asked[name] && p.Sensitive[name]
			if present && value != text || asked[name] && !present || present && p.Sensitive[name] && !asked[name] {
				t.Fatalf("output %s: present %v as %q", name, present, value)
			}
		}
		if all := got.Data["Outputs"]; got.NoEcho != hidden || all != document && all != string(marshal(p.Public())) {
			t.Fatalf("NoEcho %v, Outputs %q", got.NoEcho, all)
		}
		if arns := got.Data["ResourceArns"]; arns != document && arns != strings.Join(p.ARNs, ",") {
			t.Fatalf("ResourceArns %q", arns)
		}
	})
}

func TestRoomGoesInOrder(t *testing.T) {
	req := parse(t, required+`,"TerraformOutputs":["named"]`)
	sized := func(n int) json.RawMessage { return marshal(strings.Repeat("x", n)) }
	result, err := New(aws.Config{}).Succeed(req, run.Report{Document: document, ARNs: []string{"arn:a", "arn:b"}, Outputs: map[string]json.RawMessage{
		"named": sized(2000), "large": sized(1200), "medium": sized(900), "list": []byte(`[1, "a"]`), "none": []byte("null"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"Outputs": document, "ResourceArns": "arn:a,arn:b", "Outputs.list": `[1,"a"]`, "Outputs.none": "null",
		"Outputs.named": strings.Repeat("x", 2000), "Outputs.medium": strings.Repeat("x", 900), "Outputs.large": "",
	} {
		if result.Data[key] != want {
			t.Errorf("%s = %.60q, want %.60q", key, result.Data[key], want)
		}
	}
}
