package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
)

// watchTerm is how long the server is asked to keep a watch open.
const watchTerm = 30 * time.Minute

// Scope is a set of objects to list or watch.
type Scope struct {
	Resource
	// Namespace is empty for all namespaces.
	Namespace string
	// Labels is a label selector, and Fields a field selector.
	Labels, Fields string
	// MetadataOnly leaves out all but each object's metadata.
	MetadataOnly bool
}

// Meta is the part of an object's metadata that is decoded for every item.
type Meta struct {
	Name              string                  `json:"name"`
	Namespace         string                  `json:"namespace"`
	UID               types.UID               `json:"uid"`
	ResourceVersion   string                  `json:"resourceVersion"`
	Generation        int64                   `json:"generation"`
	DeletionTimestamp string                  `json:"deletionTimestamp"`
	OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
}

// Item is an object from a list or a watch.
type Item struct {
	Meta
	Key  events.Key
	JSON []byte
	// Gone is set if the object was deleted or left the scope. JSON is then its last state.
	Gone bool
	// Listed is set if the item comes from a list and not from a watch.
	Listed bool
}

// Handler receives what Follow sees, one call at a time.
type Handler struct {
	// Item is called for each object of a list, and then for each change.
	Item func(Item)
	// Listed ends each attempt to list. An object that is not among keys is gone.
	Listed func(keys map[events.Key]bool, err error)
}

// Newer reports whether resource version a is later than b, or may be.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return a != b
	}
	return order > 0
}

// List calls each for every object in the scope and returns the list's
// resource version. It holds one small page at a time.
func (c *Client) List(ctx context.Context, s Scope, each func(Item)) (string, error) {
	for next := ""; ; {
		request := c.request(s, "PartialObjectMetadataList").Param("limit", "200")
		if next != "" {
			request = request.Param("continue", next)
		}
		data, err := do(ctx, request)
		if err != nil {
			return "", fmt.Errorf("list %s: %w", s.Plural, err)
		}
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(data, &page); err != nil {
			return "", fmt.Errorf("list %s: %w", s.Plural, err)
		}
		for _, raw := range page.Items {
			item, err := s.item(raw)
			if err != nil {
				return "", err
			}
			item.Listed = true
			each(item)
		}
		next = page.Metadata.Continue
		if next == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

// Follow lists and then watches a scope until ctx ends. Unlike an informer it
// keeps no objects and never holds a whole list, so a large member costs little.
func (c *Client) Follow(ctx context.Context, s Scope, h Handler) {
	const shortest, longest = 100 * time.Millisecond, 5 * time.Second
	version, pause := "", shortest
	for ctx.Err() == nil {
		if version == "" {
			keys := map[events.Key]bool{}
			var err error
			version, err = c.List(ctx, s, func(item Item) { keys[item.Key] = true; h.Item(item) })
			h.Listed(keys, err)
		}
		began := time.Now()
		if version != "" {
			// Only a watch that ran its whole term resumes. After any other end the member may
			// have been restored from a backup. Its versions have then gone back, and it would
			// take a watch from a later version and report nothing.
			if err := c.watch(ctx, s, &version, h.Item); err != nil || time.Since(began) < watchTerm {
				version = ""
			}
		}
		if time.Since(began) > longest {
			pause = shortest
		} else if Sleep(ctx, pause) {
			pause = min(2*pause, longest)
		}
	}
}

// watch follows changes after *version, which it keeps up to date.
func (c *Client) watch(ctx context.Context, s Scope, version *string, each func(Item)) error {
	stream, err := c.request(s, "PartialObjectMetadata").Param("watch", "true").Param("timeoutSeconds", strconv.Itoa(int(watchTerm.Seconds()))).
		Param("allowWatchBookmarks", "true").Param("resourceVersion", *version).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }() // Nothing was written to it.
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if event.Type == watch.Error {
			return errors.New("the server ended the watch")
		}
		item, err := s.item(event.Object)
		if err != nil {
			return err
		}
		*version = item.ResourceVersion
		if event.Type != watch.Bookmark {
			item.Gone = event.Type == watch.Deleted
			each(item)
		}
	}
}

func (c *Client) request(s Scope, metadataKind string) *rest.Request {
	request := s.in(c.rest.Get(), s.Namespace)
	if s.Labels != "" {
		request = request.Param("labelSelector", s.Labels)
	}
	if s.Fields != "" {
		request = request.Param("fieldSelector", s.Fields)
	}
	if s.MetadataOnly {
		request = request.SetHeader("Accept", "application/json;as="+metadataKind+";g=meta.k8s.io;v=v1,application/json")
	}
	return request
}

func (s Scope) item(data []byte) (Item, error) {
	var obj struct {
		Metadata Meta `json:"metadata"`
	}
	if err := json.Unmarshal(data, &obj); err != nil {
		return Item{}, fmt.Errorf("decode one of %s: %w", s.Plural, err)
	}
	return Item{Meta: obj.Metadata, Key: s.Key(obj.Metadata.Namespace, obj.Metadata.Name), JSON: data}, nil
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
