namespace: app
resources: [app.yaml]
secretGenerator:
  - name: login
    literals: [password=kustomized-password]
