// Package services holds no code. Its folders are the hub's services, the agent
// and the console, which talk to one another only through events.
package services
