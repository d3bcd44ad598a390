# Unit tests of the alerting rules, for scripts/check-rules. Series have one sample a minute.
rule_files: [../../config/prometheus/rules.yml]
tests:
  - name: down fires when scrapes fail
    interval: 1m
    input_series:
      - {series: 'up{job="edgeprint", instance="a"}', values: 1x4 0x10}
    alert_rule_test:
      - {alertname: EdgeprintDown, eval_time: 6m, exp_alerts: []}
      - alertname: EdgeprintDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: The service does not answer

  - name: down fires when the target is removed
    interval: 1m
    input_series:
      - {series: 'up{job="edgeprint", instance="a"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: EdgeprintDown, eval_time: 6m, exp_alerts: []}
      - alertname: EdgeprintDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: edgeprint}
            exp_annotations:
              summary: The service does not answer

  - name: not ready fires in a Kafka outage with no backlog
    interval: 1m
    input_series:
      - {series: 'edgeprint_ready{job="edgeprint", instance="a"}', values: 1x4 0x10}
    alert_rule_test:
      - {alertname: EdgeprintNotReady, eval_time: 9m, exp_alerts: []}
      - alertname: EdgeprintNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: The service is not ready, as in a Kafka or schema registry outage; /ready gives the reason

  - name: not ready ignores a short restart
    interval: 1m
    input_series:
      - {series: 'edgeprint_ready{job="edgeprint", instance="a"}', values: 1x4 0x2 1x10}
    alert_rule_test:
      - {alertname: EdgeprintNotReady, eval_time: 10m, exp_alerts: []}

  - name: unhealthy fires when the pipeline is blocked
    interval: 1m
    input_series:
      - {series: 'edgeprint_healthy{job="edgeprint", instance="a"}', values: 1x4 0x10}
    alert_rule_test:
      - {alertname: EdgeprintUnhealthy, eval_time: 5m, exp_alerts: []}
      - alertname: EdgeprintUnhealthy
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: The pipeline is blocked and is not waiting for Kafka; restart the service

  - name: stalled fires on a constant backlog of one record with no other series
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 1x20}
    alert_rule_test:
      - {alertname: EdgeprintStalled, eval_time: 4m, exp_alerts: []}
      - alertname: EdgeprintStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a, topic: edges}
            exp_annotations:
              summary: A topic has a backlog and no record is being processed

  - name: stalled fires on a growing backlog with constant counters
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 5+100x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 70x20}
      - {series: 'edgeprint_replayed_total{job="edgeprint", instance="a"}', values: 3x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="broken_json"}', values: 2x20}
    alert_rule_test:
      - alertname: EdgeprintStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a, topic: edges}
            exp_annotations:
              summary: A topic has a backlog and no record is being processed

  - name: stalled fires although another instance makes progress
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 5x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 70x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="b"}', values: 0+100x20}
    alert_rule_test:
      - alertname: EdgeprintStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a, topic: edges}
            exp_annotations:
              summary: A topic has a backlog and no record is being processed

  - name: stalled ignores an idle service
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 0x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 70x20}
    alert_rule_test:
      - {alertname: EdgeprintStalled, eval_time: 15m, exp_alerts: []}

  - name: stalled counts events as progress
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 5+100x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: EdgeprintStalled, eval_time: 15m, exp_alerts: []}

  - name: stalled counts rejections as progress
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 5+100x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 70x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="broken_json"}', values: 0+1x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="late"}', values: 4x20}
    alert_rule_test:
      - {alertname: EdgeprintStalled, eval_time: 15m, exp_alerts: []}

  - name: stalled counts replayed events as progress
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 5+100x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 70x20}
      - {series: 'edgeprint_replayed_total{job="edgeprint", instance="a"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: EdgeprintStalled, eval_time: 15m, exp_alerts: []}

  - name: stalled counts a falling lag as progress
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 5000-100x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 70x20}
    alert_rule_test:
      - {alertname: EdgeprintStalled, eval_time: 15m, exp_alerts: []}

  - name: behind fires on a large growing lag
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 200000+1000x20}
    alert_rule_test:
      - {alertname: EdgeprintBehind, eval_time: 9m, exp_alerts: []}
      - alertname: EdgeprintBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a, topic: edges}
            exp_annotations:
              summary: The lag is large and not falling

  - name: behind ignores a large falling lag
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 900000-1000x20}
    alert_rule_test:
      - {alertname: EdgeprintBehind, eval_time: 15m, exp_alerts: []}

  - name: behind ignores a small lag
    interval: 1m
    input_series:
      - {series: 'edgeprint_lag_records{job="edgeprint", instance="a", topic="edges"}', values: 100+1000x20}
    alert_rule_test:
      - {alertname: EdgeprintBehind, eval_time: 15m, exp_alerts: []}

  - name: slow fires when a fifth of commits are slow
    interval: 1m
    input_series:
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="5"}', values: 0+80x20}
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="10"}', values: 0+100x20}
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: EdgeprintSlow, eval_time: 9m, exp_alerts: []}
      - alertname: EdgeprintSlow
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: Over a tenth of commits reach Kafka over 5 s after their events

  - name: slow ignores occasional slow commits
    interval: 1m
    input_series:
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="5"}', values: 0+95x20}
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="10"}', values: 0+100x20}
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: EdgeprintSlow, eval_time: 15m, exp_alerts: []}

  - name: slow ignores an idle service
    interval: 1m
    input_series:
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="5"}', values: 0+0x20}
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="10"}', values: 0+0x20}
      - {series: 'edgeprint_commit_latency_seconds_bucket{job="edgeprint", instance="a", le="+Inf"}', values: 0+0x20}
    alert_rule_test:
      - {alertname: EdgeprintSlow, eval_time: 15m, exp_alerts: []}

  - name: rejecting adds up the causes
    interval: 1m
    input_series:
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 0+100x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="broken_json"}', values: 0+3x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="late"}', values: 0+3x20}
    alert_rule_test:
      - {alertname: EdgeprintRejecting, eval_time: 4m, exp_alerts: []}
      - alertname: EdgeprintRejecting
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: Over one record is rejected for every twenty events

  - name: rejecting fires when every record is rejected
    interval: 1m
    input_series:
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 0x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="broken_json"}', values: 0+3x20}
    alert_rule_test:
      - alertname: EdgeprintRejecting
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: Over one record is rejected for every twenty events

  - name: rejecting fires although another instance has many events
    interval: 1m
    input_series:
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 0+100x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="broken_json"}', values: 0+50x20}
      - {series: 'edgeprint_events_total{job="edgeprint", instance="b"}', values: 0+100000x20}
    alert_rule_test:
      - alertname: EdgeprintRejecting
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: Over one record is rejected for every twenty events

  - name: rejecting ignores a small share
    interval: 1m
    input_series:
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 0+100x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="broken_json"}', values: 0+4x20}
    alert_rule_test:
      - {alertname: EdgeprintRejecting, eval_time: 15m, exp_alerts: []}

  - name: rejecting ignores records of forgotten parties
    interval: 1m
    input_series:
      - {series: 'edgeprint_events_total{job="edgeprint", instance="a"}', values: 0+100x20}
      - {series: 'edgeprint_rejected_total{job="edgeprint", instance="a", cause="erased"}', values: 0+50x20}
    alert_rule_test:
      - {alertname: EdgeprintRejecting, eval_time: 15m, exp_alerts: []}

  - name: no checkpoint fires when ticks run without one
    interval: 1m
    input_series:
      - {series: 'edgeprint_checkpoint_time_seconds{job="edgeprint", instance="a"}', values: 0x60}
      - {series: 'edgeprint_ticks_total{job="edgeprint", instance="a"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: EdgeprintNoCheckpoint, eval_time: 40m, exp_alerts: []}
      - alertname: EdgeprintNoCheckpoint
        eval_time: 41m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: Half an hour of work is in no checkpoint

  - name: no checkpoint ignores an idle service
    interval: 1m
    input_series:
      - {series: 'edgeprint_checkpoint_time_seconds{job="edgeprint", instance="a"}', values: 0x60}
      - {series: 'edgeprint_ticks_total{job="edgeprint", instance="a"}', values: 10x60}
    alert_rule_test:
      - {alertname: EdgeprintNoCheckpoint, eval_time: 50m, exp_alerts: []}

  - name: no checkpoint ignores regular checkpoints
    interval: 1m
    input_series:
      - {series: 'edgeprint_checkpoint_time_seconds{job="edgeprint", instance="a"}', values: 0+60x60}
      - {series: 'edgeprint_ticks_total{job="edgeprint", instance="a"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: EdgeprintNoCheckpoint, eval_time: 50m, exp_alerts: []}

  - name: no labels fires on an empty support set
    interval: 1m
    input_series:
      - {series: 'edgeprint_support_anomalous{job="edgeprint", instance="a"}', values: 0x70}
    alert_rule_test:
      - {alertname: EdgeprintNoLabels, eval_time: 59m, exp_alerts: []}
      - alertname: EdgeprintNoLabels
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: edgeprint, instance: a}
            exp_annotations:
              summary: No anomalous label counts, so scores only say what is unusual

  - name: no labels ignores a support set with a member
    interval: 1m
    input_series:
      - {series: 'edgeprint_support_anomalous{job="edgeprint", instance="a"}', values: 1x70}
    alert_rule_test:
      - {alertname: EdgeprintNoLabels, eval_time: 65m, exp_alerts: []}
