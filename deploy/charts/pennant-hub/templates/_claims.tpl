{{/*
A StatefulSet's claim template can never change, so a volume could not grow
through it. The chart makes the claims itself, under the names that the
StatefulSet looks for, and leaves the template at the size that it first had.

Each definition takes: dict "root" $ "set" NAME "storage" VALUES.
*/}}

{{- define "claimSpec" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: {storage: {{ quote .size }}}
{{- end }}

{{- define "firstSize" -}}
{{- with lookup "apps/v1" "StatefulSet" .root.Release.Namespace .set }}
{{- (first .spec.volumeClaimTemplates).spec.resources.requests.storage }}
{{- else }}
{{- .storage.size }}
{{- end }}
{{- end }}

{{- define "claimTemplate" -}}
- metadata: {name: data}
  spec:
    {{- include "claimSpec" (dict "className" .storage.className "size" (include "firstSize" .)) | nindent 4 }}
{{- end }}

{{/* This one also takes "replicas". */}}
{{- define "claims" -}}
{{- $namespace := .root.Release.Namespace }}
{{- range $i := until (int .replicas) }}
{{- $name := printf "data-%s-%d" $.set $i }}
{{- $live := lookup "v1" "PersistentVolumeClaim" $namespace $name }}
{{- if or (not $live) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  annotations:
    # What a hub stored outlives its release, also under Argo CD.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  {{- include "claimSpec" $.storage | nindent 2 }}
{{- else if not (has (toString $.storage.size) (list $live.spec.resources.requests.storage (include "firstSize" $))) }}
{{- fail (printf "Helm did not make the claim %s, and cannot change it. Grow it first: kubectl --namespace %s patch pvc %s --patch '{\"spec\":{\"resources\":{\"requests\":{\"storage\":\"%v\"}}}}'" $name $namespace $name $.storage.size) }}
{{- end }}
{{- end }}
{{- end }}
