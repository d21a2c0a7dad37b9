package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

// A stencil is what some rules do to an object, with a hole for each value that has
// variables. Patching JSON is slow, so it is done once, and each cluster only fills the holes.
type stencil struct {
	splices events.Splices
	holes   []string
	depth   int
	sealed  bool
}

// maxRemembered is the weight of the largest stencil that outlives its Renderer.
const maxRemembered = 4 << 10

// stencils holds stencils by the sum of all that went into them. A large fleet is
// rendered in several decisions, which would each make them again.
var stencils = lru.New(20_000)

// stencil returns nil if the rules cannot be applied with holes, as when one patches inside
// the value of another, or if they fail.
func (o *object) stencil(c *state.Cluster, rules []*rule) *stencil {
	inputs := o.base.Digest + o.base.Whole.Digest
	for _, r := range rules {
		inputs += r.sum
	}
	t, known := o.stencils[inputs]
	if known {
		return t
	}
	sum := events.Sum([]byte(inputs))
	if remembered, known := stencils.Get(sum); known {
		t = remembered.(*stencil)
	} else {
		t = o.cut(c, sum)
		if t != nil && (splice.Manifest{Whole: o.base.Whole, Splices: t.splices}).Weight() <= maxRemembered {
			stencils.Add(sum, t)
		}
	}
	state.Put(&o.stencils, inputs, t)
	return t
}

// cut makes a stencil. Each hole is named by the sum of the object and the rules, so
// neither of those can contain a text that would be taken for a hole.
func (o *object) cut(c *state.Cluster, sum events.Digest) *stencil {
	t := new(stencil)
	manifest, err := o.patchWith(c, func(value variables.Template) ([]byte, error) {
		if !value.Varies() {
			return value.Expand(c.Variables())
		}
		t.holes = append(t.holes, fmt.Sprintf(`"%s-%d"`, sum, len(t.holes)))
		return []byte(t.holes[len(t.holes)-1]), nil
	})
	if err != nil || manifest.Key != o.base.Whole.Key || manifest.Version != o.base.Whole.Version {
		return nil
	}
	// A tenant's mark, for one, takes the place of a hole that stands for all annotations.
	if slices.ContainsFunc(t.holes, func(hole string) bool { return !bytes.Contains(manifest.Body, []byte(hole)) }) {
		return nil
	}
	t.splices, t.depth, t.sealed = splice.Diff(o.base.Whole.Body, manifest.Body), jsonsize.Depth(manifest.Body), splice.Sealed(manifest.Body)
	return t
}

// fill returns the object on a cluster. It reports false if a value is at fault or a limit
// may be passed, so that patching in the ordinary way gives the message.
func (t *stencil) fill(base *events.Manifest, rules []*rule, c *state.Cluster) (splice.Manifest, bool) {
	if t == nil {
		return splice.Manifest{}, false
	}
	splices, holes, sealed := slices.Clone(t.splices), t.holes, t.sealed
	for _, r := range rules {
		f := r.fillingOn(c)
		if f.failed || t.depth+f.depth > jsonsize.MaxObjectDepth {
			return splice.Manifest{}, false
		}
		for _, value := range f.values {
			for i := range splices {
				splices[i].Text = strings.Replace(splices[i].Text, holes[0], value, 1)
			}
			holes = holes[1:]
		}
		sealed = sealed || f.sealed
	}
	if splices.Size(base.Body) > MaxObjectBytes {
		return splice.Manifest{}, false
	}
	manifest := splice.Made(base, splices)
	if sealed || !manifest.Saves() {
		manifest = splice.Of(manifest.Manifest())
	}
	return manifest, true
}

// filling holds those values of a rule that have variables, on one cluster, as a manifest has them.
type filling struct {
	cluster        *state.Cluster
	values         []string
	depth          int
	sealed, failed bool
}

func (r *rule) fillingOn(c *state.Cluster) *filling {
	f := &r.last
	if f.cluster == c {
		return f
	}
	*f = filling{cluster: c}
	for _, value := range r.values {
		if !value.Varies() {
			continue
		}
		var decoded any
		text, err := value.Expand(c.Variables())
		if err == nil {
			err = utiljson.Unmarshal(text, &decoded)
		}
		if err == nil {
			text, err = json.Marshal(decoded)
		}
		f.values, f.depth = append(f.values, string(text)), max(f.depth, jsonsize.Depth(text))
		f.sealed, f.failed = f.sealed || splice.Sealed(text), f.failed || err != nil
	}
	return f
}
