{{- if .Values.nats.enabled }}
{{- $storage := dict "root" $ "set" (printf "%s-nats" .Release.Name) "storage" .Values.nats.storage "replicas" 3 }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nats
  namespace: {{ .Release.Namespace }}
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {{ include "labels" (list $ "nats") }}
  ports:
    - {name: bus, port: 7422}
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-nats
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" (list $ "nats") }}
spec:
  serviceName: {{ .Release.Name }}-nats
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "labels" (list $ "nats") }}
  template:
    metadata:
      labels: {{ include "labels" (list $ "nats") }}
      annotations:
        # A server takes up new keys only as it starts, so a change restarts them in turn.
        pennant.dev/keys: {{ .Values.keys | default "" | sha256sum | trunc 16 | quote }}
    spec:
      {{- include "pod" (list $ "nats") | nindent 6 }}
      initContainers:
        # The server itself never sees the hub's keys.
        - name: config
          image: {{ include "image" . }}
          args:
            - nats-config
            - --keys=/keys
            - --out=/nats
            - --store=/data
            - --check-store
            - --listen=0.0.0.0:7422
            - --websocket-listen=0.0.0.0:7423
            - --cluster-listen=0.0.0.0:6222
            - --host={{ include "hosts" . }}
            - --route={{ include "servers" (list $ "" 6222) }}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: {{ include "confined" . }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: config, mountPath: /nats}
            - {name: data, mountPath: /data}
      containers:
        - name: nats
          image: {{ .Values.nats.image }}
          args: [--config=/nats/nats.conf, --name=$(POD_NAME), --http_port=8222]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- range .Values.nats.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: bus, containerPort: 7422}
            - {name: websocket, containerPort: 7423}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          startupProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            periodSeconds: 2
            failureThreshold: 900
          # A server whose disk filled up stores nothing until it restarts.
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
          # Ready means caught up, so that a rolling restart keeps the quorum.
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
          resources: {{ toJson .Values.nats.resources }}
          securityContext: {{ include "confined" . }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /nats, readOnly: true}
      volumes:
        - {{ include "keysVolume" . }}
        - {name: config, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    {{- include "claimTemplate" $storage | nindent 4 }}
{{- include "claims" $storage }}
---
# The monitoring port lists every client and asks for no credentials, so only
# the kubelet may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-nats
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{ include "labels" (list $ "nats") }}
  ingress:
    - ports: [{port: 7422}, {port: 7423}]
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{ include "labels" (list $ "nats") }}
{{- range list "hub" "nats" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  namespace: {{ $.Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "labels" (list $ .) }}
{{- end }}
{{- end }}
