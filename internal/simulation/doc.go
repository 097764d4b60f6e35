// Package simulation plays seeded schedules of requests against the real hub and agent, whose
// processes are delayed, frozen, duplicated, failed and killed at any call. It has only tests.
package simulation
