// Command bench measures Pennant through its real interfaces, with TLS,
// validation and fsync on. docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// writers is how many requests are in flight to each API server.
const writers = 16

type options struct {
	part     string
	small    bool
	scale    int
	hub      string
	members  []string
	replicas bool
}

func main() {
	var o options
	flag.StringVar(&o.part, "part", "real,fleet", "the parts to run: real, fleet, reads")
	flag.BoolVar(&o.small, "small", false, "run a small version, to check that the benchmark works")
	flag.IntVar(&o.scale, "scale", 1, "the large fleet's size, in thousands of clusters and of placements")
	flag.BoolVar(&o.replicas, "replicas", false, "run the large fleet on three NATS servers")
	flag.StringVar(&o.hub, "hub", "", "for the real part: the kubeconfig of a running hub, Pennant or KubeFleet")
	flag.Func("members", "with -hub: the kubeconfigs of all its members, separated by commas", func(list string) error {
		o.members = strings.Split(list, ",")
		return nil
	})
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parts := strings.Split(o.part, ",")
	if slices.Contains(parts, "real") {
		if err := realMembers(ctx, o); err != nil {
			return err
		}
	}
	if o.hub == "" && (slices.Contains(parts, "fleet") || slices.Contains(parts, "reads")) {
		return largeFleet(ctx, o, slices.Contains(parts, "reads") || o.small)
	}
	return nil
}

func report(work, format string, args ...any) {
	fmt.Printf("  %-52s %s\n", work, fmt.Sprintf(format, args...))
}

// each calls do for 0 to n-1, with so many at once.
func each(ctx context.Context, n, atOnce int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}

type samples []time.Duration

func (s samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func rounded(d time.Duration) time.Duration {
	if d > time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(100 * time.Microsecond)
}
