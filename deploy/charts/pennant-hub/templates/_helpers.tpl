{{- define "image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The labels of a component: list $ "hub" or list $ "nats". */}}
{{- define "labels" -}}
{{ dict "app.kubernetes.io/name" "pennant-hub" "app.kubernetes.io/instance" (first .).Release.Name "app.kubernetes.io/component" (last .) | toJson }}
{{- end }}

{{/* The names in every certificate. */}}
{{- define "hosts" -}}
{{- $hosts := .Values.hosts }}
{{- range list "" "-bus" }}
{{- $hosts = append $hosts (printf "%s%s.%s.svc" $.Release.Name . $.Release.Namespace) }}
{{- end }}
{{- range .Values.busURLs }}
{{- $hosts = append $hosts (urlParse .).hostname }}
{{- end }}
{{- join "," (uniq $hosts) }}
{{- end }}

{{/* The three NATS servers: list $ PREFIX PORT. */}}
{{- define "servers" -}}
{{- $release := (first .).Release }}
{{- $servers := list }}
{{- range $i := until 3 }}
{{- $servers = append $servers (printf "%s%s-nats-%d.%s-nats.%s.svc:%d" (index $ 1) $release.Name $i $release.Name $release.Namespace (last $)) }}
{{- end }}
{{- join "," $servers }}
{{- end }}

{{/* The user id of the pods, or nothing if the platform assigns it. */}}
{{- define "userID" -}}
{{- /* An upgrade with --reuse-values lacks the values that are newer than its release. */}}
{{- $id := ternary .Values.userID 65532 (hasKey .Values "userID") }}
{{- if ne (toString $id) "platform" }}
{{- if lt (int64 $id) 1 }}
{{- fail "userID must be a number above 0, or the word platform" }}
{{- end }}
{{- int64 $id }}
{{- end }}
{{- end }}

{{/* What the pods of a component share: list $ "hub" or list $ "nats". */}}
{{- define "pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{ include "labels" . }}
securityContext:
  runAsNonRoot: true
  {{- with include "userID" (first .) }}
  runAsUser: {{ . }}
  fsGroup: {{ . }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "confined" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- define "keysSecret" -}}
{{ .Values.keysSecret | default (printf "%s-keyring" .Release.Name) }}
{{- end }}

{{/* A platform may assign a user and no group, and that user must still read the keys. */}}
{{- define "keysVolume" -}}
{name: keys, secret: {secretName: {{ include "keysSecret" . }}, defaultMode: {{ ternary "0444" "0440" (empty (include "userID" .)) }}}}
{{- end }}
