package console

import "github.com/pennant-fleet/pennant/services/scheduler"

const workloadsPerPage = 5

// replicaList is a page of the workloads whose replicas a placement divides.
type replicaList struct {
	Workloads []workload
	Pager     pager
}

// workload holds a page of its clusters.
type workload struct {
	scheduler.WorkloadShares
	Pager pager
}

// Placed counts the replicas that some cluster has.
func (w workload) Placed() int32 { return w.Replicas - w.Unplaced }

func replicasOf(p *page, all []scheduler.WorkloadShares) (d replicaList) {
	all, d.Pager = paged(p, "workloads", all, workloadsPerPage)
	for _, shares := range all {
		w := workload{WorkloadShares: shares}
		w.Clusters, w.Pager = paged(p, "shares", shares.Clusters, listPerPage)
		d.Workloads = append(d.Workloads, w)
	}
	return d
}
