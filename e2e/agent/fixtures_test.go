package agent_test

import "fmt"

const (
	none = "<nil>"

	namespace     = "{apiVersion: v1, kind: Namespace, metadata: {name: NS}}"
	namespacePath = "/api/v1/namespaces/NS"
	configMaps    = namespacePath + "/configmaps/"
	secrets       = namespacePath + "/secrets/"
	deployments   = "/apis/apps/v1/namespaces/NS/deployments/"
	jobs          = "/apis/batch/v1/namespaces/NS/jobs/"
	widgets       = "/apis/NS.example.com/v1/namespaces/NS/widgets/"
	crds          = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
	widgetsCRD    = crds + "widgets.NS.example.com"

	anySchema = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
)

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: NS, name: %s}, %s}", apiVersion, kind, name, rest)
}

// configMap's name may be followed by more metadata, as in "a, labels: {x: y}". So for the others.
func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }

func deployment(spec, container string) string {
	return object("apps/v1", "Deployment", "web", fmt.Sprintf(`spec: {%s selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, %s}]}}}`, spec, container))
}

func job(name, spec, image string) string {
	return object("batch/v1", "Job", name, fmt.Sprintf(
		"spec: {%s template: {spec: {restartPolicy: Never, containers: [{name: run, image: %s}]}}}", spec, image))
}

func widget(spec string) string { return object("NS.example.com/v1", "Widget", "w", "spec: "+spec) }

func crdVersion(name string, storage bool, specSchema string) string {
	return fmt.Sprintf(`{name: %s, served: true, storage: %v, subresources: {status: {}},
		schema: {openAPIV3Schema: {type: object, properties: {spec: %s, status: %s}}}}`, name, storage, specSchema, anySchema)
}

func crdWith(versions string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.example.com},
		spec: {group: NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [` + versions + `]}}`
}

func crd(specSchema string) string { return crdWith(crdVersion("v1", true, specSchema)) }

// markReady writes the status that the deployment controller would.
func (m *member) markReady() {
	m.t.Helper()
	m.patch(deployments+"web/status", "kube-controller-manager", fmt.Sprintf(`status: {observedGeneration: %s,
		replicas: %[2]s, updatedReplicas: %[2]s, readyReplicas: %[2]s, availableReplicas: %[2]s, conditions: [
		{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`,
		m.field(deployments+"web", "/metadata/generation"), m.field(deployments+"web", "/spec/replicas")))
}

const (
	jobComplete = `status: {startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-01T00:00:01Z", succeeded: 1,
		conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`
	jobFailed = `status: {startTime: "2020-01-01T00:00:00Z", failed: 1,
		conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}`
)
