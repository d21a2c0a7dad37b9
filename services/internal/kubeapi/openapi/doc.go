// Package openapi holds the generated OpenAPI definitions of Kubernetes'
// built-in kinds. They feed kubectl explain, patches and server-side apply.
package openapi

//go:generate ./generate.sh
