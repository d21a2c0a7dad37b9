package health

import (
	"context"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Most operators run their pods through a workload that the custom object owns.
var operatedKinds = []kube.Resource{
	{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true},
	{Group: "apps", Version: "v1", Kind: "StatefulSet", Plural: "statefulsets", Namespaced: true},
	{Group: "apps", Version: "v1", Kind: "DaemonSet", Plural: "daemonsets", Namespaced: true},
}

// Run follows the owners of workloads until ctx ends. It begins only once the
// member has both a custom object to judge and a pod that is not well.
func (p *Pods) Run(ctx context.Context, client *kube.Client) {
	for _, needed := range []chan struct{}{p.customJudged, p.unwellSeen} {
		select {
		case <-needed:
		case <-ctx.Done():
			return
		}
	}
	var watches sync.WaitGroup
	for _, r := range operatedKinds {
		watches.Go(func() { client.Follow(ctx, kube.Scope{Resource: r, MetadataOnly: true}, p.ownerHandler(r)) })
	}
	watches.Wait()
}

func (p *Pods) ownerHandler(r kube.Resource) kube.Handler {
	return kube.Handler{
		Item: func(item kube.Item) {
			var operator events.Key
			if owner := controllerOf(item); owner != nil && !item.Gone {
				operator = ownerKey(owner, item.Namespace)
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.setOperator(item.Key, operator)
		},
		Listed: func(keys map[events.Key]bool, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			for workload := range p.operators {
				if err == nil && workload.Kind() == r.Kind && !keys[workload] {
					p.setOperator(workload, "")
				}
			}
		},
	}
}

func (p *Pods) setOperator(workload, operator events.Key) {
	before := p.operators[workload]
	if before == operator {
		return
	}
	delete(p.operators, workload)
	delete(p.operated[before], workload)
	if len(p.operated[before]) == 0 {
		delete(p.operated, before)
	}
	if operator != "" {
		if p.operated[operator] == nil {
			p.operated[operator] = map[events.Key]bool{}
		}
		p.operators[workload], p.operated[operator][workload] = operator, true
	}
	if len(p.byWorkload[workload]) > 0 {
		p.touch(workload)
	}
}

// touch has a workload looked at again, and the custom object that owns it.
func (p *Pods) touch(workload events.Key) {
	p.changed(workload)
	if operator := p.operators[workload]; operator != "" {
		p.changed(operator)
	}
}
