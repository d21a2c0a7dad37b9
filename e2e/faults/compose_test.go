package faults

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

// composeService is as much of the Compose format as deploy/compose.yaml uses.
type composeService struct {
	Image, Hostname, Restart                      string
	Entrypoint, Command, Volumes, Ports, Profiles []string
	ReadOnly                                      bool     `json:"read_only"`
	CapDrop                                       []string `json:"cap_drop"`
}

// deployment is deploy/compose.yaml, running.
type deployment struct {
	boxes map[string]*box
	// addresses holds where each service with a port is published.
	addresses map[string]string
	// apis has an administrator's access to each api process.
	apis []rig.API
	// routes is the network on which the NATS servers reach each other.
	routes string
}

func deploy(t *testing.T, dir string) *deployment {
	images := map[string]string{"PENNANT_IMAGE": pennantImage(t), "NATS_IMAGE": natsImage(t)}
	services, volumeNames := readCompose(t, images)
	net := rig.Must(network.New(t.Context()))(t)
	t.Cleanup(func() { rig.Check(t, net.Remove(context.Background())) })
	routes := rig.Must(network.New(t.Context(), network.WithInternal()))(t)
	t.Cleanup(func() { rig.Check(t, routes.Remove(context.Background())) })
	services["nats-config"] = routeApart(services["nats-config"])
	volumes := map[string]string{}
	for _, name := range volumeNames {
		volumes[name] = newVolume(t, client.VolumeCreateOptions{})
	}
	d := &deployment{boxes: map[string]*box{}, addresses: map[string]string{}, routes: routes.Name}
	start := func(name string) *box {
		d.boxes[name] = startBox(t, name, d.request(t, name, services[name], net.Name, volumes))
		delete(services, name)
		return d.boxes[name]
	}
	for _, job := range []string{"keys", "nats-config"} {
		awaitSuccess(t, start(job))
	}
	for _, name := range natsServers {
		start(name)
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		start(name)
	}
	for _, name := range []string{"api-1", "api-2"} {
		d.apis = append(d.apis, connect(t, d.boxes[name], d.addresses[name], filepath.Join(dir, name+".kubeconfig")))
	}
	return d
}

func readCompose(t *testing.T, variables map[string]string) (services map[string]composeService, volumes []string) {
	text := rig.Must(os.ReadFile(filepath.Join(rig.Must(rig.Root())(t), "deploy", "compose.yaml")))(t)
	expanded := os.Expand(string(text), func(reference string) string {
		name, otherwise, _ := strings.Cut(reference, ":-")
		if value, set := variables[name]; set {
			return value
		}
		return otherwise
	})
	var file struct {
		Services map[string]composeService
		Volumes  map[string]struct{}
	}
	rig.Check(t, yaml.Unmarshal([]byte(expanded), &file))
	maps.DeleteFunc(file.Services, func(_ string, s composeService) bool { return len(s.Profiles) > 0 })
	return file.Services, slices.Sorted(maps.Keys(file.Volumes))
}

func (d *deployment) request(t *testing.T, name string, s composeService, net string, volumes map[string]string) testcontainers.ContainerRequest {
	request := testcontainers.ContainerRequest{
		Image: s.Image, Entrypoint: s.Entrypoint, Cmd: s.Command,
		Networks: []string{net}, NetworkAliases: map[string][]string{net: {name}},
		ConfigModifier: func(config *container.Config) { config.Hostname = s.Hostname },
	}
	if slices.Contains(natsServers, name) {
		request.Networks, request.NetworkAliases[d.routes] = append(request.Networks, d.routes), []string{routeName(name)}
	}
	host := container.HostConfig{ReadonlyRootfs: s.ReadOnly, CapDrop: s.CapDrop}
	host.RestartPolicy.Name = container.RestartPolicyMode(s.Restart)
	for _, mount := range s.Volumes {
		volume, target, _ := strings.Cut(mount, ":")
		host.Binds = append(host.Binds, volumes[volume]+":"+target)
	}
	for _, port := range s.Ports {
		// The file's own ports may be taken on this machine.
		d.addresses[name] = porttest.One(t)
		publish(&request, &host, port[strings.LastIndex(port, ":")+1:], d.addresses[name])
	}
	request.HostConfigModifier = func(config *container.HostConfig) { *config = host }
	return request
}

func awaitSuccess(t *testing.T, job *box) {
	var state *container.State
	rig.Eventually(t, func() (err error) {
		if state, err = job.State(t.Context()); err == nil && state.Running {
			return fmt.Errorf("%s still runs", job.name)
		}
		return err
	})
	if state.ExitCode != 0 {
		t.Fatalf("%s ended with code %d", job.name, state.ExitCode)
	}
}

// connect copies a hub's kubeconfig out of its container, and waits until the hub is ready.
func connect(t *testing.T, hub *box, address, path string) rig.API {
	var text []byte
	rig.Eventually(t, func() (err error) {
		text, err = hub.readFile(t.Context(), "/data/admin.kubeconfig")
		return err
	})
	kubeconfig := rig.Must(clientcmd.Load(text))(t)
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server = "https://" + address
	}
	rig.Check(t, clientcmd.WriteToFile(*kubeconfig, path))
	api := rig.Must(rig.Connect(path))(t)
	rig.Eventually(t, func() error { return ready(t.Context(), api) })
	return api
}

func ready(ctx context.Context, api rig.API) error {
	return api.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error()
}

func pennant(ctx context.Context, api rig.API, args ...string) (string, error) {
	binary, err := rig.Binary("pennant")
	if err != nil {
		return "", err
	}
	return rig.Run(ctx, "", binary, append([]string{"--kubeconfig", api.Kubeconfig}, args...)...)
}
