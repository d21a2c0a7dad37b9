// Package store keeps an agent's state in its member, in Secrets of its own namespace.
package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

const (
	identitySecret = "pennant-identity"
	dataKey        = "data"
)

// Store is the agent's namespace.
type Store struct {
	client    *kube.Client
	namespace string

	// mu is held while the identity is read or written.
	mu sync.Mutex
	// identity is what was last loaded or saved.
	identity []byte
}

// New returns the store in a namespace, which the first write creates if need be.
func New(client *kube.Client, namespace string) *Store {
	return &Store{client: client, namespace: namespace}
}

// LoadIdentity returns the agent's identity, or nil if none is stored.
func (s *Store) LoadIdentity(ctx context.Context) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	identity, err := s.readIdentity(ctx)
	if identity != nil {
		s.identity = identity
	}
	return identity, err
}

func (s *Store) readIdentity(ctx context.Context) ([]byte, error) {
	secret, err := s.read(ctx, identitySecret)
	if secret == nil {
		return nil, err
	}
	return secret.Data[dataKey], nil
}

// SaveIdentity stores the agent's identity in place of any other.
func (s *Store) SaveIdentity(ctx context.Context, identity []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.writeIdentity(ctx, identity)
	if err == nil {
		s.identity = identity
	}
	return err
}

// MendIdentity stores the identity that was last loaded or saved, if the member no longer has it.
func (s *Store) MendIdentity(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.identity == nil {
		return nil
	}
	stored, err := s.readIdentity(ctx)
	if err != nil || bytes.Equal(stored, s.identity) {
		return err
	}
	return s.writeIdentity(ctx, s.identity)
}

// Watch calls doubt whenever the member may have lost some of the store's Secrets, until ctx ends.
func (s *Store) Watch(ctx context.Context, doubt func()) {
	s.client.Follow(ctx, kube.Scope{Resource: kube.Secrets, Namespace: s.namespace, MetadataOnly: true}, kube.Handler{
		Item: func(item kube.Item) {
			if item.Gone {
				doubt()
			}
		},
		// A list follows each break in the watch, during which anything may have happened.
		Listed: func(_ map[events.Key]bool, err error) {
			if err == nil {
				doubt()
			}
		},
	})
}

func (s *Store) writeIdentity(ctx context.Context, identity []byte) error {
	secret := s.secret(identitySecret, identity)
	return s.write(ctx, func() error {
		_, err := s.client.Apply(ctx, kube.Secrets, kube.Secrets.Key(s.namespace, secret.Name), secret, kube.Write{Force: true})
		return err
	})
}

func (s *Store) secret(name string, data []byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name},
		Data:       map[string][]byte{dataKey: data},
	}
}

func (s *Store) read(ctx context.Context, name string) (*corev1.Secret, error) {
	obj, err := s.client.Get(ctx, kube.Secrets, kube.Secrets.Key(s.namespace, name))
	if obj == nil {
		return nil, s.explain(err)
	}
	secret := &corev1.Secret{}
	return secret, json.Unmarshal(obj.JSON, secret)
}

// write sends a request, again after making the namespace if that is missing.
func (s *Store) write(ctx context.Context, request func() error) error {
	err := request()
	if apierrors.IsNotFound(err) {
		namespace := corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
		if _, err = s.client.Create(ctx, kube.Namespaces, "", namespace, kube.Write{}); err == nil || apierrors.IsAlreadyExists(err) {
			err = request()
		}
	}
	return s.explain(err)
}

func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reach the agent's Secrets in namespace %s: %s", s.namespace, kube.Discreet(err))
}
