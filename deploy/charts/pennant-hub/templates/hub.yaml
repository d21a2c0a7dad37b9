{{- $nats := .Values.nats.enabled }}
{{- if and $nats .Values.archive.keep (not .Values.archive.claim) }}
{{- fail "archive.keep needs archive.claim: a ReadWriteMany claim that all hub pods share" }}
{{- end }}
{{- $storage := dict "root" $ "set" .Release.Name "storage" .Values.storage "replicas" (ternary .Values.nats.hubReplicas 1 $nats) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" (list $ "hub") }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ $storage.replicas }}
  {{- if $nats }}
  # Load balancers get time to find a new pod before the next one stops.
  minReadySeconds: 5
  {{- end }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "labels" (list $ "hub") }}
  template:
    metadata:
      labels: {{ include "labels" (list $ "hub") }}
    spec:
      {{- include "pod" (list $ "hub") | nindent 6 }}
      {{- if $nats }}
      terminationGracePeriodSeconds: {{ add (.Values.nats.hubShutdownSeconds | default 10) 30 }}
      {{- end }}
      containers:
        - name: hub
          image: {{ include "image" . }}
          args:
            - hub
            - --data=/data
            - --keys=/keys
            - --listen=:7443
            - --host={{ include "hosts" . }}
            {{- /* The second default is for users who forward the port, as the notes say. */}}
            - --bus-url={{ join "," .Values.busURLs | default (printf "tls://%s-bus.%s.svc:7422,tls://localhost:7422" .Release.Name .Release.Namespace) }}
            {{- if $nats }}
            - --nats={{ include "servers" (list $ "tls://" 7422) }}
            - --shutdown-delay={{ .Values.nats.hubShutdownSeconds | default 10 }}s
            {{- else }}
            - --bus-listen=:7422
            - --bus-websocket-listen=:7423
            {{- end }}
            {{- with .Values.archive.keep }}
            - --keep={{ . }}
            {{- end }}
            {{- if .Values.archive.claim }}
            - --archive=/archive
            {{- end }}
            {{- range $name, $url := .Values.metricsServers }}
            - {{ printf "--metrics-server=%s=%s" $name $url | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: api, containerPort: 7443}
            {{- if not $nats }}
            - {name: bus, containerPort: 7422}
            - {name: websocket, containerPort: 7423}
            {{- end }}
          # The first start of a new release reads the whole log.
          startupProbe:
            httpGet: {path: /livez, port: api, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /livez, port: api, scheme: HTTPS}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext: {{ include "confined" . }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: keys, mountPath: /keys, readOnly: true}
            {{- if .Values.archive.claim }}
            - {name: archive, mountPath: /archive}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {{ include "keysVolume" . }}
        {{- with .Values.archive.claim }}
        - {name: archive, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    {{- include "claimTemplate" $storage | nindent 4 }}
{{- include "claims" $storage }}
