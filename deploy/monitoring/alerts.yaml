# Prometheus rules for a hub. They expect the scrape job to be named pennant.
groups:
  - name: pennant
    rules:
      - alert: PennantDown
        expr: absent(up{job="pennant"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No api process of the hub answers. Members keep what they have.
      - alert: PennantLogNotWritable
        expr: max(pennant_log_writable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The log has no quorum or no room. Run pennant doctor.
      - alert: PennantStorageDamaged
        expr: max(pennant_storage_damaged) > 0
        labels: {severity: critical}
        annotations:
          summary: Some of what the hub stores cannot be read. Run pennant doctor.
      - alert: PennantServiceDown
        expr: max by (service) (pennant_service_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process answers for the {{ $labels.service }} service.
      - alert: PennantServiceLagging
        expr: min by (service) (pennant_service_wait_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} service leaves placements unanswered.
      - alert: PennantNATSServerDown
        expr: min(pennant_nats_servers{state="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A NATS server is away. The loss of another stops all writes.
      - alert: PennantStorageLow
        expr: min by (server) (pennant_storage_free_bytes / (pennant_storage_free_bytes + pennant_storage_used_bytes)) < 0.15 or min by (server) (pennant_storage_free_bytes) < 2^30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Server {{ $labels.server }} is running out of room for the log.
      - alert: PennantStorageFillingUp
        expr: min by (server) (pennant_storage_full_seconds) < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: At the present rate, server {{ $labels.server }} is full in {{ $value | humanizeDuration }}. Add space, or run pennant compact.
      - alert: PennantClustersInTrouble
        expr: max by (state) (pennant_clusters{state=~"lost|held|skewed|duplicate_agent"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} clusters are in the state {{ $labels.state }}. Run pennant doctor."
      - alert: PennantPlacementsFailed
        expr: max(pennant_placements{health=~"Failed|RolledBack"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} placements have failed on some cluster, or were rolled back. Run pennant status."
      - alert: PennantCAExpiring
        expr: min(pennant_ca_expiry_timestamp_seconds) - time() < 90 * 86400
        labels: {severity: warning}
        annotations:
          summary: The hub's CA expires within 90 days.
