package cluster

import (
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// PropertyUsableNodeCount counts the nodes that are ready and not cordoned. Only they add to a cluster's resources.
const PropertyUsableNodeCount = "pennant.dev/usable-node-count"

// ConditionNoCapacity holds while a cluster has nodes, and none of them is usable.
const ConditionNoCapacity = "NoCapacity"

var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// ParseProperty reads a property's value as a quantity. It refuses very long
// numbers and huge exponents, which would take minutes to parse or compare.
func ParseProperty(value string) (resource.Quantity, error) {
	if len(value) > 64 || hugeExponent.MatchString(value) {
		return resource.Quantity{}, errors.New("the quantity is out of range")
	}
	return resource.ParseQuantity(value)
}
