apiVersion: v1
kind: Secret
metadata: {name: generated}
data:
  password: {{ randAlphaNum 16 | b64enc }}
  version: {{ b64enc .Chart.Version }}
