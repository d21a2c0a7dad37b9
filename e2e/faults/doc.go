// Package faults runs the deployment of deploy/compose.yaml in Docker, from the
// project's own image, and breaks its parts while rollouts go on. Members are
// real API servers, and their agents reach the bus through links that can be cut.
package faults
