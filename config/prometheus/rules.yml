groups:
  - name: edgeprint
    rules:
      # Service discovery removes the target, and with it `up`, when the last instance is gone.
      - alert: EdgeprintDown
        expr: up{job="edgeprint"} == 0 or absent(up{job="edgeprint"})
        for: 2m
        annotations:
          summary: The service does not answer
      - alert: EdgeprintNotReady
        expr: edgeprint_ready == 0
        for: 5m
        annotations:
          summary: The service is not ready, as in a Kafka or schema registry outage; /ready gives the reason
      - alert: EdgeprintUnhealthy
        expr: edgeprint_healthy == 0
        for: 1m
        annotations:
          summary: The pipeline is blocked and is not waiting for Kafka; restart the service
      # `resets` counts decreases of the lag, which are the only sign of progress through labels and attributes.
      - alert: EdgeprintStalled
        expr: |
          min_over_time(edgeprint_lag_records[2m]) > 0 and resets(edgeprint_lag_records[2m]) == 0
          unless ignoring (topic) increase(edgeprint_events_total[2m]) > 0
          unless ignoring (topic) increase(edgeprint_replayed_total[2m]) > 0
          unless ignoring (topic, cause) increase(edgeprint_rejected_total[2m]) > 0
        for: 5m
        annotations:
          summary: A topic has a backlog and no record is being processed
      - alert: EdgeprintBehind
        expr: edgeprint_lag_records > 100000 and deriv(edgeprint_lag_records[5m]) >= 0
        for: 10m
        annotations:
          summary: The lag is large and not falling
      - alert: EdgeprintSlow
        expr: histogram_quantile(0.9, rate(edgeprint_commit_latency_seconds_bucket[5m])) > 5
        for: 10m
        annotations:
          summary: Over a tenth of commits reach Kafka over 5 s after their events
      # Records of forgotten parties are rejected by design.
      - alert: EdgeprintRejecting
        expr: |
          sum without (cause) (rate(edgeprint_rejected_total{cause!="erased"}[5m]))
          > 0.05 * rate(edgeprint_events_total[5m])
        for: 5m
        annotations:
          summary: Over one record is rejected for every twenty events
      - alert: EdgeprintNoCheckpoint
        expr: time() - edgeprint_checkpoint_time_seconds > 1800 and increase(edgeprint_ticks_total[30m]) > 0
        for: 10m
        annotations:
          summary: Half an hour of work is in no checkpoint
      - alert: EdgeprintNoLabels
        expr: edgeprint_support_anomalous == 0
        for: 1h
        annotations:
          summary: No anomalous label counts, so scores only say what is unusual
