package cli

import (
	"context"
	"errors"

	"github.com/sctf/sctf/internal/local"
)

// openLocalHub joins the local AWS that is running in dir, or starts it until the session is closed.
func openLocalHub(ctx context.Context, dir string, use hubUse) (*hubSession, error) {
	open := local.Attach
	if use == toLaunch {
		open = local.Open
	}
	attached, err := open(ctx, dir, use != toRead)
	if err != nil {
		return nil, err
	}
	session, err := newHubSession(attached.Config, dir, attached.Outputs)
	if err != nil {
		return nil, errors.Join(err, attached.Close())
	}
	session.Local, session.release = true, attached.Close
	session.LocalSpokes, session.Notice = attached.Spokes, attached.Notice
	return session, nil
}
