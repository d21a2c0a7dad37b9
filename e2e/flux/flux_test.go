package flux

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// app leaves out every default, and has a placement among its objects.
const app = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: shop},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}], strategy: {rollingUpdate: {maxUnavailable: 100%%}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:%[1]d"}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%[1]d, namespace: shop}}
`

const kustomization = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: default}
spec:
  sourceRef: {kind: GitRepository, name: shop}
  kubeConfig: {secretRef: {name: hub}}
  wait: true
  prune: true
  interval: 1h
  retryInterval: 1s
  # Flux polls every 5 s, and names what it waited for only if the time ends between two polls.
  timeout: 33s
`

// sourceCRD stands in for one of the source-controller's.
func sourceCRD(kind, plural string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.source.toolkit.fluxcd.io},
 spec: {group: source.toolkit.fluxcd.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s},
 versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, plural)
}

// publish serves a version of the app as the source-controller would, and tells Flux of it.
func publish(t *testing.T, management *rig.Cluster, version int) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files, manifests := tar.NewWriter(zipped), fmt.Appendf(nil, app, version)
	rig.Check(t, files.WriteHeader(&tar.Header{Name: "app.yaml", Mode: 0o644, Size: int64(len(manifests))}))
	rig.Must(files.Write(manifests))(t)
	rig.Check(t, errors.Join(files.Close(), zipped.Close()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) }))
	t.Cleanup(server.Close)
	rig.Must(management.Apply(t.Context(), fmt.Sprintf(`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: shop, namespace: default},
 status: {artifact: {url: "%s/app.tar.gz", path: app.tar.gz, revision: v%d, digest: "sha256:%x", lastUpdateTime: %q}}}`,
		server.URL, version, sha256.Sum256(archive.Bytes()), time.Now().UTC().Format(time.RFC3339))))(t)
}

// prints waits until kubectl's output has a text, or is empty for "".
func prints(t *testing.T, api rig.API, line, want string) {
	t.Helper()
	rig.Eventually(t, func() error {
		got, err := api.Kubectl(t.Context(), strings.Fields(line)...)
		if err == nil && (!strings.Contains(got, want) || want == "" && got != "") {
			err = fmt.Errorf("kubectl %s printed %q, want %q", line, got, want)
		}
		return err
	})
}

// runs does the work of a member's controllers, once it has a version of the app.
func runs(t *testing.T, member *rig.Cluster, version int, address string) {
	t.Helper()
	prints(t, member.API, "-n shop get deployment web -o jsonpath={..image}", fmt.Sprint("web:", version))
	prints(t, member.API, fmt.Sprintf(`-n shop patch deployment web --subresource status --type merge -p `+
		`{"status":{"observedGeneration":%d,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`, version), "patched")
	prints(t, member.API, `-n shop patch service web --subresource status --type merge -p {"status":{"loadBalancer":{"ingress":[{"ip":"`+address+`"}]}}}`, "patched")
}

func startFlux(t *testing.T, r *rig.Rig, hub *rig.Hub) *rig.Cluster {
	ctx := t.Context()
	management := rig.Must(r.Cluster(ctx, "management", rig.ClusterOptions{}))(t)
	t.Setenv("GOWORK", "off")
	module := rig.Must(rig.Run(ctx, "", "go", "list", "-C", "controller", "-m", "-f", "{{.Dir}}", "github.com/fluxcd/kustomize-controller"))(t)
	crd := rig.Must(os.ReadFile(filepath.Join(strings.TrimSpace(module), "config/crd/bases/kustomize.toolkit.fluxcd.io_kustomizations.yaml")))(t)
	rig.Must(management.Apply(ctx, strings.Join([]string{string(crd),
		sourceCRD("GitRepository", "gitrepositories"), sourceCRD("OCIRepository", "ocirepositories"), sourceCRD("Bucket", "buckets"),
		sourceCRD("ExternalArtifact", "externalartifacts"),
	}, "\n---\n")))(t)
	rig.Must(management.Kubectl(ctx, "wait", "--for=condition=Established", "crd", "--all"))(t)
	rig.Must(management.Kubectl(ctx, "create", "secret", "generic", "hub", "--from-file", "value="+hub.Kubeconfig))(t)
	t.Setenv("KUBECONFIG", management.Kubeconfig)
	rig.Must(r.Start("kustomize-controller", rig.Must(rig.Tool("kustomize-controller"))(t), "--metrics-addr", "0", "--health-addr", "0"))(t)
	return management
}

func TestFluxInstallsUpgradesAndRemoves(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	hub := rig.Must(r.Hub(ctx))(t)
	var members []*rig.Cluster
	for _, name := range []string{"east", "west"} {
		member := rig.Must(r.Cluster(ctx, name, rig.ClusterOptions{Controllers: "namespace,garbagecollector"}))(t)
		rig.Must(hub.Join(ctx, member))(t)
		members = append(members, member)
	}
	east, west, management := members[0], members[1], startFlux(t, r, hub)
	const (
		applied = "get kustomization shop -o jsonpath={.status.lastAppliedRevision}"
		ready   = `get kustomization shop -o jsonpath={.status.conditions[?(@.type=="Ready")].status}`
		events  = "get events --field-selector reason=HealthCheckFailed -o jsonpath={..message}"
	)

	publish(t, management, 1)
	rig.Must(management.Apply(ctx, kustomization))(t)
	runs(t, east, 1, "192.0.2.1")
	prints(t, management.API, events, "Service/shop/web status: 'InProgress'")
	prints(t, management.API, events, "Deployment/shop/web status: 'InProgress'")
	prints(t, management.API, applied, "")
	runs(t, west, 1, "192.0.2.2")
	prints(t, management.API, applied, "v1")
	prints(t, management.API, ready, "True")
	prints(t, hub.API, "-n shop get service web", "192.0.2.1,192.0.2.2")

	// Flux finds no drift in what the hub adds to a read, so reconciling again writes nothing.
	written := func() int { return strings.Count(rig.Must(hub.Pennant(ctx, "log"))(t), " applied") }
	before := written()
	prints(t, management.API, "annotate kustomization shop reconcile.fluxcd.io/requestedAt=again", "annotated")
	prints(t, management.API, "get kustomization shop -o jsonpath={.status.lastHandledReconcileAt}", "again")
	if after := written(); after != before {
		t.Errorf("reconciling again made %d writes", after-before)
	}

	prints(t, management.API, "delete events --all", "deleted")
	publish(t, management, 2)
	runs(t, east, 2, "192.0.2.1")
	prints(t, management.API, events, "Deployment/shop/web status: 'InProgress'")
	prints(t, management.API, applied, "v1")
	runs(t, west, 2, "192.0.2.2")
	prints(t, management.API, applied, "v2")
	for _, member := range members {
		prints(t, member.API, "-n shop get configmap settings-2 -o name", "settings-2")
		prints(t, member.API, "-n shop get configmap settings-1 --ignore-not-found", "")
	}

	prints(t, management.API, "delete kustomization shop", "deleted")
	prints(t, hub.API, "get namespace/shop crp/shop --ignore-not-found", "")
	for _, member := range members {
		prints(t, member.API, "-n shop get deployments,services -o name", "")
	}
}
