package match_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

func TestAgreesWithKubernetes(t *testing.T) {
	key, value := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "x", "y"})
	expression := rapid.Custom(func(t *rapid.T) metav1.LabelSelectorRequirement {
		r := metav1.LabelSelectorRequirement{
			Key:      key.Draw(t, "key"),
			Operator: rapid.SampledFrom([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator"),
		}
		if r.Operator == "In" || r.Operator == "NotIn" {
			r.Values = rapid.SliceOfN(value, 1, 2).Draw(t, "values")
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		selector := &metav1.LabelSelector{
			MatchLabels:      rapid.MapOfN(key, value, 0, 1).Draw(t, "matchLabels"),
			MatchExpressions: rapid.SliceOfN(expression, 0, 2).Draw(t, "matchExpressions"),
		}
		theirs, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			t.Fatal(err)
		}
		set := rapid.MapOfN(key, value, 0, 3).Draw(t, "labels")
		if got, want := match.NewLabels(selector).Matches(set), theirs.Matches(labels.Set(set)); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
