package sequence

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"
)

const (
	// maxCost allows a few passes over a cluster's labels, and no nested ones.
	maxCost = 100_000
	// The cost is estimated for this many labels, each as long as a key can be.
	assumedLabels, assumedLength = 256, 317

	labelsVariable = "resource.labels"
)

// Selector reports whether a cluster's labels match.
type Selector func(labels map[string]string) bool

var (
	// A plain selector has no quotes, so a mistyped expression is not taken for one.
	looksLikeCEL = regexp.MustCompile(`['"]|\bresource\.labels?\b|^(true|false)$`)
	environment  = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(cel.Variable(labelsVariable, cel.MapType(cel.StringType, cel.StringType)), cel.ASTValidators(cel.ValidateRegexLiterals()))
	})
	compiled = lru.New(4096)
)

// Compile reads CEL over resource.labels, or a plain Kubernetes label selector.
// The empty text matches all.
func Compile(text string) (Selector, error) {
	text = strings.TrimSpace(text)
	if cached, ok := compiled.Get(text); ok {
		return cached.(Selector), nil
	}
	compile := compilePlain
	if looksLikeCEL.MatchString(text) {
		compile = compileCEL
	}
	selector, err := compile(text)
	if err == nil {
		compiled.Add(text, selector)
	}
	return selector, err
}

func compilePlain(text string) (Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the selector is neither like ring=early nor like resource.labels.ring=='early': %w", err)
	}
	return func(set map[string]string) bool { return selector.Matches(labels.Set(set)) }, nil
}

func compileCEL(text string) (Selector, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("the selector does not compile, at character %d: %s; write it like resource.labels.ring=='early' or resource.labels['example.com/ring']=='early'",
			first.Location.Column()+1, first.Message)
	}
	if !ast.OutputType().IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("the selector gives a %s, and must give true or false", ast.OutputType())
	}
	cost, err := env.EstimateCost(ast, sizes{})
	if err != nil {
		return nil, err
	}
	if cost.Max > maxCost {
		return nil, errors.New("the selector costs too much to evaluate: avoid nested loops and long regular expressions")
	}
	program, err := env.Program(ast, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, fmt.Errorf("the selector does not compile: %w", err)
	}
	return func(set map[string]string) bool {
		// Reading a label that the cluster lacks is an error, and so no match.
		value, _, err := program.Eval(map[string]any{labelsVariable: set})
		return err == nil && value == types.True
	}, nil
}

// sizes tells the estimator how large labels can be.
type sizes struct{}

func (sizes) EstimateSize(node checker.AstNode) *checker.SizeEstimate {
	if node.Type().Kind() == types.MapKind {
		return &checker.SizeEstimate{Max: assumedLabels}
	}
	if node.Type().Kind() == types.StringKind {
		return &checker.SizeEstimate{Max: assumedLength}
	}
	return nil
}

func (sizes) EstimateCallCost(string, string, *checker.AstNode, []checker.AstNode) *checker.CallEstimate {
	return nil
}
