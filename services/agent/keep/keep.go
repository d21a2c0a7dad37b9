// Package keep says which objects the agent must neither delete nor replace:
// those that are marked to stay, those that hold data, and those whose deletion
// would take data with them. Every path that deletes a placed object asks it.
package keep

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

const claimKind = "PersistentVolumeClaim"

// dataKinds are the kinds whose objects hold data themselves.
var dataKinds = []string{
	claimKind, "PersistentVolume",
	"VolumeSnapshot.snapshot.storage.k8s.io", "VolumeSnapshotContent.snapshot.storage.k8s.io",
	"VolumeGroupSnapshot.groupsnapshot.storage.k8s.io", "VolumeGroupSnapshotContent.groupsnapshot.storage.k8s.io",
}

// IsData reports whether an object holds data itself, and has not been opted out.
func IsData(key events.Key, obj metav1.Object) bool {
	return slices.Contains(dataKinds, key.GroupKind()) && !OptedOut(obj) && !ephemeral(key, obj)
}

// ephemeral reports whether a claim is the scratch space of one pod, which every
// restart of a workload discards. Kubernetes names such a claim after its pod.
func ephemeral(key events.Key, obj metav1.Object) bool {
	owner := metav1.GetControllerOf(obj)
	return key.GroupKind() == claimKind && owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" &&
		strings.HasPrefix(key.Name(), owner.Name+"-")
}

// Evident returns why an object must stay, as far as the object itself shows
// that, or "". The text completes "it stays, as".
func Evident(key events.Key, obj metav1.Object) string {
	marked := mark(obj)
	switch data := IsData(key, obj); {
	case data && marked != "":
		return "it holds data and is marked " + marked
	case data:
		return "it holds data"
	case marked != "":
		return "it is marked " + marked
	}
	return ""
}

// surveyLasts is how long a finished survey may serve further objects.
const surveyLasts = 2 * time.Second

// Guard finds out what a deletion would destroy. It is safe for concurrent use.
type Guard struct {
	client  *kube.Client
	catalog *kube.Catalog

	mu sync.Mutex
	// surveys holds the latest survey of each namespace. That of "" covers the whole cluster.
	surveys map[string]*sharedSurvey
}

type sharedSurvey struct {
	// The guard's lock protects ended, which is zero while the survey runs.
	began, ended time.Time
	holders      func() (holders, error)
}

// NewGuard returns a guard for one member.
func NewGuard(client *kube.Client, catalog *kube.Catalog) *Guard {
	return &Guard{client: client, catalog: catalog, surveys: map[string]*sharedSurvey{}}
}

// Why returns why an object must stay, or "" if it may be deleted. The text
// completes "it stays, as". What it says of other objects was read after since,
// so the objects that one revision drops share a few requests.
func (g *Guard) Why(ctx context.Context, key events.Key, live *kube.Object, since time.Time) (string, error) {
	if why := Evident(key, live); why != "" {
		return why, nil
	}
	found, err := g.survey(ctx, key.Namespace(), since).holders()
	if held, ok := found[live.GetUID()]; ok && (held.marked || !OptedOut(live)) {
		return "deleting it would delete " + string(held.key), nil
	}
	return "", err
}

func (g *Guard) survey(ctx context.Context, namespace string, since time.Time) *sharedSurvey {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.surveys, func(_ string, s *sharedSurvey) bool { return !s.ended.IsZero() && time.Since(s.ended) > surveyLasts })
	if s := g.surveys[namespace]; s != nil && s.began.After(since) {
		return s
	}
	s := &sharedSurvey{began: time.Now()}
	s.holders = sync.OnceValues(func() (holders, error) {
		found, err := findHolders(ctx, g.client, g.catalog, namespace)
		g.mu.Lock()
		defer g.mu.Unlock()
		s.ended = time.Now()
		return found, err
	})
	g.surveys[namespace] = s
	return s
}
