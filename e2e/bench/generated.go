package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator makes up an add-on with the shape of kube-prometheus: ten large CRDs, a
// namespace full of dashboards and rules, and the workloads and roles that go with them.
type generator struct {
	addon
	random *rand.Rand
	words  []string
}

func generatedAddon(small bool) addon {
	g := &generator{random: rand.New(rand.NewPCG(1, 2))}
	for range 1500 {
		word := make([]byte, 3+g.random.IntN(7))
		for i := range word {
			word[i] = byte('a' + g.random.IntN(26))
		}
		g.words = append(g.words, string(word))
	}
	scale := 20
	if small {
		scale = 1
	}
	g.add("v1", "Namespace", "", "monitoring", `"spec":{}`)
	for i, size := range []int{8, 8, 6, 6, 5, 3, 1, 1, 1, 1} {
		g.crd(i, size*scale/4)
	}
	for i := range 33 {
		g.add("v1", "ConfigMap", "monitoring", fmt.Sprint("dashboard-", i), fmt.Sprintf(`"data":{"dashboard.json":%q}`, g.dashboard((1+i%7)*scale/2)))
	}
	for i := range 22 {
		g.add("bench.example.com/v1", fmt.Sprint("Kind", 6+i%4), "monitoring", fmt.Sprint("rules-", i), `"spec":{"rules":[`+g.rules((1+i%3)*scale/2)+`]}`)
	}
	for i := range 5 {
		g.component(fmt.Sprint("component-", i))
	}
	for i := range 17 {
		name := fmt.Sprint("monitoring-", i)
		g.add("rbac.authorization.k8s.io/v1", "ClusterRole", "", name, `"rules":[{"apiGroups":[""],"resources":["pods","nodes"],"verbs":["get","list","watch"]}]`)
		g.add("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", name, fmt.Sprintf(`"roleRef":{"apiGroup":"rbac.authorization.k8s.io","kind":"ClusterRole","name":%q},
			"subjects":[{"kind":"ServiceAccount","name":"component-0","namespace":"monitoring"}]`, name))
	}
	return g.addon
}

func (g *generator) add(apiVersion, kind, namespace, name, fields string) {
	err := g.read(fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,
		"labels":{"app.kubernetes.io/name":%[3]q,"app.kubernetes.io/part-of":"monitoring"}},%s}`, apiVersion, kind, name, fields))
	if err != nil {
		panic(err) // The text is this file's own.
	}
	g.addon[len(g.addon)-1].SetNamespace(namespace)
}

// text draws some words far more often than others, so that it compresses as prose does.
func (g *generator) text(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = g.words[g.random.IntN(1+g.random.IntN(1+g.random.IntN(len(g.words))))]
	}
	return strings.Join(words, " ")
}

func list(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func (g *generator) crd(n, sections int) {
	object := func(fields int, field func() string) string {
		return fmt.Sprintf(`{"type":"object","description":%q,"properties":{%s}}`, g.text(20),
			list(fields, func(i int) string { return fmt.Sprintf(`"%s%d":%s`, g.text(1), i, field()) }))
	}
	leaf := func() string { return fmt.Sprintf(`{"type":"string","description":%q}`, g.text(26)) }
	schema := object(sections, func() string { return object(6, func() string { return object(5, leaf) }) })
	g.add("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", fmt.Sprintf("kind%ds.bench.example.com", n), fmt.Sprintf(
		`"spec":{"group":"bench.example.com","scope":"Namespaced","names":{"kind":"Kind%d","plural":"kind%[1]ds"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"status":%s,
		"spec":{"type":"object","properties":{"rules":{"type":"array","items":{"type":"object","additionalProperties":{"type":"string"}}}}}}}}}]}`, n, schema))
}

func (g *generator) dashboard(panels int) string {
	text, _ := json.MarshalIndent(json.RawMessage(`{"panels":[`+list(panels, func(i int) string {
		return fmt.Sprintf(`{"id":%d,"title":%q,"type":"timeseries","gridPos":{"h":7,"w":12,"x":%d,"y":%d},
			"targets":[{"datasource":{"type":"prometheus","uid":"main"},"expr":%q,"legendFormat":"auto"}]}`, i, g.text(3), i%2*12, i*7, g.text(14))
	})+`]}`), "", "  ") // The text is valid.
	return string(text)
}

func (g *generator) rules(n int) string {
	return list(n, func(int) string {
		return fmt.Sprintf(`{"alert":%q,"expr":%q,"for":"15m","summary":%q}`, g.text(1), g.text(20), g.text(20))
	})
}

func (g *generator) component(name string) {
	g.add("v1", "ServiceAccount", "monitoring", name, `"automountServiceAccountToken":false`)
	g.add("v1", "Secret", "monitoring", name, fmt.Sprintf(`"stringData":{"config":%q}`, g.text(100)))
	g.add("v1", "Service", "monitoring", name, fmt.Sprintf(`"spec":{"selector":{"app":%q},"ports":[{"name":"web","port":8080}]}`, name))
	g.add("networking.k8s.io/v1", "NetworkPolicy", "monitoring", name, fmt.Sprintf(`"spec":{"podSelector":{"matchLabels":{"app":%q}},"ingress":[{}]}`, name))
	g.add("apps/v1", "Deployment", "monitoring", name, fmt.Sprintf(`"spec":{"replicas":1,"selector":{"matchLabels":{"app":%q}},
		"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[{"name":"app","image":"example.com/app:1","args":[%s]}]}}}`,
		name, list(20, func(int) string { return fmt.Sprintf("%q", g.text(4)) })))
}
