// Package awsconf builds AWS SDK clients the same way in every program, so that an endpoint set
// through the SDK's own variables (AWS_ENDPOINT_URL and its per-service forms) works everywhere.
package awsconf

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

// The SDK waits for a response for ever by default; a hung connection has to become a retry.
const responseHeaderTimeout = 20 * time.Second

// Load reads the SDK's usual configuration.
func Load(ctx context.Context, opts ...func(*config.LoadOptions) error) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = responseHeaderTimeout
	})
	cfg, err := config.LoadDefaultConfig(ctx, append([]func(*config.LoadOptions) error{config.WithHTTPClient(client)}, opts...)...)
	if err != nil {
		return aws.Config{}, fmt.Errorf("read the AWS configuration: %w", err)
	}
	return cfg, nil
}

// S3 returns a client that addresses buckets by path where the endpoint is not AWS's own.
func S3(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true
	})
}

// Code returns the AWS error code in err, or "" if AWS did not answer.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// NoSuchStack reports CloudFormation's answer for an unknown stack, which has no code of its own.
func NoSuchStack(err error) bool {
	return Code(err) == "ValidationError" && strings.Contains(Cause(err), "does not exist")
}

// Cause returns AWS's own code and message without the SDK's operation and request-id wrapping.
func Cause(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode() + ": " + api.ErrorMessage()
	}
	return err.Error()
}
