package reads

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// maxSurveys bounds the searches for a placement's pods that run at once, and surveyTime each one.
	maxSurveys, surveyTime = 4, 15 * time.Second
	// maxOwnerDepth is more than an operator's object, a Deployment and a ReplicaSet need. It ends a cycle of owners.
	maxOwnerDepth  = 6
	warningsPerPod = 3
)

var eventResource = kube.Resource{Version: "v1", Kind: "Event", Plural: "events", Namespaced: true}

// pods answers with a placement's pods.
func (r *Reader) pods(ctx context.Context, served *kube.Served, read *wire.PodsRead) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	list, err := r.listPods(ctx, served, read)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("its API server did not list the pods within %s", surveyTime)
	} else if err != nil {
		return nil, fmt.Errorf("its agent cannot list the pods: %s", err.Error()) // The member's status is not about the user.
	}
	body, err := encode(list, read)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (r *Reader) listPods(ctx context.Context, served *kube.Served, read *wire.PodsRead) (list wire.PodList, err error) {
	if err := r.surveys.Acquire(ctx, 1); err != nil {
		return list, err
	}
	defer r.surveys.Release(1)
	placed := r.member.Objects(read.Placement)
	for _, namespace := range read.Namespaces {
		if namespace == "" || namespace == r.member.Namespace {
			continue
		}
		s := &survey{client: r.member.Client, served: served, placed: placed, namespace: namespace, owners: map[string]ownersByName{}}
		if err := s.run(ctx, slices.Contains(read.EventNamespaces, namespace), &list); err != nil {
			return list, err
		}
	}
	slices.SortStableFunc(list.Pods, func(a, b wire.Pod) int { return a.CompareTrouble(&b) })
	list.Warnings = latest(list.Warnings, len(list.Warnings))
	return list, nil
}

// encode cuts a list until it is within the limits of a read.
func encode(list wire.PodList, read *wire.PodsRead) ([]byte, error) {
	for most := max(read.Limit, 0); ; most = most * 3 / 4 {
		list.Cut(most)
		body, err := json.Marshal(list)
		if err != nil || len(body) <= read.MaxBytes() {
			return body, err
		}
	}
}

// survey finds what a placement owns in one namespace.
type survey struct {
	client    *kube.Client
	served    *kube.Served
	placed    map[events.Key]bool
	namespace string
	// owners holds, by Kind[.group], the owners of the objects of each kind that has been listed.
	owners map[string]ownersByName
	// err is the first failure to list a kind or to decode an item.
	err error
}

type ownersByName map[string]events.Key

// run adds the namespace's pods and warnings to the list.
func (s *survey) run(ctx context.Context, withWarnings bool, list *wire.PodList) error {
	byPod := map[string][]wire.Warning{}
	if withWarnings {
		each(ctx, s, kube.Scope{Resource: eventResource, Fields: "type=" + corev1.EventTypeWarning}, func(event *corev1.Event) {
			about := event.InvolvedObject
			key := s.key(about.APIVersion, about.Kind, about.Name)
			if key.GroupKind() == kube.Pods.Kind {
				byPod[string(about.UID)] = append(byPod[string(about.UID)], warningOf(key, event))
			} else if s.placedOwner(ctx, key) != "" {
				list.Warnings = append(list.Warnings, warningOf(key, event))
			}
		})
	}
	each(ctx, s, kube.Scope{Resource: kube.Pods}, func(pod *corev1.Pod) {
		owner := kube.Pods.Key(s.namespace, pod.Name)
		if !s.placed[owner] {
			owner = s.placedOwner(ctx, s.ownerOf(pod.OwnerReferences))
		}
		if owner != "" {
			described := describe(pod)
			described.Owner, described.Warnings = owner, latest(byPod[described.UID], warningsPerPod)
			list.Pods = append(list.Pods, described)
		}
	})
	return s.err
}

// each visits the objects of a scope in the survey's namespace.
func each[T any](ctx context.Context, s *survey, scope kube.Scope, visit func(*T)) {
	scope.Namespace = s.namespace
	_, err := s.client.List(ctx, scope, func(item kube.Item) {
		object := new(T)
		err := json.Unmarshal(item.JSON, object)
		s.err = cmp.Or(s.err, err)
		if s.err == nil {
			visit(object)
		}
	})
	s.err = cmp.Or(s.err, err)
}

func (s *survey) key(apiVersion, kind, name string) events.Key {
	return events.NewKey(schema.FromAPIVersionAndKind(apiVersion, kind).Group, kind, s.namespace, name)
}

// ownerOf returns the controller among an object's owners, or else the first, or else "".
func (s *survey) ownerOf(owners []metav1.OwnerReference) events.Key {
	if len(owners) == 0 {
		return ""
	}
	owner := cmp.Or(metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: owners}), &owners[0])
	return s.key(owner.APIVersion, owner.Kind, owner.Name)
}

// placedOwner returns the placed object that an object is or belongs to, or "".
func (s *survey) placedOwner(ctx context.Context, key events.Key) events.Key {
	for depth := 0; key != "" && depth < maxOwnerDepth; depth++ {
		// A reference to an owner does not say whether that is in a namespace.
		for _, candidate := range []events.Key{key, events.NewKey(key.Group(), key.Kind(), "", key.Name())} {
			if s.placed[candidate] {
				return candidate
			}
		}
		key = s.ownersOfKind(ctx, key.GroupKind())[key.Name()]
	}
	return ""
}

// ownersOfKind lists a kind once, which takes fewer requests than reading each owner.
func (s *survey) ownersOfKind(ctx context.Context, groupKind string) ownersByName {
	if owners, listed := s.owners[groupKind]; listed {
		return owners
	}
	owners := ownersByName{}
	s.owners[groupKind] = owners
	resource, served := s.served.Find(groupKind, "")
	if !served || !resource.Namespaced {
		return owners
	}
	_, err := s.client.List(ctx, kube.Scope{Resource: resource, Namespace: s.namespace, MetadataOnly: true}, func(item kube.Item) {
		owners[item.Name] = s.ownerOf(item.OwnerReferences)
	})
	// An agent with narrowed rights may not list the kinds of other people's workloads.
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
		s.err = cmp.Or(s.err, err)
	}
	return owners
}

// latest returns the newest few warnings, newest first.
func latest(warnings []wire.Warning, most int) []wire.Warning {
	slices.SortStableFunc(warnings, func(a, b wire.Warning) int { return b.Last.Compare(a.Last) })
	return warnings[:min(len(warnings), most)]
}
