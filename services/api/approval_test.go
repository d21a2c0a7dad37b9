package api_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyTheApprovedConditionIsWritten(t *testing.T) {
	ctx, h := t.Context(), startHub(t)
	request := must(h.apply(t, `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterApprovalRequest, metadata: {name: a},
 spec: {parentStageRollout: run, targetStage: prod}}`))(t)
	const rest = `"status":"True","reason":"Fine","message":"","observedGeneration":1,"lastTransitionTime":"2026-01-01T00:00:00Z"}`
	before := h.seq()
	must(h.client(request).Patch(ctx, "a", types.MergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"Approved",`+rest+`,{"type":"ApprovalAccepted",`+rest+`]}}`), metav1.PatchOptions{}, "status"))(t)
	if logged := h.logged(t, before); len(logged) != 1 || logged[0].Author != "admin" {
		t.Errorf("logged %v", logged)
	}
	labelled := must(h.client(request).Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{}))(t)
	if status := fmt.Sprint(labelled.Object["status"]); !strings.Contains(status, "type:Approved") || strings.Contains(status, "ApprovalAccepted") {
		t.Errorf("the status is %s", status)
	}
}
