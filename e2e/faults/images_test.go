package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/testcontainers/testcontainers-go"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// natsDockerfile stands in for the official image, so that nothing is pulled
// and the server is the release that go.mod names.
const natsDockerfile = `FROM scratch
COPY nats-server /
ENTRYPOINT ["/nats-server"]
`

func pennantImage(t *testing.T) string {
	root := rig.Must(rig.Root())(t)
	dockerfile := rig.Must(os.ReadFile(filepath.Join(root, "deploy", "Dockerfile")))(t)
	return buildImage(t, "pennant", dockerfile, "./services/cmd/...")
}

func natsImage(t *testing.T) string {
	return buildImage(t, "nats", []byte(natsDockerfile), "github.com/nats-io/nats-server/v2")
}

func buildImage(t *testing.T, name string, dockerfile []byte, programs string) string {
	// The folder stays, so that programs which are up to date are not linked again.
	dir := filepath.Join(rig.Must(rig.Root())(t), "bin", "images", name)
	rig.Check(t, os.MkdirAll(filepath.Join(dir, "empty"), 0o755))
	rig.Check(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), dockerfile, 0o644))
	buildStatic(t, dir, programs)
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		t.Fatalf("these tests need Docker; .ci/with-docker starts an engine for one command: %v", err)
	}
	image := rig.Must(provider.BuildImage(t.Context(), &testcontainers.ContainerRequest{
		FromDockerfile: testcontainers.FromDockerfile{Context: dir},
	}))(t)
	t.Cleanup(func() {
		removeImage(t, image)
		rig.Check(t, provider.Close())
	})
	return image
}

// buildStatic builds programs for a container. Linking with the C library where
// that can be done saves compiling everything again without cgo.
func buildStatic(t *testing.T, dir, programs string) {
	build := func(ldflags string, env ...string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "-ldflags", "-s -w "+ldflags, programs)
		cmd.Dir, cmd.Env = rig.Must(rig.Root())(t), append(os.Environ(), env...)
		return cmd.CombinedOutput()
	}
	if runtime.GOOS == "linux" {
		if _, err := build("-linkmode external -extldflags -static"); err == nil {
			return
		}
	}
	if out, err := build("", "GOOS=linux", "CGO_ENABLED=0"); err != nil {
		t.Fatalf("build %s: %v\n%s", programs, err, out)
	}
}
