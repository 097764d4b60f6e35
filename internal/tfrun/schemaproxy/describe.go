package schemaproxy

import (
	"context"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Describe starts a provider, with this process's user and environment, and asks it for its schema.
func Describe(ctx context.Context, executable string) (Schema, error) {
	p, err := startProvider(executable, io.Discard, 5, 6)
	if err != nil {
		return Schema{}, err
	}
	defer p.Kill()
	schema := Schema{Protocol: p.NegotiatedVersion()}
	ask := func(method string) ([]byte, error) {
		var answer message
		err := p.conn.Invoke(ctx, method, &message{}, &answer, grpc.MaxCallRecvMsgSize(maxSchemaBytes))
		return answer.ProtoReflect().GetUnknown(), err
	}
	if schema.Provider, err = ask(services[schema.Protocol].schemaMethod()); err != nil {
		return Schema{}, fmt.Errorf("ask for the schema: %w", err)
	}
	schema.Identities, err = ask(services[schema.Protocol].identitiesMethod())
	if err != nil && status.Code(err) != codes.Unimplemented {
		return Schema{}, fmt.Errorf("ask for the resource identities: %w", err)
	}
	schema.HasIdentities = err == nil
	return schema, nil
}
