// Command bench measures Pennant through its real interfaces, with TLS,
// validation and fsync on. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/e2e/rig"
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
	addon    string
	against  string
}

func (o options) size(full, small int) int {
	if o.small {
		return small
	}
	return full
}

func main() {
	var o options
	flag.StringVar(&o.part, "part", "real,addon,edits,fleet", "the parts to run: real, addon, edits, fleet, reads")
	flag.StringVar(&o.addon, "addon", "", "a folder of manifests to use in place of the generated add-on")
	flag.StringVar(&o.against, "against", "", "a folder with pennant and pennant-agent of another build, to measure as well")
	flag.BoolVar(&o.small, "small", false, "run a small version, to check that the benchmark works")
	flag.IntVar(&o.scale, "scale", 1, "the large fleet's size, in thousands of clusters and of placements")
	flag.BoolVar(&o.replicas, "replicas", false, "run the large fleet on three NATS servers")
	flag.StringVar(&o.hub, "hub", "", "for the real part: the kubeconfig of a running hub, Pennant or KubeFleet")
	flag.Func("members", "with -hub: the kubeconfigs of all its members, separated by commas", func(list string) error {
		o.members = strings.Split(list, ",")
		return nil
	})
	flag.Parse()
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parts := strings.Split(o.part, ",")
	if o.hub != "" {
		parts = []string{"real"}
	} else if slices.Contains(parts, "reads") {
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "fleet" })
	}
	measures := map[string]func(context.Context, options) error{
		"real": realMembers, "addon": addonOnFleet, "edits": wideEdits,
		"fleet": func(ctx context.Context, o options) error { return largeFleet(ctx, o, o.small) },
		"reads": func(ctx context.Context, o options) error { return largeFleet(ctx, o, true) },
	}
	builds := []string{os.Getenv(rig.BinVariable)}
	if o.against != "" {
		builds = append(builds, o.against)
	}
	for _, part := range parts {
		if measures[part] == nil {
			return fmt.Errorf("there is no part %q", part)
		}
		// The builds take turns, so that each pair of figures is from the same minutes.
		for i, build := range builds {
			if i > 0 {
				fmt.Printf("With %s: ", build)
			}
			if err := errors.Join(os.Setenv(rig.BinVariable, build), measures[part](ctx, o)); err != nil {
				return err
			}
		}
	}
	return nil
}

func section(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func report(work, format string, args ...any) {
	fmt.Printf("  %-56s %s\n", work, fmt.Sprintf(format, args...))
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
