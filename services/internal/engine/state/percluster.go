package state

import (
	"encoding/json"
	"unique"

	fastjson "github.com/go-json-experiment/json/v1"
)

// PerCluster holds a value for each of some clusters. Many clusters have the same one, so
// its JSON lists each value once. A value that is a pointer is shared, and never changes.
type PerCluster[V comparable] map[string]V

type clusterGroup[V any] struct {
	Clusters []string
	Value    V
}

// MarshalJSON gives the same text for equal values, whether or not they are shared.
func (all PerCluster[V]) MarshalJSON() ([]byte, error) {
	if all == nil {
		return []byte("null"), nil
	}
	groups := []clusterGroup[json.RawMessage]{}
	byValue, byText := map[V]int{}, map[string]int{}
	for _, name := range SortedKeys(all) {
		i, known := byValue[all[name]]
		if !known {
			text, err := json.Marshal(all[name])
			if err != nil {
				return nil, err
			}
			if i, known = byText[string(text)]; !known {
				i, groups = len(groups), append(groups, clusterGroup[json.RawMessage]{Value: text})
			}
			byValue[all[name]], byText[string(text)] = i, i
		}
		groups[i].Clusters = append(groups[i].Clusters, name)
	}
	return json.Marshal(groups)
}

// UnmarshalJSON also reads checkpoints of format 2, which have an entry for each cluster.
func (all *PerCluster[V]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return fastjson.Unmarshal(text, (*map[string]V)(all))
	}
	var groups []clusterGroup[V]
	err := fastjson.Unmarshal(text, &groups)
	size := 0
	for _, group := range groups {
		size += len(group.Clusters)
	}
	*all = make(PerCluster[V], size)
	for _, group := range groups {
		for _, name := range group.Clusters {
			(*all)[unique.Make(name).Value()] = group.Value
		}
	}
	return err
}
