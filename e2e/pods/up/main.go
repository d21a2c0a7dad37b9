// Command up starts clusters that run pods, for trying things by hand, and keeps
// them until it is interrupted:
//
//	go run ./e2e/pods/up -hub east west
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func main() {
	hub := flag.Bool("hub", false, "also start a hub, and join each cluster to it with the labels env=prod and name=NAME")
	var images []rig.Image
	flag.Func("image", "add the shell image under another `NAME`, or as NAME=PROGRAM an image that runs that program; repeatable", func(value string) error {
		name, program, ok := strings.Cut(value, "=")
		image := rig.Image{Name: name}
		if ok {
			image.Programs, image.Entrypoint = map[string]string{"/program": program}, []string{"/program"}
		}
		images = append(images, image)
		return nil
	})
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: up [-hub] [-image NAME[=PROGRAM]]... CLUSTER...")
		os.Exit(2)
	}
	if err := run(flag.Args(), images, *hub); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(names []string, images []rig.Image, withHub bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	clusters, err := r.PodClusters(ctx, names...)
	if err != nil {
		return err
	}
	for _, c := range clusters {
		for _, image := range images {
			if err := c.AddImage(ctx, image); err != nil {
				return err
			}
		}
		fmt.Printf("%s: --kubeconfig %s\n", c.Name, c.Kubeconfig)
	}
	if withHub {
		hub, err := r.Hub(ctx)
		if err != nil {
			return err
		}
		for _, c := range clusters {
			if _, err := hub.Join(ctx, c.Cluster, "env=prod", "name="+c.Name); err != nil {
				return err
			}
		}
		fmt.Printf("hub: --kubeconfig %s\n", hub.Kubeconfig)
	}
	fmt.Printf("Ready. Pods can run %s, and the logs are in %s. To stop, press Ctrl-C or kill %d.\n", rig.ShellImage, r.Dir, os.Getpid())
	<-ctx.Done()
	return nil
}
