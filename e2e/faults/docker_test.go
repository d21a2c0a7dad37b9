package faults

import (
	"context"
	"io"
	"net/netip"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func dockerClient(t *testing.T) *testcontainers.DockerClient {
	docker := rig.Must(testcontainers.NewDockerClientWithOpts(context.Background()))(t)
	t.Cleanup(func() { rig.Check(t, docker.Close()) })
	return docker
}

func removeImage(t *testing.T, image string) {
	rig.Must(dockerClient(t).ImageRemove(context.Background(), image, client.ImageRemoveOptions{Force: true, PruneChildren: true}))(t)
}

func newVolume(t *testing.T, options client.VolumeCreateOptions) string {
	docker := dockerClient(t)
	name := rig.Must(docker.VolumeCreate(t.Context(), options))(t).Volume.Name
	t.Cleanup(func() {
		rig.Must(docker.VolumeRemove(context.Background(), name, client.VolumeRemoveOptions{Force: true}))(t)
	})
	return name
}

// box is a container that faults can be done to.
type box struct {
	testcontainers.Container
	name   string
	docker *testcontainers.DockerClient
}

// startBox starts a container, and shows its last output if the test fails.
func startBox(t *testing.T, name string, request testcontainers.ContainerRequest) *box {
	b := &box{name: name, docker: dockerClient(t)}
	b.Container = rig.Must(testcontainers.GenericContainer(t.Context(), testcontainers.GenericContainerRequest{ContainerRequest: request}))(t)
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(strings.TrimSpace(b.output()), "\n")
			t.Logf("last output of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
		rig.Must(b.docker.ContainerRemove(context.Background(), b.GetContainerID(), client.ContainerRemoveOptions{Force: true}))(t)
	})
	rig.Check(t, b.start(t.Context()))
	return b
}

// publish binds a container's port to an address that stays the same over restarts.
func publish(request *testcontainers.ContainerRequest, host *container.HostConfig, port, address string) {
	bound := netip.MustParseAddrPort(address)
	_, hostPort, _ := strings.Cut(address, ":")
	host.PortBindings = network.PortMap{network.MustParsePort(port + "/tcp"): {{HostIP: bound.Addr(), HostPort: hostPort}}}
	request.ExposedPorts = []string{port + "/tcp"}
}

func (b *box) start(ctx context.Context) error {
	_, err := b.docker.ContainerStart(ctx, b.GetContainerID(), client.ContainerStartOptions{})
	return err
}

func (b *box) kill(ctx context.Context) error {
	_, err := b.docker.ContainerStop(ctx, b.GetContainerID(), client.ContainerStopOptions{Signal: "SIGKILL", Timeout: new(0)})
	return err
}

func (b *box) pause(ctx context.Context) error {
	_, err := b.docker.ContainerPause(ctx, b.GetContainerID(), client.ContainerPauseOptions{})
	return err
}

func (b *box) unpause(ctx context.Context) error {
	_, err := b.docker.ContainerUnpause(ctx, b.GetContainerID(), client.ContainerUnpauseOptions{})
	return err
}

func (b *box) output() string {
	logs, err := b.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer func() { _ = logs.Close() }()
	text, _ := io.ReadAll(logs) // what came before an error is still worth showing
	return string(text)
}

func (b *box) readFile(ctx context.Context, path string) ([]byte, error) {
	file, err := b.CopyFileFromContainer(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}
