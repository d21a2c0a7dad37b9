apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  greeting: {{ .Values.greeting }}
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: shop
spec:
  greeting: {{ .Values.greeting }}
{{- if .Values.extra }}
---
apiVersion: v1
kind: Secret
metadata:
  name: extra
stringData:
  password: chart-password
{{- end }}
