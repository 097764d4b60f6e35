package tfrun

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// slowProduct makes one resource, then waits in the middle of another.
var slowProduct = files{"main.tf": `
	resource "terraform_data" "first" {}
	resource "terraform_data" "second" {
	  input = terraform_data.first.id
	  provisioner "local-exec" { command = "echo yes > started; while :; do echo waiting; sleep 0.1; done" }
	}`}

func TestCancellingSavesState(t *testing.T) {
	t.Parallel()
	r := newResource(t)
	w, _ := r.initialise(slowProduct, InitOptions{})
	ctx, cancel := context.WithCancelCause(t.Context())
	done := make(chan error)
	go func() {
		_, err := w.planAndApply(ctx, nil)
		done <- err
	}()
	awaitFile(t, w, "started")
	cause := errors.New("the deadline is near")
	cancel(cause)
	if err := <-done; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	contains(t, r.object(stateKey), `"first"`)
	if lock := r.object(stateKey + ".tflock"); lock != "" {
		t.Errorf("the lock is left: %s", lock)
	}
}

func TestStateIsSavedAfterTheAgentIsKilled(t *testing.T) {
	t.Parallel()
	surviveAgent(t, newResource(t))
}

// surviveAgent kills an agent's whole process group in mid-apply, as SSM does.
func surviveAgent(t *testing.T, r *resource) {
	w := r.unpack(slowProduct)
	settings := r.settings
	settings.Log = nil
	job, err := json.Marshal(agentJob{Dir: w.dir, UID: r.uid, Settings: settings})
	must(t, err)
	agent := exec.Command(settings.Supervisor)
	agent.Env = []string{agentVariable + "=" + string(job)}
	agent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Process.Kill() })
	awaitFile(t, w, "started")

	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := w.WaitEnded(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while Terraform runs, WaitEnded gave %v", err)
	}
	must(t, syscall.Kill(-agent.Process.Pid, syscall.SIGKILL))
	_ = agent.Wait()

	must(t, w.WaitEnded(t.Context()))
	contains(t, r.object(stateKey), `"first"`)
	if lock := r.object(stateKey + ".tflock"); lock != "" {
		t.Errorf("the lock is left: %s", lock)
	}
	var last Change
	must(t, w.Replay(func(c Change) { last = c }))
	if last.Address != "terraform_data.second" || !last.Failed {
		t.Errorf("the last change, made after the agent died, is %+v", last)
	}
}

// scripted returns a workspace whose engine is a shell script.
func scripted(t *testing.T, script string, grace time.Duration) *Workspace {
	r := newResource(t)
	r.settings.Grace = grace
	r.settings.Engine.Path = "/bin/sh"
	return r.configure(files{"apply": script})
}

func TestOneInterruptThenKill(t *testing.T) {
	t.Parallel()
	w := scripted(t, `trap 'echo interrupt >> signals' INT; echo $PPID > supervisor; while :; do sleep 0.05; done`, 3*time.Second)
	done := make(chan error)
	go func() {
		_, err := w.Apply(t.Context(), nil)
		done <- err
	}()
	supervisor, err := strconv.Atoi(awaitFile(t, w, "supervisor"))
	must(t, err)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		_ = syscall.Kill(supervisor, signal)
		time.Sleep(100 * time.Millisecond)
	}
	contains(t, <-done, "terraform apply failed: it was killed because it had not stopped 3s after the interrupt")
	if got := awaitFile(t, w, "signals"); got != "interrupt" {
		t.Errorf("the engine got %q", got)
	}
}

func TestEndingsWithoutADiagnostic(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`echo 'panic: boom' >&2; echo 'main.go:12' >&2; exit 2`: "terraform apply failed: panic: boom",
		`kill -9 $$`: "the host may be out of memory",
		`exit 1`:     "it stopped without reporting an error",
		`printf '\033[31m╷\033[0m\n│ Error: Early\n│ \n│   on a.tf line 4:\n│    4: secret\n│ \n│ Why.\n╵\n' >&2; exit 1`: "a.tf:4: Early: Why.",
	} {
		_, err := scripted(t, script, 0).Apply(t.Context(), nil)
		contains(t, err, want)
	}
}

func TestNothingStartsOnceCancelled(t *testing.T) {
	t.Parallel()
	w := scripted(t, "touch ran", 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := w.Apply(ctx, nil)
	if _, ran := os.Stat(w.path(sourceDir + "/ran")); !errors.Is(err, context.Canceled) || ran == nil {
		t.Errorf("got %v; stat gave %v", err, ran)
	}
}

func TestErroredState(t *testing.T) {
	t.Parallel()
	r := newResource(t)
	r.settings.Root = "product"
	w, _ := r.initialise(files{"product/main.tf": `resource "terraform_data" "made" {}`, "product/errored.tfstate": "packed"}, InitOptions{})
	recovered := Open(w.dir, 0, 0)
	if _, err := recovered.ErroredState(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the artifact's own file gave %v", err)
	}

	r.mu.Lock()
	r.denyState = true
	r.mu.Unlock()
	outcome, err := w.planAndApply(t.Context(), nil)
	contains(t, err, "Failed to save state")
	file, err := recovered.ErroredState()
	must(t, err)
	defer file.Close()
	state, err := io.ReadAll(file)
	must(t, err)
	contains(t, string(state), `"made"`)
	if !outcome.Started {
		t.Error("Started is false")
	}
}

func TestErroredStateIgnoresWhatIsNotAPlainFile(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]func(module, outside string) error{
		"link": func(module, outside string) error {
			return os.Symlink(outside+"/errored.tfstate", module+"/errored.tfstate")
		},
		"pipe": func(module, _ string) error { return syscall.Mkfifo(module+"/errored.tfstate", 0o600) },
		"linked module": func(module, outside string) error {
			return errors.Join(os.RemoveAll(module), os.Symlink(outside, module))
		},
		"piped module": func(module, _ string) error { return errors.Join(os.RemoveAll(module), syscall.Mkfifo(module, 0o600)) },
	} {
		r := newResource(t)
		r.settings.Root = "product"
		w := r.configure(files{"product/main.tf": ""})
		outside := t.TempDir()
		files{"errored.tfstate": "not the product's"}.write(t, outside)
		must(t, plant(w.path(sourceDir+"/product"), outside))
		if _, err := w.ErroredState(); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
