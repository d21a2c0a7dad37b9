package faults

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

const diskSize = 64 << 20

func TestFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	ctx := t.Context()
	image := pennantImage(t)
	awaitSuccess(t, startBox(t, "agent", testcontainers.ContainerRequest{Image: image, Entrypoint: []string{"/pennant-agent", "--version"}}))

	disk := newVolume(t, client.VolumeCreateOptions{DriverOpts: map[string]string{
		"type": "tmpfs", "device": "tmpfs", "o": fmt.Sprintf("size=%d,uid=65532", diskSize),
	}})
	address := porttest.One(t)
	request := testcontainers.ContainerRequest{Image: image, Cmd: []string{"hub", "--data=/data", "--listen=:7443"}}
	host := container.HostConfig{Binds: []string{disk + ":/data"}}
	publish(&request, &host, "7443", address)
	request.HostConfigModifier = func(config *container.HostConfig) { *config = host }
	hub := startBox(t, "hub", request)
	api := connect(t, hub, address, filepath.Join(t.TempDir(), "kubeconfig"))
	if user := rig.Must(hub.Inspect(ctx))(t).Config.User; user != "65532:65532" {
		t.Errorf("the image runs as %q", user)
	}

	// A Secret is written to both of the hub's streams.
	secrets := api.Client.CoreV1().Secrets(metav1.NamespaceDefault)
	create := func(name string) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"k": strings.Repeat(name, 4096)}}
		_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
		return err
	}
	rig.Check(t, create("before"))
	if err := hub.CopyToContainer(ctx, make([]byte, diskSize), "/data/filler", 0o600); !strings.Contains(fmt.Sprint(err), "no space left") {
		t.Fatalf("filling the disk gave %v", err)
	}
	if err := create("during"); !apierrors.IsServiceUnavailable(err) || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("a write to a full disk gave %v; want 503 with the reason", err)
	}
	rig.Must(secrets.Get(ctx, "before", metav1.GetOptions{}))(t)
	if out, err := pennant(ctx, api, "doctor"); err == nil || !strings.Contains(out, "disk is full") {
		t.Errorf("doctor gave %v:\n%s", err, out)
	}

	rig.Check(t, hub.CopyToContainer(ctx, nil, "/data/filler", 0o600))
	rig.Check(t, create("after"))
	if list := rig.Must(secrets.List(ctx, metav1.ListOptions{}))(t); len(list.Items) != 2 {
		t.Errorf("the hub has %d Secrets; want the two that it acknowledged", len(list.Items))
	}
}
