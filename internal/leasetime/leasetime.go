// Package leasetime has the timing of every lease, on a record of the state or on entries of a queue.
package leasetime

import "time"

// RenewEvery leaves room for two renewals to fail before a lease is given up.
func RenewEvery(term time.Duration) time.Duration { return term / 5 }

// TrustLeft is how much longer a lease can be relied on, given when it or its latest
// renewal was asked for. Its last fifth is left for the running step to notice.
func TrustLeft(term time.Duration, asked time.Time) time.Duration {
	return term - term/5 - time.Since(asked)
}
