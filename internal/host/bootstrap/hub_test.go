package bootstrap_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sctf/sctf/internal/host/bootstrap"
)

func TestOnlineIsWhatSystemsManagerSays(t *testing.T) {
	for answer, want := range map[string]string{
		`{"InstanceInformationList":[{"PingStatus":"Online"}]}`:         "true <nil>",
		`{"InstanceInformationList":[{"PingStatus":"ConnectionLost"}]}`: "false <nil>",
		`{"InstanceInformationList":[]}`:                                "false <nil>",
		`{"__type":"InvalidInstanceId"}`:                                "false <nil>",
		`{"__type":"AccessDeniedException","Message":"no"}`:             "false AccessDeniedException: no",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"InstanceIds"`) || !strings.Contains(string(body), `["i-1"]`) {
				t.Errorf("asked %s", body)
			}
			if strings.Contains(answer, "__type") {
				w.WriteHeader(http.StatusBadRequest)
			}
			_, _ = io.WriteString(w, answer)
		}))
		hub := bootstrap.NewHub(aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}, "runs")
		online, err := hub.Online(t.Context(), "i-1")
		if got := fmt.Sprint(online, err); got != want {
			t.Errorf("%s gave %s, want %s", answer, got, want)
		}
		server.Close()
	}
}
