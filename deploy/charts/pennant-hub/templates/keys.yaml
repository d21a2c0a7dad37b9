{{- if not .Values.keysSecret }}
{{- $keys := required "the hub needs keys: run `pennant keys DIR`, and pass --set-file keys=DIR/keys.pem" .Values.keys }}
{{- /* v0.1.0 kept the keys in an immutable Secret, which a rotation cannot update. */}}
{{- $present := lookup "v1" "Secret" .Release.Namespace (include "keysSecret" .) | default (lookup "v1" "Secret" .Release.Namespace (printf "%s-keys" .Release.Name)) }}
{{- with dig "data" "keys.pem" "" $present | b64dec }}
{{- if not (or (eq . $keys) (contains (printf "Follows: %s" (sha256sum .)) $keys)) }}
{{- fail (printf "keys is neither the file in the Secret %s nor the next step of its rotation; to start on other keys, delete that Secret first" $present.metadata.name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "keysSecret" . }}
  namespace: {{ .Release.Namespace }}
  annotations:
    # The volumes outlive the release, and are of no use without the keys.
    helm.sh/resource-policy: keep
data:
  keys.pem: {{ b64enc $keys }}
{{- end }}
