package validate

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// bound is a property expression that is known to be well formed.
type bound struct {
	operator placement.PropertyOperator
	value    resource.Quantity
}

func propertyExpressions(r *report, path *field.Path, expressions []placement.PropertyRequirement) {
	bounds := map[string][]bound{}
	for i, expression := range expressions {
		propertyName(r, path.Index(i).Child("name"), expression.Name)
		b, ok := propertyBound(r, path.Index(i), expression)
		if !ok || !satisfiable(bounds[expression.Name]) {
			continue
		}
		bounds[expression.Name] = append(bounds[expression.Name], b)
		if !satisfiable(bounds[expression.Name]) {
			r.fail(field.Invalid(path.Index(i), expression.Name, "no value satisfies all the expressions on this property"))
		}
	}
}

func propertyBound(r *report, path *field.Path, expression placement.PropertyRequirement) (bound, bool) {
	known := oneOf(r, path.Child("operator"), expression.Operator, placement.PropertyGt, placement.PropertyGe,
		placement.PropertyLt, placement.PropertyLe, placement.PropertyEq, placement.PropertyNe)
	if len(expression.Values) != 1 {
		r.fail(field.Invalid(path.Child("values"), expression.Values, "must hold exactly one value"))
		return bound{}, false
	}
	value, err := cluster.ParseProperty(expression.Values[0])
	if err != nil {
		r.fail(field.Invalid(path.Child("values").Index(0), expression.Values[0], "must be a quantity, such as 4 or 16Gi"))
	}
	return bound{expression.Operator, value}, known && err == nil
}

// satisfiable reports whether some number meets every bound. If one does, then
// so does a bound's own value, or a number just below or just above one.
func satisfiable(bounds []bound) bool {
	for _, near := range bounds {
		for _, side := range []int{-1, 0, 1} {
			if meetsAll(bounds, near.value, side) {
				return true
			}
		}
	}
	return len(bounds) == 0
}

func meetsAll(bounds []bound, value resource.Quantity, side int) bool {
	for _, b := range bounds {
		order := value.Cmp(b.value)
		if order == 0 {
			order = side
		}
		if !b.operator.Holds(order) {
			return false
		}
	}
	return true
}

// propertyName allows several slashes, which providers use for families of properties.
func propertyName(r *report, path *field.Path, name string) {
	if rest, ok := strings.CutPrefix(name, cluster.ResourcePropertyPrefix); ok {
		amount, resourceName, _ := strings.Cut(rest, "-")
		if resourceName == "" || amount != "total" && amount != "allocatable" && amount != "available" {
			r.fail(field.Invalid(path, name, `a resource property is "total-", "allocatable-" or "available-" and the resource's name`))
		}
		return
	}
	segments := strings.Split(name, "/")
	if len(segments) > 1 {
		r.invalid(path, name, validation.IsDNS1123Subdomain(segments[0]))
		segments = segments[1:]
	}
	for _, segment := range segments {
		r.invalid(path, name, validation.IsQualifiedName(segment))
	}
}
