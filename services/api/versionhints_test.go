package api_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFieldOfAnotherVersionNamesThatVersion(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	p := h.publisher(t, "admin")
	const placements = "(it needs apiVersion placement.kubernetes-fleet.io/v1beta1)"
	withStrategy := func(strategy string) string {
		return `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: a},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: a}], strategy: {` + strategy + `}}}`
	}
	for manifest, hint := range map[string]string{
		withStrategy("reportBackStrategy: {type: Mirror}"):           placements,
		withStrategy("deleteStrategy: {propagationPolicy: Abandon}"): placements,
		withStrategy("misspelt: true"):                               "",
		`{apiVersion: placement.kubernetes-fleet.io/v1alpha1, kind: ClusterStagedUpdateStrategy, metadata: {name: a}, spec: {stages: [{name: a, labelSelector: {}, maxConcurrency: 2}]}}`: placements,
		`{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: a}, spec: {identity: {kind: User, name: a}, deleteOptions: {}}}`:                              "(it needs apiVersion cluster.kubernetes-fleet.io/v1beta1)",
	} {
		object := parse(t, manifest)
		_, applied := h.apply(t, manifest)
		_, strict := h.client(object).Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		_, err := h.client(object).Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		check(t, err)
		published := p.publish(t, manifest).Errors
		for _, said := range []string{fmt.Sprint(applied), fmt.Sprint(strict), fmt.Sprint(published), h.warnings.texts[len(h.warnings.texts)-1]} {
			if !strings.Contains(said, "field") || !strings.Contains(said, hint) || hint == "" && strings.Contains(said, "needs apiVersion") {
				t.Errorf("%s\ngives %s", manifest, said)
			}
		}
	}
}

func TestAKindOfAnotherVersionNamesThatVersion(t *testing.T) {
	t.Parallel()
	p := startHub(t).publisher(t, "admin")
	for manifest, want := range map[string]string{
		`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceEnvelope, metadata: {name: a}}`: "it serves the kind at v1beta1",
		`{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}`:                             "it serves the kind at v1",
	} {
		if errs := p.publish(t, manifest).Errors; len(errs) != 1 || !strings.HasSuffix(errs[0].Message, want) {
			t.Errorf("%s gives %+v", manifest, errs)
		}
	}
}
