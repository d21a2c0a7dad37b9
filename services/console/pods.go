package console

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

const (
	// A log shows its last logLines, each up to logWidth bytes.
	logLines, logWidth = 200, 4 << 10
	// polledClusters is the most clusters that are asked again every few seconds.
	polledClusters = 20
)

// podsPage is a placement's pods, and perhaps the log of one container.
type podsPage struct {
	pods.Request
	Listing pods.Listing
	// Polled is set if the page is fetched again though the hub's log has not grown.
	Polled bool

	Pods                   []pods.Pod
	Warnings               []pods.Warning
	PodPager, WarningPager pager
	Log                    *containerLog
}

// containerLog is the end of one container's log.
type containerLog struct {
	Pod, Container string
	Previous       bool
	Lines          []pods.Line
	// Error says why there are no more lines than these.
	Error string
}

func loadPods(ctx context.Context, p *page) (_ *podsPage, err error) {
	if p.At != "" {
		return nil, errors.New("pods and logs are read from the clusters, so only the present can be shown")
	}
	d := &podsPage{Request: pods.Request{Placement: p.placementID("placement"), Cluster: p.Params.Get("cluster")}}
	if d.Listing, err = pods.List.Ask(ctx, p.hub, d.Request); err != nil {
		return nil, err
	}
	d.Polled = d.Listing.Answered <= polledClusters
	d.Pods, d.PodPager = paged(p, "pods", d.Listing.Pods, listPerPage)
	d.Warnings, d.WarningPager = paged(p, "warnings", d.Listing.Warnings, listPerPage)
	if p.Params.Has("pod") {
		d.Log = loadLog(ctx, p, d)
	}
	return d, nil
}

func loadLog(ctx context.Context, p *page, d *podsPage) *containerLog {
	log := &containerLog{Pod: p.Params.Get("pod"), Container: p.Params.Get("container"), Previous: p.Params.Has("previous")}
	reader := pods.Logs{
		Hub: p.hub, Container: log.Container, Tail: logLines, Previous: log.Previous,
		Failed: func(_ pods.Source, err error) { log.Error = err.Error() },
		Line: func(line pods.Line) {
			// A very long line comes in many pieces.
			line.Text = fields.Clip(line.Text, logWidth)
			log.Lines = append(log.Lines[max(len(log.Lines)-logLines+1, 0):], line)
		},
	}
	chosen := slices.DeleteFunc(slices.Clone(d.Listing.Pods), func(pod pods.Pod) bool {
		return pod.Cluster != d.Cluster || pod.Namespace != p.Params.Get("namespace") || pod.Name != log.Pod
	})
	if reader.Read(ctx, pods.Listing{Pods: chosen}) == 0 {
		log.Error = fmt.Sprintf("pod %s is gone, or has no such log", log.Pod)
	}
	return log
}

// LogLink returns the address of a container's log, or with previous that of its last run that ended.
func (d *podsPage) LogLink(p *page, pod pods.Pod, container string, previous bool) string {
	pairs := []any{"placement", d.Placement, "cluster", pod.Cluster, "namespace", pod.Namespace, "pod", pod.Name, "container", container}
	if previous {
		pairs = append(pairs, "previous", true)
	}
	return p.Link("pods", pairs...)
}

// Tone returns the colour and shape of a pod's status.
func (*podsPage) Tone(pod pods.Pod) string {
	switch {
	case pod.Troubled && (pod.Message != "" || len(pod.Warnings) > 0):
		return "bad"
	case pod.Troubled:
		return "busy"
	case pod.Ready == pod.Total:
		return "good"
	}
	return "idle"
}
