// Package schemas holds Pennant's contracts. Its subpackages define the API
// kinds as Go types, and this package turns those into CustomResourceDefinitions.
//
// After changing a type, run "go generate ./schemas".
package schemas

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.22.0 crd paths=./... output:crd:dir=crds

import (
	"embed"
	"fmt"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed crds/*.yaml
var generated embed.FS

// CRDs returns the definition of each of Pennant's kinds, sorted by group and
// resource. The first version of each is the stored one, which has every
// field. The caller may change the result.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	crds, err := parse(generated)
	if err != nil {
		panic(err) // The files are part of the binary, so only a broken build can fail.
	}
	for _, crd := range crds {
		stored := crd.Spec.Versions[0]
		for _, version := range OtherVersions(crd.Spec.Names.Kind) {
			crd.Spec.Versions = append(crd.Spec.Versions, version.derive(stored))
		}
	}
	return crds
}

func parse(files fs.FS) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	names, err := fs.Glob(files, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(text, &crds[i]); err != nil {
			return nil, fmt.Errorf("parse %s: %w", name, err)
		}
		crds[i].Annotations = nil // only the generator's version
	}
	return crds, nil
}
