package validate

import (
	"encoding/json"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
	"github.com/pennant-fleet/pennant/services/source/address"
)

// minInterval keeps a bundle from making the hub poll a server without pause.
const minInterval = time.Second

func init() { register(bundle, pennant.Group, pennant.KindClusterBundle, pennant.KindBundle) }

func bundle(r *report, _, b *pennant.Bundle) {
	spec := &b.Spec
	if spec.Source == nil && len(spec.Manifests) == 0 {
		r.fail(field.Required(specPath.Child("source"), "a bundle needs a source or manifests"))
	}
	r.forbidIf(spec.Source != nil && len(spec.Manifests) > 0, specPath.Child("manifests"), "a bundle has a source or manifests, not both")
	r.forbidIf(spec.Source == nil && spec.Helm != nil, specPath.Child("helm"), "only a chart from a source takes values")
	inside := func(path *field.Path, namespace string) {
		r.forbidIf(b.Namespace != "" && namespace != "" && namespace != b.Namespace, path, "a Bundle stays in its own namespace")
	}
	inside(specPath.Child("namespace"), spec.Namespace)
	if source := spec.Source; source != nil {
		bundleSource(r, specPath.Child("source"), source)
		if source.SecretRef != nil {
			inside(specPath.Child("source", "secretRef", "namespace"), source.SecretRef.Namespace)
		}
	}
	for i, values := range spec.Helm.All() {
		path := specPath.Child("helm")
		if i > 0 {
			path = path.Child("clusterValues").Index(i - 1)
			r.labelSelector(path.Child("clusterSelector"), &spec.Helm.ClusterValues[i-1].ClusterSelector)
		}
		for n, from := range values.ValuesFrom {
			inside(path.Child("valuesFrom").Index(n).Child("secretRef", "namespace"), from.SecretRef.Namespace)
		}
		helmValues(r, path, values)
	}
}

func bundleSource(r *report, at *field.Path, source *pennant.BundleSource) {
	url := func(kind, text string, schemes ...string) { r.address(at.Child(kind, "url"), text, schemes...) }
	folder := func(kind, text string) {
		if clean := path.Join(".", text); clean == ".." || strings.HasPrefix(clean, "../") {
			r.fail(field.Invalid(at.Child(kind, "path"), text, "must not lead out of the source"))
		}
	}
	switch {
	case source.Git != nil:
		url("git", source.Git.URL, "https", "http", "ssh")
		folder("git", source.Git.Path)
	case source.OCI != nil:
		url("oci", source.OCI.URL, "oci")
		folder("oci", source.OCI.Path)
	case source.Helm != nil:
		url("helm", source.Helm.URL, "https", "http", "oci")
	}
	if source.Interval != nil && source.Interval.Duration < minInterval {
		r.fail(field.Invalid(at.Child("interval"), source.Interval.Duration.String(), "must be at least "+minInterval.String()))
	}
}

func helmValues(r *report, at *field.Path, values *pennant.HelmValues) {
	for i, file := range values.ValuesFiles {
		if file == "" || path.IsAbs(file) || strings.Contains(file, "://") || strings.ContainsAny(file, `*?[\`) {
			r.fail(field.Invalid(at.Child("valuesFiles").Index(i), file, "must be the path of one file from the chart's folder"))
		}
		text, _ := json.Marshal(file) // a string always encodes
		r.variables(at.Child("valuesFiles").Index(i), text)
	}
	if values.Values != nil {
		r.variables(at.Child("values"), values.Values.Raw)
	}
}

// address checks the URL of a source. It can hold a password, so the error does not repeat it.
func (r *report) address(path *field.Path, text string, schemes ...string) {
	if err := address.Check(text, schemes...); err != nil {
		r.fail(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
}

// variables refuses a variable that no cluster could give a value.
func (r *report) variables(path *field.Path, text []byte) {
	if err := variables.Check(text); err != nil {
		r.fail(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
}
