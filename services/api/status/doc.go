// Package status shows how placements and clusters stand, by putting together
// the facts of the services that decide about them. The status of a kind that
// belongs to one service, such as a staged run, is with that service.
package status
