#!/bin/sh
# Regenerates zz_generated.go from the k8s.io modules that go.mod names.
set -eu
version=$(go list -m -f '{{.Version}}' k8s.io/kube-openapi)
# batch/v1 refers to scheduling/v1alpha3, so that one alpha package is needed too.
packages=$(go list -f '{{join .Imports "\n"}}' k8s.io/client-go/kubernetes/scheme | grep -E '^k8s.io/api/.*/v[0-9]+$')
# shellcheck disable=SC2086
go run "k8s.io/kube-openapi/cmd/openapi-gen@$version" \
	--output-dir . --output-file zz_generated.go --report-filename /dev/null \
	--output-pkg github.com/pennant-fleet/pennant/services/api/kubeapi/openapi \
	$packages k8s.io/api/scheduling/v1alpha3 \
	k8s.io/apimachinery/pkg/apis/meta/v1 k8s.io/apimachinery/pkg/runtime k8s.io/apimachinery/pkg/version \
	k8s.io/apimachinery/pkg/api/resource k8s.io/apimachinery/pkg/util/intstr
