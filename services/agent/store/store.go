// Package store keeps an agent's state in its member, in Secrets of its own namespace.
package store

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
}

// New returns the store in a namespace, which the first write creates if need be.
func New(client *kube.Client, namespace string) *Store {
	return &Store{client: client, namespace: namespace}
}

// LoadIdentity returns the agent's identity, or nil if none is stored.
func (s *Store) LoadIdentity(ctx context.Context) ([]byte, error) {
	secret, err := s.read(ctx, identitySecret)
	if secret == nil {
		return nil, err
	}
	return secret.Data[dataKey], nil
}

// SaveIdentity stores the agent's identity in place of any other.
func (s *Store) SaveIdentity(ctx context.Context, identity []byte) error {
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
