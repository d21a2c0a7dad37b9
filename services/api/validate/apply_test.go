package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/api/validate"
)

func TestApplyRules(t *testing.T) {
	for strategy, want := range map[string]string{
		`ignoreRules: [{kind: A, paths: [/spec/list/*/x, /metadata/labels/a~1b]}]`:       "[] []",
		`ignoreRules: [{kind: A, paths: [spec.replicas]}]`:                               "ignoreRules[0].paths[0]",
		`ignoreRules: [{kind: A, paths: [/metadata/name]}]`:                              "only labels and annotations",
		`ignoreRules: [{kind: A, paths: [/*]}]`:                                          "must name a field",
		`ignoreRules: [{kind: A, paths: [/a~b]}]`:                                        "must write ~ as ~0",
		`healthRules: [{kind: A, available: "object.status.phase == 'Up'"}]`:             "[] []",
		`healthRules: [{kind: A, available: "self.up"}]`:                                 "undeclared reference to 'self'",
		`healthRules: [{kind: A, available: "true", failed: "1 + 1"}]`:                   "failed: Invalid value",
		`healthRules: [{kind: A, available: "true"}, {kind: A, available: "false"}]`:     "Duplicate",
		`type: ReportDiff, healthRules: [{kind: A, available: "object.status.ok == 1"}]`: "not judged",
	} {
		got := fmt.Sprint(validate.Object(nil, parseObject(t, crp("strategy: {applyStrategy: {"+strategy+"}}"))))
		if !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", strategy, got, want)
		}
	}
}
