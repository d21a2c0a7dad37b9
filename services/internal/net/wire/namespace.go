package wire

// AgentNamespace is the namespace of a member in which its agent runs and keeps
// its identity and state. No placement may use it.
const AgentNamespace = "pennant-system"
