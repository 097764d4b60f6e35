package e2e_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/sctf/sctf/e2e/harness"
	"github.com/sctf/sctf/internal/host"
)

// useProviderRegistry makes the product need a provider from a registry that answers every
// request with the status.
func (r trial) useProviderRegistry(status *atomic.Int64) {
	r.T.Helper()
	registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	r.T.Cleanup(registry.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw})
	r.Host(0).Setenv("SSL_CERT_FILE", r.folder.Write("ca.pem", string(certificate)))
	harness.Check(r.T, r.EditHost(r.Host(0).ID, func(c *host.Config) { c.ProviderMirror = "" }))
	r.Upload("main.tf", harness.FileProduct+fmt.Sprintf(`
terraform {
  required_providers {
    widget = { source = "%s/acme/widget" }
  }
}`, registry.Listener.Addr()))
}

func TestFaultProviderRegistryIsDown(t *testing.T) {
	r := newTrial(t)
	var status atomic.Int64
	status.Store(http.StatusServiceUnavailable)
	r.useProviderRegistry(&status)
	dryRun := harness.With(r.props("one"), "DryRunId", "1")

	create := r.Request("Create", dryRun, nil)
	r.Post(create)
	harness.Eventually(t, "a second attempt to end", func() bool {
		r.wantUnanswered(create)
		commands := r.Fleet.Commands()
		return len(commands) == 2 && commands[1].Ended()
	})
	r.awaitQueued(create)
	r.backdate(create, longWait)
	r.reconcileUntilAnswered(create).Failed("3 attempts", "acme/widget", "the download source is unreachable", "503 Service Unavailable")
	r.wantAtRest()

	// A registry that answers, and lacks the provider, is the author's mistake.
	status.Store(http.StatusNotFound)
	other := r.NewStack()
	other.Artifact = r.Artifact
	answer := other.Ask(other.Request("Create", dryRun, nil)).Succeeded()
	harness.WantText(t, answer.Data["PlanSummary"], "Plan failed", "not found")
	r.wantCommands(4)
}

func TestFaultModuleSourceIsDownForOneAttempt(t *testing.T) {
	r := newTrial(t)
	module := harness.Zip(t, map[string]string{"main.tf": `output "text" { value = "fetched" }`})
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if len(r.Fleet.Commands()) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, module)
	}))
	defer source.Close()
	r.Upload("main.tf", harness.FileProduct+fmt.Sprintf(`
module "m" { source = "%s/m.zip" }
output "module" { value = module.m.text }`, source.URL))

	r.Await(r.send("Create")).Succeeded().WantData("Outputs.module", "fetched")
	r.wantCommands(2)
	r.wantDeletable()
}
