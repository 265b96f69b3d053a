# docs/alerts.md says what to do about each. Keep `spec` last: Compose takes what follows it as a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rulestream
  labels: {app.kubernetes.io/name: rulestream}
spec:
  groups:
    - name: rulestream
      rules:
        - alert: RulestreamDown
          expr: |
            max by (namespace) (up{job="rulestream"}) == 0
            or sum by (namespace) (rulestream_table_rows{table="partitions"}) == 0
            or absent(up{job="rulestream"})
          for: 5m
          labels: {severity: critical}
          annotations: {summary: No worker is serving events.}

        - alert: RulestreamWorkerDown
          expr: up{job="rulestream"} == 0 or changes(process_start_time_seconds{job="rulestream"}[30m]) > 3
          for: 10m
          labels: {severity: warning}
          annotations: {summary: A worker is down or keeps restarting.}

        - alert: RulestreamEventsStopped
          expr: |
            sum by (namespace) (rate(rulestream_events_total[5m])) == 0
            and sum by (namespace) (rate(rulestream_events_total[1d])) > 1
          for: 10m
          labels: {severity: warning}
          annotations: {summary: Events have stopped arriving.}

        - alert: RulestreamLagging
          expr: max by (namespace, topic) (rulestream_lag_records{topic!~".*-changelog"}) > 5000
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "A worker stays over 5,000 records behind."}

        - alert: RulestreamRecordsExpired
          # A worker has no such series until its first loss, and `increase` cannot see a first value.
          expr: |
            sum by (namespace, topic) (
              increase(rulestream_expired_total[1h]) > 0
              or rulestream_expired_total unless last_over_time(rulestream_expired_total[1h] offset 1h)
            )
          labels: {severity: critical}
          annotations: {summary: Kafka deleted records before they were read.}

        - alert: RulestreamSlowAnswers
          expr: |
            histogram_quantile(0.99, sum by (namespace, le) (rate(rulestream_response_seconds_bucket[5m]))) > 0.25
          for: 10m
          labels: {severity: warning}
          annotations: {summary: Over 1% of answers take more than 250 ms.}

        - alert: RulestreamDegradedAnswers
          expr: |
            sum by (namespace) (rate(rulestream_http_requests_total{outcome="degraded"}[5m]))
            / sum by (namespace) (rate(rulestream_http_requests_total[5m])) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations: {summary: Over 5% of HTTP answers lack the visitor's history.}

        - alert: RulestreamRejections
          expr: |
            sum by (namespace) (rate(rulestream_rejected_total[5m]))
            / sum by (namespace) (rate(rulestream_events_total[5m])) > 0.01
          for: 10m
          labels: {severity: warning}
          annotations: {summary: Over one record is refused for each 100 accepted.}

        - alert: RulestreamBudgetMisses
          expr: |
            sum by (namespace, source) (rate(rulestream_budget_misses_total[10m]))
            / on (namespace) group_left sum by (namespace) (rate(rulestream_events_total[10m])) > 0.1
          for: 30m
          labels: {severity: warning}
          annotations: {summary: Mining runs out of budget more than once in 10 events.}

        - alert: RulestreamStaleRules
          expr: |
            max by (namespace) (rulestream_rules_stale_seconds) > 60
            or histogram_quantile(0.9, sum by (namespace, le) (rate(rulestream_freshness_seconds_bucket[5m]))) > 60
          for: 10m
          labels: {severity: warning}
          annotations: {summary: New counts take over a minute to reach the rules.}

        - alert: RulestreamHitRateFalling
          # Workers that have had no hit since they started have no series of hits, which counts as zero.
          expr: |
            (
              sum by (namespace) (rate(rulestream_hits_total[1h]))
              or 0 * sum by (namespace) (rulestream_predictions_total)
            ) / sum by (namespace) (rate(rulestream_predictions_total[1h]))
            < 0.7 * sum by (namespace) (rate(rulestream_hits_total[1d]))
            / sum by (namespace) (rate(rulestream_predictions_total[1d]))
            and sum by (namespace) (increase(rulestream_predictions_total[1h])) > 1000
          for: 30m
          labels: {severity: warning}
          annotations: {summary: The last hour's hit rate is under 70% of the last day's.}
