package agent

import "github.com/pennant-fleet/pennant/services/agent/reads"

// Readable returns what is needed to answer users' reads of the member.
func (a *Agent) Readable() reads.Member {
	return reads.Member{Client: a.client, Catalog: a.catalog, Namespace: a.namespace, Objects: a.inventory.ObjectsOf}
}
