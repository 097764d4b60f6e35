package run

import "errors"

// What sources and the hub tell each other.
var (
	// ErrUnknownEvent marks an event that is not a source's own.
	ErrUnknownEvent = errors.New("no source knows the event")
	// ErrUnrecorded marks a genuine request whose record could not be written.
	ErrUnrecorded = errors.New("the hub could not record the request")
	// ErrUndeliverable marks a delivery that no later try can make.
	ErrUndeliverable = errors.New("the answer cannot be delivered")
)
