//go:build privileged

package tfrun

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sctf/sctf/internal/testenv"
	"github.com/sctf/sctf/internal/tfrun/providers"
	"github.com/sctf/sctf/internal/tfrun/schemaproxy"
)

// endings notes in a file each time that the user's processes are to be ended.
type endings string

func (e endings) EndProcesses() error { return os.WriteFile(string(e), []byte("ended"), 0o644) }

func TestSchemaCacheIsOutOfTheProductsReach(t *testing.T) {
	r := newIsolatedResource(t)
	r.settings.SchemaProxy, r.settings.User = schemaproxy.All, endings(r.dir+"/ended")
	r.settings.Env = map[string]string{"STORE": r.settings.Providers.Dir, "OF_THE_RUN": "run-marker"}
	r.settings.Tags = map[string]string{"team": "run-marker"}
	reachable := filepath.Join(r.dir, "agent")
	must(t, exec.Command("install", "-m", "755", r.settings.Supervisor, reachable).Run())
	r.settings.Supervisor = reachable

	// This is the time provider, behind a script that notes the surroundings of its first start.
	const address = "registry.terraform.io/hashicorp/time"
	programs, err := filepath.Glob(filepath.Join(testenv.ProviderMirror(t), address, "*", providers.Platform, "terraform-provider-time*"))
	must(t, err)
	pkg := filepath.Join(r.settings.Providers.Mirror, address, "1.0.0", providers.Platform)
	files{"terraform-provider-time": fmt.Sprintf(`#!/bin/sh
		[ -e '%s/first' ] || { echo "ids $(id -u) $(id -G). others $(cat '%[1]s/ended'). files $(ls -A)."; env; } > '%[1]s/first'
		exec "$(dirname "$0")/real"`, r.dir)}.write(t, pkg)
	must(t, exec.Command("install", "-m", "755", programs[0], pkg+"/real").Run())

	w := r.apply(files{"main.tf": `resource "time_static" "now" {}` + "\n" + running("a", `
		try() { if (eval "$2") 2>/dev/null; then echo "can $1"; else echo "cannot $1"; fi; }
		cached=$(echo "$STORE"/packages/*/schema-*)
		{
		  try find 'test -f "$cached"'
		  try change ': >> "$cached"'
		  try remove 'rm -f "$cached"'
		  try plant 'touch "$cached.new"'
		  try 'read its view' 'cat ../settings/proxies/0/schema >/dev/null'
		  try 'write its view' ': >> ../settings/proxies/0/schema'
		  try 'replace its view' 'rm -f ../settings/proxies/0/schema'
		} > report`)})
	wantProxied(t, w, "time")
	if cached := r.cachedSchemas(); len(cached) != 1 {
		t.Errorf("the cache has %q", cached)
	}
	contains(t, awaitFile(t, w, "report"), "can find", "cannot change", "cannot remove", "cannot plant", "can read its", "cannot write its", "cannot replace its")

	first, err := os.ReadFile(r.dir + "/first")
	must(t, err)
	contains(t, string(first), fmt.Sprintf("ids %d %[1]d. others ended. files .", r.uid), "HOME="+w.path(describeDir), "AWS_EC2_METADATA_DISABLED=true")
	lacks(t, string(first), "run-marker", "STORE=", "AWS_CONFIG_FILE", "AWS_REGION", "TF_CLI_CONFIG_FILE", "SCTF_")
}
