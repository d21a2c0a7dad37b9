package skew

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestSchemasOnlyGrow(t *testing.T) {
	root := rig.Must(rig.Root())(t)
	eachBaseline(t, func(t *testing.T, source string) {
		for _, pattern := range []string{"schemas/events/*.json", "schemas/crds/*.yaml"} {
			files := rig.Must(filepath.Glob(filepath.Join(source, pattern)))(t)
			if len(files) == 0 {
				t.Errorf("the baseline has no %s", pattern)
			}
			for _, file := range files {
				name := strings.TrimPrefix(file, source+"/")
				old, current := rig.Must(os.ReadFile(file))(t), rig.Must(os.ReadFile(filepath.Join(root, name)))(t)
				for _, problem := range breaking("", parse(t, old), parse(t, current)) {
					t.Errorf("%s: %s", name, problem)
				}
			}
		}
	})
}

func parse(t *testing.T, text []byte) (doc any) {
	if err := yaml.Unmarshal(text, &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

// breaking lists the changes to a schema or a CRD that are not additive. Any
// change counts, unless it is known to be harmless.
func breaking(path string, old, current any) (problems []string) {
	switch was := old.(type) {
	case map[string]any:
		if is, ok := current.(map[string]any); ok {
			return breakingKeywords(path, was, is)
		}
	case []any:
		if is, ok := current.([]any); ok && len(is) == len(was) {
			for i := range was {
				problems = append(problems, breaking(fmt.Sprintf("%s/%d", path, i), was[i], is[i])...)
			}
			return problems
		}
	}
	if !reflect.DeepEqual(old, current) {
		problems = append(problems, fmt.Sprintf("%s was %.80v and is %.80v", path, fmt.Sprint(old), fmt.Sprint(current)))
	}
	return problems
}

func breakingKeywords(path string, old, current map[string]any) (problems []string) {
	keywords := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(current)))
	slices.Sort(keywords)
	for _, keyword := range slices.Compact(keywords) {
		was, is, at := old[keyword], current[keyword], path+"/"+keyword
		switch keyword {
		case "description", "annotations", "additionalPrinterColumns":
		case "properties", "$defs", "versions":
			members := named(is)
			for name, member := range named(was) {
				problems = append(problems, breaking(at+"/"+name, member, members[name])...)
			}
		case "required":
			if !within(was, is) || !within(is, was) {
				problems = append(problems, fmt.Sprintf("%s was %v and is %v", at, was, is))
			}
		default:
			if !loosened(keyword, was, is) {
				problems = append(problems, breaking(at, was, is)...)
			}
		}
	}
	return problems
}

// loosened reports whether a constraint admits all that it did.
func loosened(keyword string, was, is any) bool {
	from, bounded := was.(float64)
	to, _ := is.(float64)
	switch {
	case keyword == "enum":
		return is == nil || was != nil && within(was, is)
	case keyword == "x-kubernetes-validations":
		return within(is, was)
	case strings.HasPrefix(keyword, "max"):
		return is == nil || bounded && to >= from
	case strings.HasPrefix(keyword, "min"):
		return is == nil || bounded && to <= from
	}
	return false
}

// named returns the members of a map, or of a CRD's list of versions.
func named(collection any) map[string]any {
	members, isMap := collection.(map[string]any)
	if list, _ := collection.([]any); !isMap {
		members = map[string]any{}
		for _, member := range list {
			members[member.(map[string]any)["name"].(string)] = member
		}
	}
	return members
}

// within reports whether every item of one list is in another.
func within(some, all any) bool {
	items, _ := some.([]any)
	others, _ := all.([]any)
	return !slices.ContainsFunc(items, func(item any) bool {
		return !slices.ContainsFunc(others, func(other any) bool { return reflect.DeepEqual(item, other) })
	})
}

func TestWhatCountsAsAdditive(t *testing.T) {
	const old = `{versions: [{name: v1, required: [a], properties: {a: {type: string, enum: [p, q], maxLength: 5, default: p}, description: {type: string}}}]}`
	for _, c := range []struct {
		from, to string
		additive bool
	}{
		{"properties: {", "properties: {b: {type: string}, ", true},
		{"[p, q]", "[p, q, r]", true},
		{"maxLength: 5", "maxLength: 6", true},
		{"default: p", "default: p, description: text", true},
		{"versions: [", "versions: [{name: v2}, ", true},
		{"name: v1", "name: v2", false},
		{", description: {type: string}", "", false},
		{"a: {type: string", "a: {type: integer", false},
		{"[p, q]", "[p]", false},
		{"maxLength: 5", "maxLength: 4", false},
		{"maxLength: 5", "maxLength: 5, minLength: 1", false},
		{"default: p", "default: q", false},
		{"required: [a]", "required: [a, description]", false},
		{"required: [a]", "required: []", false},
	} {
		problems := breaking("", parse(t, []byte(old)), parse(t, []byte(strings.Replace(old, c.from, c.to, 1))))
		if c.additive != (len(problems) == 0) {
			t.Errorf("%q to %q: %v", c.from, c.to, problems)
		}
	}
}
