package tfrun

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sctf/sctf/internal/tfrun/providers"
)

const widget = "registry.terraform.io/acme/widget"

// publish adds versions of a provider to the mirror. Init never runs them.
func (r *resource) publish(versions ...string) {
	for _, v := range versions {
		files{widget + "/" + v + "/" + providers.Platform + "/terraform-provider-widget": "widget " + v}.write(r.t, r.settings.Providers.Mirror)
	}
}

func requiring(constraint string) string {
	return fmt.Sprintf("terraform {\n required_providers {\n widget = { source = %q, version = %q }\n }\n}\n", widget, constraint)
}

// linked returns the content of the provider that Terraform would run.
func linked(t *testing.T, w *Workspace) string {
	t.Helper()
	found, err := filepath.Glob(w.path(sourceDir + "/.terraform/providers/" + widget + "/*/*/*"))
	if err != nil || len(found) != 1 {
		t.Fatalf("installed: %v, %v", found, err)
	}
	content, err := os.ReadFile(found[0])
	must(t, err)
	return string(content)
}

func TestProviderVersions(t *testing.T) {
	t.Parallel()
	r := newResource(t)
	r.publish("1.0.0", "1.1.0", "1.3.0-beta1", "2.0.0")
	source := files{"main.tf": requiring("~> 1.0")}
	w, first := r.initialise(source, InitOptions{})
	if diff := cmp.Diff(map[string]string{widget: "1.1.0"}, first.Providers); diff != "" || linked(t, w) != "widget 1.1.0" || len(first.Warnings) > 0 {
		t.Errorf("%s%s %v", diff, linked(t, w), first.Warnings)
	}
	if inits := strings.Count(r.logged(), "Initializing the backend"); inits != 1 {
		t.Errorf("init ran %d times", inits)
	}

	r.publish("1.2.0")
	for _, c := range []struct {
		name    string
		options InitOptions
		want    string
	}{
		{"the saved lock holds", InitOptions{Lock: first.Lock}, "1.1.0"},
		{"a new artifact takes the newest", InitOptions{Prefer: first.Providers}, "1.2.0"},
		{"a rollback keeps the newer version", InitOptions{Lock: first.Lock, Prefer: map[string]string{widget: "1.2.0"}}, "1.2.0"},
		{"unless constraints forbid it", InitOptions{Lock: first.Lock, Prefer: map[string]string{widget: "2.0.0"}}, "1.1.0"},
		{"an older version is not preferred", InitOptions{Lock: first.Lock, Prefer: map[string]string{widget: "1.0.0"}}, "1.1.0"},
	} {
		if w, _ := r.initialise(source, c.options); linked(t, w) != "widget "+c.want {
			t.Errorf("%s: got %s", c.name, linked(t, w))
		}
	}

	must(t, os.RemoveAll(r.settings.Providers.Mirror))
	if _, again := r.initialise(source, InitOptions{Lock: first.Lock}); string(again.Lock) != string(first.Lock) {
		t.Errorf("with the mirror gone, the lock became:\n%s", again.Lock)
	}
}

func TestLockFilesAreEnforced(t *testing.T) {
	t.Parallel()
	r := newResource(t)
	r.publish("1.0.0", "1.1.0")
	locking := func(constraint, hashes string) files {
		return files{
			"main.tf":              requiring(constraint),
			providers.LockFileName: fmt.Sprintf("provider %q {\n version = \"1.0.0\"\n hashes = [%s]\n}\n", widget, hashes),
		}
	}
	w, result := r.initialise(locking(">= 1", ""), InitOptions{Prefer: map[string]string{widget: "1.1.0"}})
	contains(t, linked(t, w), "widget 1.0.0")

	_, err := r.configure(locking(">= 1", `"h1:other"`)).Init(t.Context(), InitOptions{})
	contains(t, err, widget+" 1.0.0", "matches none of the checksums in .terraform.lock.hcl")
	_, err = r.configure(locking(">= 1.1", "")).Init(t.Context(), InitOptions{})
	contains(t, err, "does not match configured version constraint")

	changed := strings.Replace(string(result.Lock), "h1:", "h1:other", 1)
	_, err = r.configure(locking(">= 1", "")).Init(t.Context(), InitOptions{Lock: []byte(changed)})
	contains(t, err, "matches none of the checksums")
	fromElsewhere := strings.Replace(changed, providers.Platform, "plan9_mips", 1)
	r.initialise(locking(">= 1", ""), InitOptions{Lock: []byte(fromElsewhere)})
}

func TestMirrorOutranksPackedProviders(t *testing.T) {
	t.Parallel()
	r := newResource(t)
	r.publish("1.0.0")
	planted := func(version string) string {
		return widget + "/" + version + "/" + providers.Platform + "/terraform-provider-widget"
	}
	w, _ := r.initialise(files{
		"main.tf": requiring(">= 1"),
		"terraform.d/plugins/" + planted("9.0.0"):  "planted",
		"terraform.d/plugins/" + planted("1.0.0"):  "planted",
		".terraform/providers/" + planted("1.0.0"): "planted",
		".terraform/plugin_path":                   `["terraform.d/plugins"]`,
	}, InitOptions{})
	contains(t, linked(t, w), "widget 1.0.0")

	must(t, os.RemoveAll(filepath.Join(r.settings.Providers.Mirror, widget)))
	_, err := r.configure(files{"main.tf": requiring(">= 1"), "terraform.d/plugins/" + planted("1.0.0"): "planted"}).Init(t.Context(), InitOptions{})
	contains(t, err, "has no version", "The copy in terraform.d/plugins is not used")
}

func TestPackedProviderServesOnlyItsProduct(t *testing.T) {
	t.Parallel()
	// With no mirror, a provider that was not taken from the artifact would be sought at its host.
	const inHouse = "localhost:1/acme/widget"
	r := newResource(t)
	r.settings.Providers.Mirror = ""
	packing := func(content string) files {
		return files{
			"main.tf": strings.Replace(requiring(">= 1"), widget, inHouse, 1),
			"terraform.d/plugins/" + inHouse + "/1.0.0/" + providers.Platform + "/terraform-provider-widget": content,
		}
	}
	w, first := r.initialise(packing("in-house"), InitOptions{})
	installed, err := os.ReadFile(w.path(sourceDir + "/.terraform/providers/" + inHouse + "/1.0.0/" + providers.Platform + "/terraform-provider-widget"))
	if string(installed) != "in-house" || first.Providers[inHouse] != "1.0.0" {
		t.Errorf("installed %q (%v), and recorded %v", installed, err, first.Providers)
	}
	if stored, _ := filepath.Glob(filepath.Join(r.settings.Providers.Dir, "packages", "*")); len(stored) > 0 {
		t.Errorf("the store holds %v", stored)
	}
	r.initialise(packing("in-house"), InitOptions{Lock: first.Lock, Prefer: map[string]string{inHouse: "2.0.0"}})

	swapped := packing("swapped")
	swapped[providers.LockFileName] = string(first.Lock)
	_, err = r.configure(swapped).Init(t.Context(), InitOptions{})
	contains(t, err, "doesn't match any of the checksums")
}

func git(t *testing.T, source files) string {
	dir := t.TempDir()
	source.write(t, dir)
	cmd := exec.Command("sh", "-ec", "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm module")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}

func TestFetchedModulesAreSaved(t *testing.T) {
	t.Parallel()
	savesModules(t, newResource(t))
}

func savesModules(t *testing.T, r *resource) {
	repository := git(t, files{"sub/main.tf": `output "text" { value = file("${path.module}/../data") }`, "data": "from git"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		file, _ := archive.Create("main.tf")
		fmt.Fprint(file, `output "text" { value = "from http" }`)
		_ = archive.Close()
	}))
	defer server.Close()
	source := files{"main.tf": fmt.Sprintf(`
		module "a" { source = "git::file://%s//sub" }
		module "b" { source = "%s/module.zip" }
		output "both" { value = "${module.a.text}, ${module.b.text}" }`, repository, server.URL)}
	_, first := r.initialise(source, InitOptions{})

	server.Close()
	must(t, os.RemoveAll(repository))
	w, _ := r.initialise(source, InitOptions{Lock: first.Lock, Modules: first.Modules})
	_, err := w.planAndApply(t.Context(), nil)
	must(t, err)
	contains(t, r.object(stateKey), "from git, from http")

	_, err = r.configure(source).Init(t.Context(), InitOptions{})
	contains(t, err, "Failed to download module")
}

func TestProviderOfAFetchedModule(t *testing.T) {
	t.Parallel()
	findsModuleProvider(t, newResource(t))
}

func findsModuleProvider(t *testing.T, r *resource) {
	r.publish("1.0.0", "2.0.0")
	repository := git(t, files{"main.tf": requiring("< 2")})
	w, _ := r.initialise(files{"main.tf": fmt.Sprintf(`module "a" { source = "git::file://%s" }`, repository)}, InitOptions{})
	contains(t, linked(t, w), "widget 1.0.0")
	lacks(t, r.logged(), "Error")
}

func TestUnusableSSHIdentity(t *testing.T) {
	t.Parallel()
	w := newResource(t).configure(files{"main.tf": ""})
	_, err := w.Init(t.Context(), InitOptions{SSH: &SSH{Identity: []byte("key-marker")}})
	contains(t, err, "must hold a private key without a passphrase")
	lacks(t, err, "key-marker")
}
