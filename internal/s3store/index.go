package s3store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sctf/sctf/internal/run"
)

// The index holds what is open now, in key names, so one listing tells the hub what to look at
// and its cost never follows the history. It is a guide: records decide, and reconcile repairs it.
const (
	indexPrefix   = "index/"
	activePrefix  = indexPrefix + "active/"
	hostPrefix    = indexPrefix + "hosts/"
	leavingPrefix = indexPrefix + "leaving/"
	queuePrefix   = indexPrefix + "queue/"
	slotPrefix    = indexPrefix + "slots/"
	// afterActive sorts behind every active entry and before the rest.
	afterActive = indexPrefix + "b"
)

// Index is one listing of the index.
type Index struct {
	// Active maps each open run to when it was entered.
	Active map[string]time.Time
	// Queue holds the waiting runs, oldest first.
	Queue []QueueKey
	// Hosts maps each ready host to its number of slots.
	Hosts   map[string]int
	Leaving map[string]bool
	// Taken maps a host to its reserved slots.
	Taken map[string][]int
}

// QueueKey is a run's place in the queue.
type QueueKey string

// QueueKeyOf returns the place of a run: by request time, then by arrival.
func QueueKeyOf(rec *run.Record) QueueKey {
	return QueueKey(fmt.Sprintf("%012d-%020d-%s", rec.Request.Time.Unix(), rec.Received.UnixNano(), rec.ID))
}

// Run returns the id of the key's run.
func (t QueueKey) Run() string { return string(t[strings.LastIndexByte(string(t), '-')+1:]) }

// Index lists the whole index.
func (s *Store) Index(ctx context.Context) (Index, error) { return s.index(ctx, "") }

// PlacementIndex lists the index without the open runs: what placement needs.
func (s *Store) PlacementIndex(ctx context.Context) (Index, error) { return s.index(ctx, afterActive) }

func (s *Store) index(ctx context.Context, after string) (Index, error) {
	entries, err := s.list(ctx, object{s.buckets.Runs, indexPrefix}, after)
	idx := Index{Active: map[string]time.Time{}, Hosts: map[string]int{}, Leaving: map[string]bool{}, Taken: map[string][]int{}}
	for _, e := range entries {
		kind, rest, _ := strings.Cut(strings.TrimPrefix(e.key, indexPrefix), "/")
		name, digits, _ := strings.Cut(rest, "/")
		number, _ := strconv.Atoi(digits)
		switch indexPrefix + kind + "/" {
		case activePrefix:
			idx.Active[name] = e.modified
		case queuePrefix:
			idx.Queue = append(idx.Queue, QueueKey(name))
		case hostPrefix:
			idx.Hosts[name] = number
		case leavingPrefix:
			idx.Leaving[name] = true
		case slotPrefix:
			idx.Taken[name] = append(idx.Taken[name], number)
		}
	}
	return idx, err
}

func (s *Store) mark(ctx context.Context, key string) error {
	return s.put(ctx, object{s.buckets.Runs, key}, strings.NewReader(""), "text/plain")
}

func (s *Store) unmark(ctx context.Context, key string) error {
	return s.remove(ctx, object{s.buckets.Runs, key}, "")
}

// Deactivate takes a closed run out of the index.
func (s *Store) Deactivate(ctx context.Context, runID string) error {
	return s.unmark(ctx, activePrefix+runID)
}

// Enqueue enters a waiting run.
func (s *Store) Enqueue(ctx context.Context, t QueueKey) error {
	return s.mark(ctx, queuePrefix+string(t))
}

// Dequeue removes a run that waits no longer.
func (s *Store) Dequeue(ctx context.Context, t QueueKey) error {
	return s.unmark(ctx, queuePrefix+string(t))
}

// Reservation says which run a slot was reserved for.
type Reservation struct {
	Version int       `json:"Version"`
	Run     string    `json:"Run"`
	At      time.Time `json:"At"`
}

func (s *Store) slotObject(slot run.Slot) object {
	return object{s.buckets.Runs, fmt.Sprintf("%s%s/%d", slotPrefix, slot.Instance, slot.Number)}
}

// Reserve takes a free slot for a run and returns it with its ETag, or returns ErrConflict.
func (s *Store) Reserve(ctx context.Context, slot run.Slot, runID string, now time.Time) (run.Slot, error) {
	etag, err := swap(ctx, s, s.slotObject(slot), &Reservation{Version: run.FormatVersion, Run: runID, At: now}, "")
	slot.ETag = string(etag)
	return slot, err
}

// Reservation reads who holds a slot, and returns the slot with that reservation's ETag.
func (s *Store) Reservation(ctx context.Context, slot run.Slot) (*Reservation, run.Slot, error) {
	held, etag, err := load[Reservation](ctx, s, s.slotObject(slot))
	slot.ETag = string(etag)
	return held, slot, err
}

// Free ends a reservation. A later reservation of the same slot stands.
func (s *Store) Free(ctx context.Context, slot run.Slot) error {
	return s.remove(ctx, s.slotObject(slot), ETag(slot.ETag))
}

// RegisterHost says that a host is ready for runs, and for how many at once.
func (s *Store) RegisterHost(ctx context.Context, instanceID string, slots int) error {
	key := fmt.Sprintf("%s%s/%d", hostPrefix, instanceID, slots)
	if err := s.mark(ctx, key); err != nil {
		return err
	}
	return s.removeAll(ctx, object{s.buckets.Runs, hostPrefix + instanceID + "/"}, key)
}

// ForgetHost removes what the index holds about an instance that has ended.
func (s *Store) ForgetHost(ctx context.Context, instanceID string) error {
	if err := s.removeAll(ctx, object{s.buckets.Runs, hostPrefix + instanceID + "/"}, ""); err != nil {
		return err
	}
	return s.unmark(ctx, leavingPrefix+instanceID)
}

func (s *Store) removeAll(ctx context.Context, prefix object, except string) error {
	entries, err := s.list(ctx, prefix, "")
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.key == except {
			continue
		}
		if err := s.remove(ctx, object{prefix.bucket, e.key}, ""); err != nil {
			return err
		}
	}
	return nil
}

// Departure is the lifecycle action that holds a leaving host back.
type Departure struct {
	Version int    `json:"Version"`
	Group   string `json:"Group"`
	Hook    string `json:"Hook"`
}

// MarkLeaving keeps new runs off a host.
func (s *Store) MarkLeaving(ctx context.Context, instanceID string, d Departure) error {
	d.Version = run.FormatVersion
	return overwrite(ctx, s, object{s.buckets.Runs, leavingPrefix + instanceID}, d)
}

// Departure reads what MarkLeaving stored.
func (s *Store) Departure(ctx context.Context, instanceID string) (*Departure, error) {
	d, _, err := load[Departure](ctx, s, object{s.buckets.Runs, leavingPrefix + instanceID})
	return d, err
}
