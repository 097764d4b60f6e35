package tfrun

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/sctf/sctf/internal/testenv"
	"github.com/sctf/sctf/internal/tfrun/engine"
	"github.com/sctf/sctf/internal/tfrun/providers"
)

const (
	stateKey      = "stack-Product-1/terraform.tfstate"
	agentVariable = "SCTF_TEST_AGENT"
)

// TestMain lets the test binary be the supervisor, the schema proxy, and an agent that a test can kill.
func TestMain(m *testing.M) {
	if Helper(); os.Getenv(agentVariable) != "" {
		var job agentJob
		err := json.Unmarshal([]byte(os.Getenv(agentVariable)), &job)
		if err == nil {
			err = job.run()
		}
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

type agentJob struct {
	Dir      string
	UID      int
	Settings Settings
}

func (j agentJob) run() error {
	w := Open(j.Dir, j.UID, j.UID)
	j.Settings.Log = os.Stdout
	if err := w.Configure(j.Settings); err != nil {
		return err
	}
	if _, err := w.Init(context.Background(), InitOptions{}); err != nil {
		return err
	}
	_, err := w.planAndApply(context.Background(), nil)
	return err
}

func (w *Workspace) planAndApply(ctx context.Context, onChange func(Change)) (Outcome, error) {
	if _, err := w.Plan(ctx, PlanOptions{}); err != nil {
		return Outcome{}, err
	}
	return w.Apply(ctx, onChange)
}

type files map[string]string

func (f files) write(t *testing.T, dir string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o755))
	}
}

// resource is a state bucket and a provider store, in which a test makes one run after another.
type resource struct {
	t        *testing.T
	dir      string
	uid      int
	settings Settings
	objects  *s3mem.Backend

	mu         sync.Mutex
	log        strings.Builder
	accessKeys map[string]bool
	denyState  bool
}

var (
	identified sync.Map
	accessKey  = regexp.MustCompile(`Credential=([^/]+)/`)
)

func newResource(t *testing.T) *resource { return newResourceOn(t, testenv.Terraform(t)) }

func newResourceOn(t *testing.T, enginePath string) *resource {
	t.Helper()
	identify, _ := identified.LoadOrStore(enginePath, sync.OnceValues(func() (engine.Engine, error) {
		return engine.Identify(context.Background(), enginePath)
	}))
	found, err := identify.(func() (engine.Engine, error))()
	must(t, err)
	self, err := os.Executable()
	must(t, err)

	r := &resource{t: t, dir: testenv.OpenDir(t), objects: s3mem.New(), accessKeys: map[string]bool{}}
	must(t, r.objects.CreateBucket("state"))
	s3 := gofakes3.New(r.objects).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if match := accessKey.FindStringSubmatch(request.Header.Get("Authorization")); match != nil {
			r.accessKeys[match[1]] = true
		}
		if r.denyState && request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, stateKey) {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		s3.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)

	mirror := filepath.Join(r.dir, "mirror")
	must(t, os.Mkdir(mirror, 0o700))
	r.settings = Settings{
		Engine:     found,
		Supervisor: self,
		Backend:    Backend{Bucket: "state", Key: stateKey, Region: "us-east-1", Endpoint: server.URL},
		Region:     "eu-west-1",
		Providers:  providers.Store{Dir: filepath.Join(r.dir, "store"), Mirror: mirror},
		Log:        r,
	}
	return r
}

func (r *resource) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *resource) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// unpack returns a new workspace. Its path is awkward for a shell and an INI file, and too long for a socket.
func (r *resource) unpack(source files) *Workspace {
	r.t.Helper()
	parent, err := os.MkdirTemp(r.dir, "Jo's 100% run #2 ;"+strings.Repeat("x", 60))
	must(r.t, err)
	must(r.t, os.Chmod(parent, 0o711))
	w := Open(filepath.Join(parent, "terraform"), r.uid, r.uid)
	r.t.Cleanup(func() { must(r.t, w.Close()) })
	dir, err := w.SourceDir()
	must(r.t, err)
	source.write(r.t, dir)
	must(r.t, w.SetCredentials(Launch, credentials("LAUNCH", time.Hour)))
	must(r.t, w.SetCredentials(State, credentials("STATE", time.Hour)))
	return w
}

func (r *resource) configure(source files) *Workspace {
	r.t.Helper()
	w := r.unpack(source)
	must(r.t, w.Configure(r.settings))
	return w
}

func (r *resource) initialise(source files, o InitOptions) (*Workspace, Initialised) {
	r.t.Helper()
	w := r.configure(source)
	result, err := w.Init(r.t.Context(), o)
	if err != nil {
		r.t.Fatalf("%v\n%s", err, r.logged())
	}
	return w, result
}

func (r *resource) apply(source files) *Workspace {
	r.t.Helper()
	w, _ := r.initialise(source, InitOptions{})
	if _, err := w.planAndApply(r.t.Context(), nil); err != nil {
		r.t.Fatalf("%v\n%s", err, r.logged())
	}
	return w
}

// object returns the content of a key in the state bucket, or nothing.
func (r *resource) object(key string) string {
	object, err := r.objects.GetObject("state", key, nil)
	if err != nil {
		return ""
	}
	defer object.Contents.Close()
	data, err := io.ReadAll(object.Contents)
	must(r.t, err)
	return string(data)
}

func credentials(key string, life time.Duration) aws.Credentials {
	return aws.Credentials{AccessKeyID: key, SecretAccessKey: "secret", SessionToken: "token", CanExpire: true, Expires: time.Now().Add(life)}
}

// running returns a resource whose creation runs a shell script.
func running(name, script string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  provisioner \"local-exec\" {\n    command = %q\n  }\n}\n", name, script)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("want %q in:\n%.4000v", part, text)
		}
	}
}

func lacks(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("do not want %q in:\n%.4000v", part, text)
		}
	}
}

// awaitFile returns the content of a file in the root module, once it has any.
func awaitFile(t *testing.T, w *Workspace, name string) string {
	t.Helper()
	for end := time.Now().Add(2 * time.Minute); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if data, _ := os.ReadFile(w.path(sourceDir + "/" + name)); len(data) > 0 {
			return strings.TrimSpace(string(data))
		}
	}
	t.Fatalf("%s was never written", name)
	return ""
}
