// Package pods holds the tests that need clusters which run pods.
//
// `make pods` runs them with -short, and `make pods-all` without. A test that
// takes more than about a minute skips itself under -short.
package pods
