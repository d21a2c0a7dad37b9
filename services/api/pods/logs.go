package pods

import (
	"context"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// readAhead is how many logs are fetched while an earlier one is passed on.
	readAhead = 8
	// buffered is how many lines of each are held meanwhile.
	buffered = 1000
)

// Logs reads the logs of many pods. Its functions are called one at a time.
type Logs struct {
	Hub *rpc.Client
	// Container, if set, is the name of the only container to read in each pod.
	Container string
	// Tail is how many of each log's last lines to start with. A negative number means all.
	Tail int
	// Previous reads the last run that ended, and only of containers that have failed or restarted.
	Previous bool

	// Line takes each line, and Failed the reason why a log could not be read to its end.
	Line   func(Line)
	Failed func(Source, error)
	// Missing takes what each of Follow's listings lacks.
	Missing func([]Missing)
}

// container is one whose log can be read.
type container struct {
	wire.Container
	source Source
	podUID string
	// created is when its pod was.
	created time.Time
}

func (l *Logs) containers(listing Listing) (found []container) {
	for _, pod := range listing.Pods {
		for _, c := range pod.Containers {
			if (l.Container == "" || l.Container == c.Name) && c.HasLog && (c.HasPrevious || !l.Previous) {
				found = append(found, container{c, Source{pod.Cluster, pod.Namespace, pod.Name, c.Name}, pod.UID, pod.Created})
			}
		}
	}
	return found
}

// Read passes on the logs of a listing's pods, one after the other. It returns how many there were.
func (l *Logs) Read(ctx context.Context, listing Listing) int {
	type reading struct {
		source Source
		lines  chan Line
		// err is set when lines closes.
		err error
	}
	all := l.containers(listing)
	queue := make(chan *reading, readAhead)
	go func() {
		defer close(queue)
		for _, c := range all {
			r := &reading{source: c.source, lines: make(chan Line, buffered)}
			queue <- r
			read := func() {
				defer close(r.lines)
				// Until a container runs again, its last run is the present one to the kubelet, which may have dropped the one before.
				options := logOptions{Tail: l.Tail, Previous: l.Previous && c.Running}
				r.err = readLog(ctx, l.Hub, r.source, options, func(line Line) { r.lines <- line })
			}
			// The hub ends a stream that nobody reads, so only a log that fits its buffer is read ahead.
			if l.Tail >= 0 && l.Tail <= buffered {
				go read()
			} else {
				read()
			}
		}
	}()
	for r := range queue {
		for line := range r.lines {
			l.Line(line)
		}
		if r.err != nil && ctx.Err() == nil {
			l.Failed(r.source, r.err)
		}
	}
	return len(all)
}
