package placed

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Means reports whether the writer spelled a field out, and did not just send back what a read had shown.
func (w Write) Means(path fields.Path) bool {
	w.Placed = []byte("{}") // The question is about an object that exists.
	root := w.root(&unstructured.Unstructured{})
	source := root.request
	if root.manifest != nil {
		source = root.manifest
	}
	// Only a server gives an object these.
	read := fields.Path{"metadata", "uid"}.In(source) != nil || fields.Path{"status", "conditions"}.In(source) != nil
	return !read && path.In(source) != nil
}
