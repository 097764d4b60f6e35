package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sctf/sctf/internal/retry"
)

const (
	ssmConfigPath = "/etc/amazon/ssm/amazon-ssm-agent.json"
	ssmProxyPath  = "/etc/systemd/system/amazon-ssm-agent.service.d/sctf-proxy.conf"
	ssmService    = "amazon-ssm-agent.service"

	// The SSM agent reports as it starts and then every five minutes, so this allows it two tries.
	ssmWait  = 6 * time.Minute
	ssmPause = 500 * time.Millisecond
)

var errOffline = errors.New("the server is not online yet")

// configureSSM lets the SSM agent run as many commands as there are slots; its own limit is five.
func (s *server) configureSSM(ctx context.Context) error {
	if err := s.setWorkerLimit(); err != nil {
		return err
	}
	if err := s.setSSMProxy(); err != nil {
		return err
	}
	if err := execute(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	return execute(ctx, "systemctl", "restart", ssmService)
}

// awaitSSM waits until the hub could start a run here. An error from AWS is tried again: the
// server's role can be seconds old.
func (s *server) awaitSSM(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ssmWait)
	defer cancel()
	var lastErr error
	err := retry.Do(ctx, ssmPause, nil, func() error {
		online, err := s.hub.Online(ctx, s.InstanceID)
		if online {
			return nil
		}
		if ctx.Err() == nil { // The end of the wait is not the cause.
			lastErr = err
		}
		return errOffline
	})
	if err == nil {
		// Systems Manager may have heard from the agent before its restart.
		return execute(ctx, "systemctl", "is-active", ssmService)
	}
	if lastErr != nil {
		return fmt.Errorf("ask Systems Manager about %s: %w", s.InstanceID, lastErr)
	}
	return fmt.Errorf("%s did not come online in Systems Manager: check its way to the ssm and ssmmessages endpoints, and /var/log/amazon/ssm", s.InstanceID)
}

// setWorkerLimit keeps whatever else the image has configured.
func (s *server) setWorkerLimit() error {
	settings := map[string]any{}
	text, err := os.ReadFile(s.path(ssmConfigPath))
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", ssmConfigPath, err)
	}
	commands, _ := settings["Mds"].(map[string]any)
	if commands == nil {
		commands = map[string]any{}
	}
	commands["CommandWorkersLimit"] = s.config.Slots
	settings["Mds"] = commands
	if text, err = json.MarshalIndent(settings, "", "  "); err != nil {
		return err
	}
	return s.write(ssmConfigPath, string(text)+"\n", 0o644)
}

func (s *server) setSSMProxy() error {
	env := s.proxyEnv()
	if len(env) == 0 {
		return os.RemoveAll(s.path(ssmProxyPath))
	}
	var unit strings.Builder
	unit.WriteString("[Service]\n")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&unit, "Environment=\"%s=%s\"\n", name, strings.ReplaceAll(env[name], "%", "%%"))
	}
	return s.write(ssmProxyPath, unit.String(), 0o600)
}
