package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/gofrs/flock"

	"github.com/sctf/sctf/internal/iampolicy"
)

// How long a closing AWS goes on serving: the commands that joined it, and its own interrupted runs.
const (
	guestPatience = 5 * time.Second
	ClosePatience = 3 * time.Minute
)

var errTaken = errors.New("another process has the folder")

// endpoint tells other processes how to reach the AWS that has the folder.
type endpoint struct {
	Version     int
	URL         string
	Credentials aws.Credentials
	Outputs     map[string]string
	Passive     bool
	// Spokes holds an administrator of each spoke, by account.
	Spokes      map[string]aws.Credentials
	SpokeRegion string
}

// Session is an operator's access to a local hub.
type Session struct {
	// Config is an administrator of the hub's account.
	Config aws.Config
	// Outputs are those of the hub stack.
	Outputs map[string]string
	// Spokes holds an administrator of each spoke, by account.
	Spokes map[string]aws.Config
	// Notice, if not empty, says that an engine which the folder last used has gone.
	Notice string

	close func() error
}

// Close leaves the local AWS, and stops it if Attach started it.
func (s *Session) Close() error { return s.close() }

// Attach joins the local AWS that is running on a folder, or else starts it as it was last used.
// Without work, one that it starts serves its data and has neither schedule nor hosts at work.
func Attach(ctx context.Context, dir string, work bool) (*Session, error) {
	if !Exists(dir) {
		return nil, fmt.Errorf("%s holds no local AWS: `sctf local deploy TEMPLATE --stack NAME --dir %[1]s` makes one", dir)
	}
	return Open(ctx, dir, work)
}

// Open is Attach for a folder that need not hold a local AWS yet.
func Open(ctx context.Context, dir string, work bool) (*Session, error) {
	for {
		if session := join(dir, work); session != nil {
			return session, nil
		}
		a, err := Start(ctx, Options{Dir: dir, Remembered: true, passive: !work, impatient: true})
		if err == nil {
			spokes := map[string]aws.Config{}
			for account := range a.spokes {
				spokes[account] = a.Gateway.Config(a.URL, a.options.SpokeRegion, iampolicy.Admin(account))
			}
			return &Session{a.Config(HubAccount), a.Outputs, spokes, a.engineNotice(), a.finish}, nil
		}
		if !errors.Is(err, errTaken) {
			return nil, err
		}
		// The other process is starting or closing, or runs nothing.
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for the other sctf that is using %s: %w", dir, ctx.Err())
		case <-time.After(lockPoll):
		}
	}
}

// finish closes the AWS once the runs that have answered have tidied up.
func (a *AWS) finish() error {
	tidy, cancel := context.WithTimeout(context.Background(), guestPatience)
	defer cancel()
	_ = a.Settle(tidy) // Close interrupts what is left
	ctx, cancel := context.WithTimeout(context.Background(), ClosePatience)
	defer cancel()
	return a.Close(ctx)
}

func join(dir string, work bool) *Session {
	owner, guest := flock.New(filepath.Join(dir, ownerLock)), flock.New(filepath.Join(dir, guestLock))
	if free, err := owner.TryRLock(); err != nil || free {
		_ = owner.Unlock()
		return nil
	}
	var e endpoint
	if held, _ := guest.TryRLock(); !held || readJSON(filepath.Join(dir, endpointFile), &e) != nil || e.Version != formatVersion || work && e.Passive {
		_ = guest.Unlock()
		return nil
	}
	spokes := map[string]aws.Config{}
	for account, keys := range e.Spokes {
		spokes[account] = e.config(e.SpokeRegion, keys)
	}
	return &Session{e.config(Region, e.Credentials), e.Outputs, spokes, "", guest.Unlock}
}

func (e endpoint) config(region string, keys aws.Credentials) aws.Config {
	return aws.Config{Region: region, BaseEndpoint: &e.URL, Credentials: credentials.StaticCredentialsProvider{Value: keys}}
}

// announce lets other processes join until the AWS closes.
func (a *AWS) announce(context.Context) error {
	a.onClose(func() error {
		err := os.Remove(a.path(endpointFile))
		ctx, cancel := context.WithTimeout(context.Background(), guestPatience)
		defer cancel()
		guests := flock.New(a.path(guestLock))
		_, _ = guests.TryLockContext(ctx, lockPoll) // a guest that stays longer loses its connection
		return errors.Join(err, guests.Unlock())
	})
	spokes := map[string]aws.Credentials{}
	for account := range a.spokes {
		spokes[account] = a.Gateway.Issue(iampolicy.Admin(account), 0)
	}
	return writeJSON(a.path(endpointFile), endpoint{
		Version: formatVersion, URL: a.URL, Credentials: a.Gateway.Issue(iampolicy.Admin(HubAccount), 0), Outputs: a.Outputs,
		Passive: a.options.passive, Spokes: spokes, SpokeRegion: a.options.SpokeRegion,
	})
}
