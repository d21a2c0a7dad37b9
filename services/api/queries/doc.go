// Package queries holds the questions and commands that concern the whole fleet,
// or several services at once. Those of one service are with that service.
package queries
