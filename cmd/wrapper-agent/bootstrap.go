package main

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sctf/sctf/internal/awsconf"
	"github.com/sctf/sctf/internal/host/bootstrap"
)

type bootstrapCommand struct {
	bootstrap.Options `embed:""`
}

func (c bootstrapCommand) Run(ctx context.Context) error {
	// No request is made yet, so the clients will use the proxy that bootstrap sets.
	cfg, err := awsconf.Load(ctx, config.WithRegion(c.Region))
	if err != nil {
		return err
	}
	return bootstrap.Run(ctx, c.Options, bootstrap.NewHub(cfg, c.RunBucket))
}
