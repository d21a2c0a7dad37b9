{{- if and .Release.IsInstall (not .Values.join) }}
{{- fail "the agent needs the file that `pennant join` wrote: --set-file join=FILE" }}
{{- end }}
{{- $user := include "pennant-agent.userID" . }}
{{- with .Values.join }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}-join
  namespace: {{ $.Release.Namespace }}
data:
  join: {{ b64enc . }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: &labels
    app.kubernetes.io/name: pennant-agent
    app.kubernetes.io/instance: {{ .Release.Name }}
spec:
  replicas: 1
  # The hub refuses a second agent with the same key.
  strategy: {type: Recreate}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations:
        pennant.dev/join-sum: {{ sha256sum .Values.join | quote }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      securityContext:
        runAsNonRoot: true
        {{- with $user }}
        runAsUser: {{ . }}
        fsGroup: {{ . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          command: [/pennant-agent]
          args:
            - --join=/join/join
            - --namespace={{ .Release.Namespace }}
            - --health-listen=:7480
            {{- if .Values.refuseReads }}
            - --refuse-reads
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: health, containerPort: 7480}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: join, mountPath: /join, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: join
          secret: {secretName: {{ .Release.Name }}-join, optional: true, defaultMode: {{ ternary "0444" "0440" (empty $user) }}}
        - name: tmp
          emptyDir: {}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
