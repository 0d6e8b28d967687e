# Scrape each application as a job of its own, whose name begins with "liftstream".
groups:
  - name: liftstream-workers
    rules:
      - alert: LiftstreamDown
        expr: sum by (job) (up{job=~"liftstream.*"}) == 0 or absent(up{job=~"liftstream.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers. Start one before retention deletes unread input.

      - alert: LiftstreamWorkerDown
        expr: up{job=~"liftstream.*"} == 0 and on (job) up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its last log line says why it stopped."

      - alert: LiftstreamWorkerStuck
        expr: time() - liftstream_last_turn_timestamp_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The loop of {{ $labels.instance }} has stood still for five minutes. Restart it.

      - alert: LiftstreamWorkerNotReady
        expr: liftstream_ready == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting for Kafka or restoring. Its log says which."

      - alert: LiftstreamWorkerRestarting
        expr: increase(liftstream_restarts_total[15m]) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps going back to its last commit. Its log says why."

      # A quarter of the default transaction.timeout.ms.
      - alert: LiftstreamCommitsSlow
        expr: histogram_quantile(0.9, rate(liftstream_commit_seconds_bucket[5m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits of {{ $labels.instance }} are slow. Check the brokers and its disk.

  - name: liftstream-stream
    rules:
      # ">= 0" drops an unknown lag, which is NaN and would hide the other workers'.
      - record: job_topic:liftstream_lag_messages:sum
        expr: sum by (job, topic) (liftstream_lag_messages >= 0)

      # A backlog that shrinks, as when history is loaded, is no trouble.
      - alert: LiftstreamFallingBehind
        expr: >-
          job_topic:liftstream_lag_messages:sum > 100000
          and deriv(job_topic:liftstream_lag_messages:sum[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog of {{ $labels.topic }} is not shrinking. Add workers.

      # Keep the hour well above join.lateness. Time that gains on the clock is catching up.
      - alert: LiftstreamTimeHeld
        expr: >-
          max by (job) (
            liftstream_watermark_delay_seconds > 3600
            and deriv(liftstream_watermark_delay_seconds[10m]) >= 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Windows are not closing. `liftstream status` says what time is waiting for.

      # Only NaN differs from itself.
      - alert: LiftstreamTimeUnknown
        expr: >-
          sum by (job) (
            liftstream_open_windows > 0
            and liftstream_watermark_delay_seconds != liftstream_watermark_delay_seconds
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Time has not begun to move. `liftstream status` says what it is waiting for.

  # Metrics name no experiment, so these point to the page, which has each alert's message.
  - name: liftstream-alerts
    rules:
      - alert: LiftstreamInputFaulty
        expr: >-
          sum by (job, kind) (increase(liftstream_alerts_total{
            kind=~"silent_topic|late_outcomes|unmatched_outcomes|rejects"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The input raised {{ $labels.kind }}. The page says what to do.

      - alert: LiftstreamExperimentUnsound
        expr: >-
          sum by (job, kind) (increase(liftstream_alerts_total{
            kind=~"sample_ratio|overlap|crossover|attrition"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: An experiment raised {{ $labels.kind }}, and may mislead. The page says which.

      - alert: LiftstreamPluginFailed
        expr: sum by (job, kind) (increase(liftstream_alerts_total{kind="plugin_failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: An estimator is disabled. The page says which, and why.

      - alert: LiftstreamDrift
        expr: sum by (job, kind) (increase(liftstream_alerts_total{kind=~".+_drift"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: An experiment raised {{ $labels.kind }}. The page says which.
