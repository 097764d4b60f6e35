// Package retry repeats what may work later.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Do calls try until it succeeds, its error is final, or ctx ends, and returns the last error.
// The pause starts at first and doubles up to sixteen times that. Each pause is up to half longer
// or shorter at random, so that callers who failed together do not come back together.
// A nil final means that no error is final.
func Do(ctx context.Context, first time.Duration, final func(error) bool, try func() error) error {
	return repeat(ctx, first, final, try)
}

// AtMost is Do with a limit on the number of tries. There is always one.
func AtMost(ctx context.Context, tries int, first time.Duration, final func(error) bool, try func() error) error {
	return repeat(ctx, first, final, try, backoff.WithMaxTries(uint(max(tries, 1))))
}

func repeat(ctx context.Context, first time.Duration, final func(error) bool, try func() error, options ...backoff.RetryOption) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: 16 * first, RandomizationFactor: 0.5}
	options = append(options, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))

	// Retry's own error is the context's once that ends, which would hide what went wrong.
	var last error
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		last = try()
		if last != nil && final != nil && final(last) {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, options...)
	return last
}
