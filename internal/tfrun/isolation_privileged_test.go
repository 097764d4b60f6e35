//go:build privileged

package tfrun

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sctf/sctf/internal/testenv"
)

// newIsolatedResource runs Terraform as nobody, because ssh needs a user with an account.
func newIsolatedResource(t *testing.T) *resource {
	t.Parallel()
	reachable := filepath.Join(testenv.OpenDir(t), "terraform")
	must(t, exec.Command("install", "-m", "755", testenv.Terraform(t), reachable).Run())
	r := newResourceOn(t, reachable)
	nobody, err := user.Lookup("nobody")
	must(t, err)
	r.uid, err = strconv.Atoi(nobody.Uid)
	must(t, err)
	return r
}

func TestProductRunsAsItsOwnUser(t *testing.T) {
	r := newIsolatedResource(t)
	r.publish("1.0.0")
	other, _ := r.initialise(files{"main.tf": requiring(">= 1")}, InitOptions{})
	contains(t, linked(t, other), "widget 1.0.0")
	r.settings.Env = map[string]string{"STORE": r.settings.Providers.Dir}
	w := r.apply(files{"main.tf": running("a", `
		try() { if (eval "$1") 2>/dev/null; then echo "can $1"; else echo "cannot $1"; fi; }
		{
		  echo "ids $(id -u) $(id -G)."
		  try 'cat "$STORE"/packages/*/files/* >/dev/null'
		  try 'for f in "$STORE"/packages/*/files/*; do : >> "$f"; done'
		  try 'mkdir "$STORE"/packages/planted'
		  try 'ls "$STORE"/locks'
		  try 'ls ../private'
		  try 'touch ../settings/planted'
		} > report`)})
	contains(t, awaitFile(t, w, "report"), fmt.Sprintf("ids %d %[1]d.", r.uid),
		"can cat", "cannot for f", "cannot mkdir", `cannot ls "$STORE"`, "cannot ls ../private", "cannot touch")
}

func TestOwnUserSurvivesTheAgent(t *testing.T) { surviveAgent(t, newIsolatedResource(t)) }

func TestModuleFolderIsEnteredAsTheProduct(t *testing.T) {
	r := newIsolatedResource(t)
	r.settings.Root = "product"
	r.settings.Engine.Path = "/bin/sh"
	w := r.configure(files{"product/apply": "true"})
	closed := filepath.Join(r.dir, "closed")
	files{"open/apply": "true"}.write(t, closed)
	module := w.path(sourceDir + "/product")
	must(t, errors.Join(os.Chmod(closed, 0o700), os.RemoveAll(module), os.Symlink(closed+"/open", module)))
	_, err := w.planAndApply(t.Context(), nil)
	contains(t, err, "permission denied")
}

func TestErroredStateIsFoundAfterTheSlotsUserChanged(t *testing.T) {
	r := newIsolatedResource(t)
	w := r.apply(files{"main.tf": running("a", "printf unsaved > "+erroredStateName)})
	file, err := Open(w.dir, r.uid-1, r.uid-1).ErroredState()
	must(t, err)
	defer file.Close()
	state, err := io.ReadAll(file)
	must(t, err)
	contains(t, string(state), "unsaved")
}

func TestErroredStateIsNotAnotherUsersFile(t *testing.T) {
	r := newIsolatedResource(t)
	w := r.configure(files{"main.tf": ""})
	files{"roots": "secret"}.write(t, r.dir)
	must(t, os.Link(filepath.Join(r.dir, "roots"), w.path(sourceDir+"/"+erroredStateName)))
	if _, err := w.ErroredState(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func newKey(t *testing.T) (private []byte, public ssh.PublicKey) {
	publicKey, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	public, err = ssh.NewPublicKey(publicKey)
	must(t, err)
	return pem.EncodeToMemory(block), public
}

// startSSHD serves each loopback connection with a real sshd, and returns the address.
func startSSHD(t *testing.T, hostKey []byte, authorised ssh.PublicKey) string {
	dir := t.TempDir()
	must(t, os.MkdirAll("/run/sshd", 0o755))
	must(t, os.WriteFile(dir+"/host", hostKey, 0o600))
	must(t, os.WriteFile(dir+"/authorised", ssh.MarshalAuthorizedKey(authorised), 0o600))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket, _ := conn.File()
			sshd := exec.CommandContext(t.Context(), "/usr/sbin/sshd", "-i", "-f", "/dev/null", "-h", dir+"/host",
				"-o", "AuthorizedKeysFile="+dir+"/authorised", "-o", "StrictModes=no")
			sshd.Stdin, sshd.Stdout = socket, socket
			_ = errors.Join(sshd.Run(), socket.Close(), conn.Close())
		}
	}()
	return listener.Addr().String()
}

func TestPrivateModuleOverSSH(t *testing.T) {
	r := newIsolatedResource(t)
	identity, authorised := newKey(t)
	hostKey, hostPublic := newKey(t)
	stranger, strangerPublic := newKey(t)
	address := startSSHD(t, hostKey, authorised)
	known := func(key ssh.PublicKey) []byte { return []byte(knownhosts.Line([]string{address}, key)) }
	repository := git(t, files{"main.tf": running("a", `echo "socket=$SSH_AUTH_SOCK." > env`)})
	source := files{"main.tf": fmt.Sprintf(`module "m" { source = "git::ssh://root@%s%s" }`, address, repository)}

	w, result := r.initialise(source, InitOptions{SSH: &SSH{Identity: identity, KnownHosts: known(hostPublic)}})
	_, err := w.planAndApply(t.Context(), nil)
	must(t, err)
	contains(t, awaitFile(t, w, "env"), "socket=.")
	if _, err := os.Stat(w.path(knownHostsFile)); err == nil {
		t.Error("the known hosts outlived init")
	}
	r.initialise(source, InitOptions{Modules: result.Modules})

	for _, c := range []struct {
		access *SSH
		want   string
	}{
		{nil, "Host key verification failed"},
		{&SSH{Identity: identity, KnownHosts: known(strangerPublic)}, "Host key verification failed"},
		{&SSH{Identity: stranger, KnownHosts: known(hostPublic)}, "Permission denied"},
	} {
		_, err := r.configure(source).Init(t.Context(), InitOptions{SSH: c.access})
		contains(t, err, "main.tf:1", c.want)
	}
}
