# Changes to clusters in Europe start only on weeknights, Berlin time.
apiVersion: pennant.dev/v1alpha1
kind: MaintenanceWindow
metadata:
  name: europe-nights
spec:
  clusterSelector:
    matchLabels: {region: europe}
  timeZone: Europe/Berlin
  weekly:
  - {days: [Mon, Tue, Wed, Thu], start: "22:00", end: "04:00"}
---
# No change starts in production over the holidays.
apiVersion: pennant.dev/v1alpha1
kind: MaintenanceWindow
metadata:
  name: holidays
spec:
  type: Freeze
  clusterSelector:
    matchLabels: {env: prod}
  timeZone: America/New_York
  once:
  - {start: "2030-12-20T18:00", end: "2031-01-02T09:00"}
