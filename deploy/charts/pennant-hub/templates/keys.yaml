{{- if not .Values.keysSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-keys
  namespace: {{ .Release.Namespace }}
  annotations:
    # The volumes outlive the release, and are of no use without the keys.
    helm.sh/resource-policy: keep
immutable: true
data:
  keys.pem: {{ required "the hub needs keys: run `pennant keys DIR`, and pass --set-file keys=DIR/keys.pem" .Values.keys | b64enc }}
{{- end }}
