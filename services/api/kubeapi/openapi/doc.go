// Package openapi holds the generated OpenAPI definitions of Kubernetes'
// built-in kinds. They feed kubectl explain, patches and server-side apply. Their
// descriptions are the Kubernetes Authors', under the Apache License 2.0.
package openapi

//go:generate ./generate.sh
