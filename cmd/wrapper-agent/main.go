// Command wrapper-agent runs on a host: it bootstraps the host, performs one run, or, started by
// itself, supervises that run's Terraform.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/sctf/sctf/internal/agent"
	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/tfrun/supervise"
)

type commands struct {
	Run       runCommand       `cmd:"" help:"Perform one recorded run. The hub's SSM document starts this."`
	Bootstrap bootstrapCommand `cmd:"" help:"Prepare this server, test it, and register it with the hub."`
}

func main() {
	if supervise.Requested() {
		os.Exit(supervise.Main())
	}
	// With SIGPIPE caught, a closed stdout is a failed write and not the agent's end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := kong.Parse(&commands{}, kong.BindTo(ctx, (*context.Context)(nil))).Run()
	stop()
	if err != nil {
		// The hub and cfn-signal both report the last line.
		fmt.Fprintln(os.Stderr, strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

type runCommand struct {
	ID string `arg:"" help:"The run's id."`
}

func (c runCommand) Run(ctx context.Context) error {
	settings, err := agent.ConfigFromEnv(os.Getenv)
	if err != nil {
		return err
	}
	cfg, err := awsconf.Load(ctx)
	if err != nil {
		return err
	}
	events := slog.New(slog.NewJSONHandler(os.Stderr, nil)).With("run", c.ID)
	return agent.New(cfg, settings, events, os.Stdout).Run(ctx, c.ID)
}
