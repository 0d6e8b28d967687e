# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one worker goes, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="liftstream", instance="a"}', values: 1 0x30}
      - {series: 'up{job="liftstream", instance="b"}', values: 1x10 0x20}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
      - {series: 'up{job="other", instance="d"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: LiftstreamWorkerDown}
      - eval_time: 10m
        alertname: LiftstreamWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: liftstream, instance: a}
            exp_annotations:
              summary: a does not answer. Its last log line says why it stopped.
      - {eval_time: 10m, alertname: LiftstreamDown}
      - {eval_time: 20m, alertname: LiftstreamWorkerDown}
      - eval_time: 20m
        alertname: LiftstreamDown
        exp_alerts:
          - exp_labels: {severity: critical, job: liftstream}
            exp_annotations: &down
              summary: No worker answers. Start one before retention deletes unread input.

  - name: discovery finds no worker
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: LiftstreamDown
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}

  - name: worker a is unwell in every way, and b only briefly
    interval: 1m
    input_series:
      - {series: 'liftstream_last_turn_timestamp_seconds{instance="a"}', values: 0x20}
      - {series: 'liftstream_last_turn_timestamp_seconds{instance="b"}', values: 0+60x20}
      - {series: 'liftstream_ready{instance="a"}', values: 0x20}
      - {series: 'liftstream_ready{instance="b"}', values: 1x10 0x10}
      - {series: 'liftstream_restarts_total{instance="a"}', values: 0+1x20}
      - {series: 'liftstream_restarts_total{instance="b"}', values: 0x10 2x10}
      - {series: 'liftstream_commit_seconds_bucket{instance="a", le="2.5"}', values: 0+5x20}
      - {series: 'liftstream_commit_seconds_bucket{instance="a", le="5"}', values: 0+10x20}
      - {series: 'liftstream_commit_seconds_bucket{instance="a", le="+Inf"}', values: 0+10x20}
      - {series: 'liftstream_commit_seconds_bucket{instance="b", le="2.5"}', values: 0+99x20}
      - {series: 'liftstream_commit_seconds_bucket{instance="b", le="5"}', values: 0+100x20}
      - {series: 'liftstream_commit_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LiftstreamWorkerStuck
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: The loop of a has stood still for five minutes. Restart it.
      - eval_time: 20m
        alertname: LiftstreamWorkerNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a is waiting for Kafka or restoring. Its log says which.
      - eval_time: 20m
        alertname: LiftstreamWorkerRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a keeps going back to its last commit. Its log says why.
      - eval_time: 20m
        alertname: LiftstreamCommitsSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Commits of a are slow. Check the brokers and its disk.

  - name: only a large backlog that does not shrink, whatever another worker knows
    interval: 1m
    input_series:
      - {series: 'liftstream_lag_messages{instance="a", topic="growing"}', values: 200000+1000x20}
      - series: 'liftstream_lag_messages{instance="b", topic="growing"}'
        values: &unknown NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
      - {series: 'liftstream_lag_messages{instance="a", topic="history"}', values: 900000-1000x20}
      - {series: 'liftstream_lag_messages{instance="a", topic="small"}', values: 10+10x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LiftstreamFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, topic: growing}
            exp_annotations:
              summary: The backlog of growing is not shrinking. Add workers.

  - name: time that is held, but not time that keeps up or catches up
    interval: 1m
    input_series:
      - {series: 'liftstream_watermark_delay_seconds{job="held"}', values: 4000+60x20}
      - {series: 'liftstream_watermark_delay_seconds{job="well"}', values: 610x20}
      - {series: 'liftstream_watermark_delay_seconds{job="history"}', values: 900000-9000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: LiftstreamTimeHeld
        exp_alerts:
          - exp_labels: {severity: warning, job: held}
            exp_annotations:
              summary: Windows are not closing. `liftstream status` says what time is waiting for.

  - name: windows that wait for a first watermark, but not a worker without any
    interval: 4m
    input_series:
      - {series: 'liftstream_watermark_delay_seconds{job="waiting"}', values: *unknown}
      - {series: 'liftstream_open_windows{job="waiting"}', values: 5x20}
      - {series: 'liftstream_watermark_delay_seconds{job="idle"}', values: *unknown}
      - {series: 'liftstream_open_windows{job="idle"}', values: 0x20}
      - {series: 'liftstream_watermark_delay_seconds{job="well"}', values: 610x20}
      - {series: 'liftstream_open_windows{job="well"}', values: 5x20}
    alert_rule_test:
      - eval_time: 64m
        alertname: LiftstreamTimeUnknown
        exp_alerts:
          - exp_labels: {severity: warning, job: waiting}
            exp_annotations:
              summary: Time has not begun to move. `liftstream status` says what it is waiting for.

  - name: a worker's own alerts are passed on for an hour, and a restart raises none
    interval: 1m
    input_series:
      - {series: 'liftstream_alerts_total{kind="silent_topic"}', values: 0x4 1x70}
      - {series: 'liftstream_alerts_total{kind="rejects"}', values: 3x4 0x70}
      - {series: 'liftstream_alerts_total{kind="sample_ratio"}', values: 0x4 1x70}
      - {series: 'liftstream_alerts_total{kind="plugin_failed"}', values: 0x4 1x70}
      - {series: 'liftstream_alerts_total{kind="effect_drift"}', values: 0x4 1x70}
    alert_rule_test:
      - eval_time: 10m
        alertname: LiftstreamInputFaulty
        exp_alerts:
          - exp_labels: {severity: warning, kind: silent_topic}
            exp_annotations:
              summary: The input raised silent_topic. The page says what to do.
      - {eval_time: 70m, alertname: LiftstreamInputFaulty}
      - eval_time: 10m
        alertname: LiftstreamExperimentUnsound
        exp_alerts:
          - exp_labels: {severity: warning, kind: sample_ratio}
            exp_annotations:
              summary: An experiment raised sample_ratio, and may mislead. The page says which.
      - eval_time: 10m
        alertname: LiftstreamPluginFailed
        exp_alerts:
          - exp_labels: {severity: warning, kind: plugin_failed}
            exp_annotations:
              summary: An estimator is disabled. The page says which, and why.
      - eval_time: 10m
        alertname: LiftstreamDrift
        exp_alerts:
          - exp_labels: {severity: info, kind: effect_drift}
            exp_annotations:
              summary: An experiment raised effect_drift. The page says which.
