package tfrun

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
)

func TestWhichModuleErrorsAreOutages(t *testing.T) {
	const (
		registry = "Error accessing remote module registry"
		versions = `Failed to retrieve available versions for module "m" (main.tf:503) from example.com: `
		download = "Failed to download module"
		source   = `Could not download module "m" (main.tf:1) source code from "https://example.com/m.zip": `
		git      = source + "error downloading 'https://example.com/m.git': /usr/bin/git exited with 128: Cloning into '.terraform/modules/m'...\nfatal: unable to access 'https://example.com/m.git/': "
		get      = `Get "https://example.com/versions": `
		gaveUp   = "failed to request discovery document: GET https://example.com/.well-known/terraform.json giving up after 4\nattempt(s)"
		again    = "the request failed after 2 attempts, please try again later: "
	)
	for _, c := range []struct {
		summary, detail string
		outage          bool
	}{
		{registry, versions + gaveUp + ".", true},
		{registry, versions + gaveUp + ": " + get + "EOF.", true},
		{registry, versions + "Failed to request discovery document: 503 Service Unavailable.", true},
		{registry, versions + again + "429 Too Many Requests returned from https://example.com/versions.", true},
		{registry, versions + "request failed after 2 attempts:\n503 Service Unavailable returned from https://example.com/versions.", true},
		{registry, versions + again + get + "context deadline exceeded.", true},
		{registry, versions + again + get + "net/http: request canceled (Client.Timeout exceeded while awaiting headers).", true},
		{registry, versions + "unexpected EOF.", true},
		{download, source + "bad response code: 503.", true},
		{download, git + "The requested URL returned error: 503", true},
		{download, git + "GnuTLS recv error (-110): The TLS connection was non-properly terminated.", true},

		{registry, versions + gaveUp + ": " + get + "dial tcp: lookup example.com on 10.0.0.2:53: no such host.", false},
		{registry, versions + gaveUp + ": " + get + "tls: failed to verify certificate: x509: certificate signed by unknown authority.", false},
		{registry, versions + "error looking up module versions: 401 Unauthorized.", false},
		{download, source + "bad response code: 404.", false},
		{download, git + "Could not resolve host: example.com", false},
		{download, `Could not download module "timed out: 503" (main.tf:1) source code from "x": bad response code: 404.`, false},
		{"Invalid value for variable", "connection refused: 503", false},
	} {
		if got := moduleSourceUnreachable(Diagnostic{Summary: c.summary, Detail: c.detail}); got != c.outage {
			t.Errorf("an outage: %t, for %s: %s", got, c.summary, c.detail)
		}
	}
}

func TestModuleRegistryOutage(t *testing.T) {
	t.Parallel()
	tellsModuleRegistryOutage(t, newResource(t))
}

func tellsModuleRegistryOutage(t *testing.T, r *resource) {
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"modules.v1": "/"}`)
	})
	mux.HandleFunc("/acme/down/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	registry := httptest.NewTLSServer(mux)
	defer registry.Close()
	files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw}))}.write(t, r.dir)
	r.settings.Env = map[string]string{"SSL_CERT_FILE": filepath.Join(r.dir, "ca.pem")}

	for name, want := range map[string]string{"down": "503 Service Unavailable", "missing": "Module not found"} {
		source := files{"main.tf": fmt.Sprintf(`module "m" { source = "%s/acme/%s/aws" }`, registry.Listener.Addr(), name)}
		_, err := r.configure(source).Init(t.Context(), InitOptions{})
		contains(t, err, want)
		if errors.Is(err, ErrUnreachable) != (name == "down") {
			t.Errorf("the module that is %s gave %v", name, err)
		}
	}
}
