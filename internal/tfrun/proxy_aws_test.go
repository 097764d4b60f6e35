//go:build aws

package tfrun

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sctf/sctf/internal/tfrun/schemaproxy"
)

const smallProduct = `resource "time_static" "now" {}`

// proxyAll offers the real providers, and has even the small ones proxied.
func (r *resource) proxyAll() *resource {
	r.useRealProviders()
	r.settings.SchemaProxy = schemaproxy.All
	return r
}

func (r *resource) forgetLog() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log.Reset()
}

// carryOut plans, shows and applies, and returns the plan.
func (r *resource) carryOut(w *Workspace) string {
	r.t.Helper()
	var path string
	_, err := w.Plan(r.t.Context(), PlanOptions{})
	if err == nil {
		path, err = w.ShowJSON(r.t.Context())
	}
	if err == nil {
		_, err = w.Apply(r.t.Context(), nil)
	}
	if err != nil {
		r.t.Fatalf("%v\n%s", err, r.logged())
	}
	plan, err := os.ReadFile(path)
	must(r.t, err)
	return string(plan)
}

func TestMissedTypeIsPlannedAgain(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, r *resource) {
		r.proxyAll()
		// The scan reads no escapes, and the last run is not told what the state holds.
		for _, c := range []struct {
			source, state string
			options       InitOptions
		}{
			{`{"data": {"null_data\u005fsource": {"a": {}}}}`, "null_data_source", InitOptions{}},
			{`{"resource": {"null\u005fresource": {"a": {}}}}`, "null_resource", InitOptions{StateTypes: []string{"null_data_source"}}},
			{`{}`, "", InitOptions{}},
		} {
			r.forgetLog()
			w, _ := r.initialise(files{"main.tf.json": c.source}, c.options)
			wantProxied(t, w, "null")
			r.carryOut(w)
			wantProxied(t, w)
			contains(t, r.logged(), plannedAgain)
			lacks(t, r.logged(), "Error")
			contains(t, r.object(stateKey), c.state)
		}
		lacks(t, r.object(stateKey), "null_")
	})
}

func TestMisspeltTypeGetsThePlainMessage(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, r *resource) {
		r.useRealProviders()
		var messages []string
		for _, r.settings.SchemaProxy = range []schemaproxy.Mode{schemaproxy.Off, schemaproxy.All} {
			r.forgetLog()
			w, _ := r.initialise(files{"main.tf": `resource "time_statik" "a" {}`}, InitOptions{})
			_, err := w.Plan(t.Context(), PlanOptions{})
			_, logged, _ := strings.Cut(r.logged(), "Error:")
			messages = append(messages, fmt.Sprint(err, "\n", logged))
		}
		contains(t, r.logged(), plannedAgain)
		contains(t, messages[1], `Did you mean "time_static"?`)
		if messages[0] != messages[1] {
			t.Errorf("plain: %s\nproxied: %s", messages[0], messages[1])
		}
	})
}

func TestVariablesSurvivePlanShowAndApply(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, r *resource) {
		r.proxyAll()
		source := files{
			"a.auto.tfvars": `both = "from-file"` + "\n" + `own = "only-file"`,
			"main.tf": `
				variable "both" {}
				variable "own" {}
				resource "null_resource" "a" { triggers = { seen = "${var.both} ${var.own}" } }`,
		}
		variables, want := `"both": "from-request"`, []string{"from-request only-file"}
		ephemeral := r.settings.engineSince("1.10.0", "1.11.0")
		if ephemeral {
			variables += `, "passing": "ephemeral-marker"`
			source["ephemeral.tf"] = `
				variable "passing" { ephemeral = true }
				resource "null_resource" "b" {
				  provisioner "local-exec" { command = "echo ${var.passing} > passed" }
				}`
		}
		if r.settings.engineSince("1.15.0", "1.8.0") {
			variables, want = variables+`, "which": "blue"`, append(want, "module.m")
			constant := map[string]string{"terraform": "const = true"}[r.settings.Engine.Kind]
			source["early.tf"] = "variable \"which\" { " + constant + " }\nmodule \"m\" { source = \"./${var.which}\" }"
			source["blue/main.tf"] = `resource "null_resource" "blue" {}`
		}
		r.settings.Variables = []byte("{" + variables + "}")

		w, _ := r.initialise(source, InitOptions{})
		for _, result := range []string{r.carryOut(w), r.object(stateKey)} {
			contains(t, result, want...)
			lacks(t, result, "from-file")
		}
		lacks(t, r.object(stateKey)+r.logged(), "ephemeral-marker", plannedAgain)
		if ephemeral {
			contains(t, awaitFile(t, w, "passed"), "ephemeral-marker")
		}
		wantProxied(t, w, "null")
	})
}

func TestBrokenCacheGivesAWarningAndASuccess(t *testing.T) {
	t.Parallel()
	r := newResource(t).proxyAll()
	source := files{"main.tf": smallProduct}
	r.initialise(source, InitOptions{})
	must(t, os.Truncate(r.cachedSchemas()[0], 100))

	w, result := r.initialise(source, InitOptions{})
	contains(t, result.Warnings, "provider hashicorp/time runs without the schema proxy", "is damaged")
	wantProxied(t, w)
	r.carryOut(w)
	contains(t, r.object(stateKey), "time_static")

	w, result = r.initialise(source, InitOptions{})
	wantProxied(t, w, "time")
	if len(result.Warnings) > 0 {
		t.Errorf("the next run warns: %q", result.Warnings)
	}
}

func TestModeChoosesWhatIsProxied(t *testing.T) {
	t.Parallel()
	r := newResource(t)
	r.useRealProviders()
	r.settings.SchemaProxy = schemaproxy.Off
	wantProxied(t, r.apply(files{"main.tf": smallProduct}))
	if cached := r.cachedSchemas(); len(cached) > 0 {
		t.Errorf("with the proxy off, the cache has %q", cached)
	}
	r.settings.SchemaProxy = schemaproxy.Large
	wantProxied(t, r.apply(files{"main.tf": smallProduct}))
	r.settings.SchemaProxy = schemaproxy.All
	wantProxied(t, r.apply(files{"main.tf": smallProduct}), "time")
}

// accident is a script that kills the provider's process that its own Terraform started, or that
// one's child, once the file "go" exists.
const accident = `
	until [ -e go ]; do sleep 0.05; done
	for child in $(cat /proc/$PPID/task/*/children); do
	  if grep -q terraform-provi /proc/$child/comm; then kill -KILL %s; fi
	done`

func TestProviderKilledMidApplyIsReportedAlike(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode   schemaproxy.Mode
		victim string
	}{
		"plain":            {schemaproxy.Off, "$child"},
		"the proxy":        {schemaproxy.All, "$child"},
		"behind the proxy": {schemaproxy.All, "$(cat /proc/$child/task/*/children)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newResource(t)
			r.useRealProviders()
			r.settings.SchemaProxy = c.mode
			w, _ := r.initialise(files{
				"main.tf":     `resource "time_sleep" "slow" { create_duration = "2m" }`,
				"accident.tf": running("accident", fmt.Sprintf(accident, c.victim)),
			}, InitOptions{})
			_, err := w.planAndApply(t.Context(), func(change Change) {
				if change.Address == "time_sleep.slow" {
					files{"go": ""}.write(t, w.path(sourceDir))
				}
			})
			contains(t, err, "time_sleep.slow", "The provider may have crashed")
			if failure, ok := errors.AsType[*Error](err); !ok || !slices.Equal(failure.CutOff, []string{"time_sleep.slow"}) {
				t.Errorf("got %#v", err)
			}
		})
	}
}
