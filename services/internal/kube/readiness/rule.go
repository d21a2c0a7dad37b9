package readiness

import (
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

// costLimit stops an expression after roughly a tenth of a second.
const costLimit = 1_000_000

var (
	environment = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(cel.Variable("object", cel.MapType(cel.StringType, cel.DynType)), cel.OptionalTypes())
	})
	programs = lru.New(256)
)

// Check returns an error if an expression cannot serve in a health rule.
func Check(expression string) error {
	_, err := compile(expression)
	return err
}

// JudgeBy judges with the rule for the object's kind, or else as Judge does.
func JudgeBy(rules []placement.HealthRule, obj *unstructured.Unstructured) Verdict {
	kind := obj.GroupVersionKind()
	for _, rule := range rules {
		if rule.Group == kind.Group && rule.Kind == kind.Kind {
			return judgeBy(rule, obj)
		}
	}
	return Judge(obj)
}

func judgeBy(rule placement.HealthRule, obj *unstructured.Unstructured) Verdict {
	dated := object{obj}.evidence()
	if dated == stale {
		return object{obj}.unseen()
	}
	// An error is most often a status field that is not there yet, which is no failure.
	if rule.Failed != "" {
		if failed, err := evaluate(rule.Failed, obj); err == nil && failed {
			return Verdict{Failed, "its health rule says that it failed: " + rule.Failed}
		}
	}
	available, err := evaluate(rule.Available, obj)
	switch {
	case available && dated == undated && !strings.Contains(rule.Available, "metadata.generation"):
		// The status may be that of the spec before, unless the rule itself checks that.
		return Verdict{State: Untracked}
	case available:
		return Verdict{}
	case err != nil && obj.GetKind() != "Secret" && obj.GetKind() != "ConfigMap": // An error can quote a secret value.
		return Verdict{Starting, "its health rule cannot be evaluated: " + err.Error()}
	}
	return Verdict{Starting, "its health rule is not met: " + rule.Available}
}

func evaluate(expression string, obj *unstructured.Unstructured) (bool, error) {
	program, err := compile(expression)
	if err != nil {
		return false, err
	}
	value, _, err := program.Eval(map[string]any{"object": obj.Object})
	if err != nil {
		return false, err
	}
	result, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gives %s, not bool", value.Type().TypeName())
	}
	return result, nil
}

func compile(expression string) (cel.Program, error) {
	if program, ok := programs.Get(expression); ok {
		return program.(cel.Program), nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	if t := ast.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("it gives %s, not bool", t)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	if err == nil {
		programs.Add(expression, program)
	}
	return program, err
}
