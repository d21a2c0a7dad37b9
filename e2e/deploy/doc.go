// Package deploy tests what deploy/ ships, and the way back from a lost hub,
// against real API servers, Helm and Prometheus.
package deploy
