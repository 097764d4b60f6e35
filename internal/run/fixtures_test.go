package run

import "time"

var (
	epoch  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	target = Target{ID: "shop-1", Kind: "stack", Owner: "shop/1", Name: "shop", Part: "Product"}
)

func request(kind Kind) Request {
	return Request{
		Kind: kind, Target: target, RequestID: "r-" + string(kind), Digest: "new",
		Time: epoch, Deadline: epoch.Add(time.Hour), ReplyTo: "https://reply",
	}
}

// with returns a value after changes, for tables whose rows differ in a field or two.
func with[T any](value T, changes ...func(*T)) T {
	for _, change := range changes {
		change(&value)
	}
	return value
}
