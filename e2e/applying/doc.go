// Package applying makes the same changes through a hub and with plain kubectl, and compares the results.
package applying
