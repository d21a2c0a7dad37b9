{{/* The user id of the pods, or nothing if the platform assigns it. */}}
{{- define "pennant-agent.userID" -}}
{{- $id := .Values.userID | default 65532 }}
{{- if ne (toString $id) "platform" }}
{{- if lt (int64 $id) 1 }}
{{- fail "userID must be a number above 0, or the word platform" }}
{{- end }}
{{- int64 $id }}
{{- end }}
{{- end }}
