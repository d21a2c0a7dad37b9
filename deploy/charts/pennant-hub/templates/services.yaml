apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" (list $ "hub") }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{ include "labels" (list $ "hub") }}
  ports:
    - {name: api, port: 443, targetPort: api}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-bus
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{ include "labels" (list $ (ternary "nats" "hub" .Values.nats.enabled)) }}
  ports:
    - {name: bus, port: 7422, targetPort: bus}
    - {name: websocket, port: 443, targetPort: websocket}
