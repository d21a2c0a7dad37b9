package events

// Dependencies is what the selector found out about a placement's dependencies. The
// fold tells by it which writes make the placement pending.
type Dependencies struct {
	// Named lists, sorted, the objects that the selection refers to and would take
	// from the hub, whether or not they exist.
	Named []Key `json:"named,omitempty"`
	// Workloads are those for which the placement would take a Service, an autoscaler
	// or a disruption budget from the hub.
	Workloads []Workload `json:"workloads,omitempty"`
	// Missing describes the objects that the selection needs and does not have.
	Missing []string `json:"missing,omitempty"`
}

// Workload is an object that makes pods, with the labels that it gives them.
type Workload struct {
	Key       Key               `json:"key"`
	PodLabels map[string]string `json:"podLabels,omitempty"`
}

// Sum returns the digest of the revision, given all its objects.
func (d *RevisionCut) Sum(objects []ManifestRef) Digest {
	sum := SumRevision(objects, d.Bundles)
	for _, key := range d.IfNeeded {
		sum = Sum([]byte(string(sum) + string(key)))
	}
	return sum
}
