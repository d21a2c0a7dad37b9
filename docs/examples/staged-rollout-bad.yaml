# A change to staged-rollout.yaml that never becomes available, since the image
# does not exist. It stops at the canary and is rolled back.
apiVersion: v1
kind: ConfigMap
metadata:
  name: release
  namespace: storefront
data:
  version: "2"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: storefront
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
      - name: search
        image: registry.invalid/search:broken
