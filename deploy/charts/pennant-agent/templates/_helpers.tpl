{{/* The user id of the pods, or nothing if the platform assigns it. */}}
{{- define "pennant-agent.userID" -}}
{{- /* An upgrade with --reuse-values lacks the values that are newer than its release. */}}
{{- $id := ternary .Values.userID 65532 (hasKey .Values "userID") }}
{{- if ne (toString $id) "platform" }}
{{- if lt (int64 $id) 1 }}
{{- fail "userID must be a number above 0, or the word platform" }}
{{- end }}
{{- int64 $id }}
{{- end }}
{{- end }}
