apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  ports: [{name: chosen, port: 80, nodePort: 30080}, {name: allocated, port: 81}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dropped}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: elsewhere, namespace: kube-system}
data: {old: "1"}
