package bootstrap

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// packagePauses are those of retry in the template's user data.
var packagePauses = []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second, 16 * time.Second, 30 * time.Second}

// installPackages tries again, because on first boot the SSM agent's updater can hold dnf's lock,
// and the package repositories have hiccups of their own.
func (s *server) installPackages(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		err := execute(ctx, "dnf", "install", "--assumeyes", "--setopt=install_weak_deps=False", "git", "openssh-clients", "nftables")
		if err == nil || attempt == len(packagePauses) || !pause(ctx, packagePauses[attempt]) {
			return err
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

const blockUnit = `[Unit]
Description=Keep sctf's slot users from the instance metadata service
After=nftables.service
Before=amazon-ssm-agent.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/sbin/nft -f /etc/sctf/metadata-block.nft

[Install]
WantedBy=multi-user.target
`

func (s *server) blockMetadata(ctx context.Context) error {
	const rulesPath, unit = "/etc/sctf/metadata-block.nft", "sctf-metadata-block.service"
	rules, err := s.config.BlockRules()
	if err != nil {
		return err
	}
	if err := s.write(rulesPath, rules, 0o644); err != nil {
		return err
	}
	if err := s.write("/etc/systemd/system/"+unit, blockUnit, 0o644); err != nil {
		return err
	}
	if err := execute(ctx, "nft", "-f", s.path(rulesPath)); err != nil {
		return err
	}
	return execute(ctx, "systemctl", "enable", unit)
}

func (s *server) write(systemPath, content string, mode os.FileMode) error {
	path := s.path(systemPath)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}

// execute runs a system program. Its error ends with the program's last words; the log has the rest.
func execute(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/" // a slot user may be unable to enter ours
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err == nil {
		return nil
	}
	slog.WarnContext(ctx, "a command failed", "command", cmd.Args, "output", text)
	if text == "" {
		return fmt.Errorf("%s: %w", program, err)
	}
	return fmt.Errorf("%s: %w: %s", program, err, cause(text))
}

// cause picks the line that explains a failure: dnf and nft both follow it with detail.
func cause(output string) string {
	lines := strings.Split(output, "\n")
	for _, line := range lines {
		if strings.Contains(line, "Error:") {
			return line
		}
	}
	return lines[len(lines)-1]
}
