# For `promtool test rules`. Each fault has a twin just short of it, in the namespace "fine", which must not fire.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: workers are down, or hold no partition
    interval: 1m
    input_series:
      - {series: 'up{job="rulestream", namespace="down", instance="a"}', values: 0x20}
      - {series: 'up{job="rulestream", namespace="idle", instance="a"}', values: 1x20}
      - {series: 'rulestream_table_rows{namespace="idle", table="partitions"}', values: 0x20}
      - {series: 'up{job="rulestream", namespace="fine", instance="a"}', values: 1x20}
      - {series: 'up{job="rulestream", namespace="fine", instance="b"}', values: 1x5 0x7 1x8}
      - {series: 'rulestream_table_rows{namespace="fine", table="partitions"}', values: 8x20}
      - {series: 'process_start_time_seconds{job="rulestream", namespace="idle", instance="a"}', values: 1+60x20}
      - {series: 'process_start_time_seconds{job="rulestream", namespace="fine", instance="b"}', values: 1x5 9x15}
    alert_rule_test:
      - {alertname: RulestreamDown, eval_time: 4m}
      - alertname: RulestreamDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {namespace: down, severity: critical}
            exp_annotations: &down {summary: No worker is serving events.}
          - {exp_labels: {namespace: idle, severity: critical}, exp_annotations: *down}
      - alertname: RulestreamWorkerDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: rulestream, namespace: down, instance: a, severity: warning}
            exp_annotations: &worker {summary: A worker is down or keeps restarting.}
          - exp_labels: {job: rulestream, namespace: idle, instance: a, severity: warning}
            exp_annotations: *worker

  - name: there are no workers at all
    interval: 1m
    alert_rule_test:
      - alertname: RulestreamDown
        eval_time: 6m
        exp_alerts: [{exp_labels: {job: rulestream, severity: critical}, exp_annotations: *down}]

  - name: a busy site falls silent, and a quiet one may
    interval: 1m
    input_series:
      - {series: 'rulestream_events_total{namespace="shop"}', values: 0+6000x1440 8640000x20}
      - {series: 'rulestream_events_total{namespace="fine"}', values: 0+30x1440 43200x20}
    alert_rule_test:
      - {alertname: RulestreamEventsStopped, eval_time: 1440m}
      - alertname: RulestreamEventsStopped
        eval_time: 1460m
        exp_alerts:
          - exp_labels: &shop {namespace: shop, severity: warning}
            exp_annotations: {summary: Events have stopped arriving.}

  - name: a worker falls behind and loses records
    interval: 1m
    input_series:
      - {series: 'rulestream_lag_records{namespace="shop", topic="events"}', values: 6000x20}
      - {series: 'rulestream_lag_records{namespace="fine", topic="events"}', values: 4000x20}
      - {series: 'rulestream_lag_records{namespace="fine", topic="count-changelog"}', values: 90000x20}
      - {series: 'rulestream_expired_total{namespace="shop", topic="events"}', values: _x10 7x120 9x10}
    alert_rule_test:
      - alertname: RulestreamLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: shop, topic: events, severity: warning}
            exp_annotations: {summary: "A worker stays over 5,000 records behind."}
      - alertname: RulestreamRecordsExpired
        eval_time: 12m
        exp_alerts: &expired
          - exp_labels: {namespace: shop, topic: events, severity: critical}
            exp_annotations: {summary: Kafka deleted records before they were read.}
      - {alertname: RulestreamRecordsExpired, eval_time: 100m}
      - {alertname: RulestreamRecordsExpired, eval_time: 135m, exp_alerts: *expired}

  - name: answers are slow or degraded
    interval: 1m
    input_series:
      - {series: 'rulestream_response_seconds_bucket{namespace="shop", le="0.25"}', values: 0+980x20}
      - {series: 'rulestream_response_seconds_bucket{namespace="shop", le="0.5"}', values: 0+1000x20}
      - {series: 'rulestream_response_seconds_bucket{namespace="shop", le="+Inf"}', values: 0+1000x20}
      - {series: 'rulestream_response_seconds_bucket{namespace="fine", le="0.25"}', values: 0+995x20}
      - {series: 'rulestream_response_seconds_bucket{namespace="fine", le="0.5"}', values: 0+1000x20}
      - {series: 'rulestream_response_seconds_bucket{namespace="fine", le="+Inf"}', values: 0+1000x20}
      - {series: 'rulestream_http_requests_total{namespace="shop", outcome="own"}', values: 0+94x20}
      - {series: 'rulestream_http_requests_total{namespace="shop", outcome="degraded"}', values: 0+6x20}
      - {series: 'rulestream_http_requests_total{namespace="fine", outcome="own"}', values: 0+96x20}
      - {series: 'rulestream_http_requests_total{namespace="fine", outcome="degraded"}', values: 0+4x20}
    alert_rule_test:
      - alertname: RulestreamSlowAnswers
        eval_time: 15m
        exp_alerts: [{exp_labels: *shop, exp_annotations: {summary: Over 1% of answers take more than 250 ms.}}]
      - alertname: RulestreamDegradedAnswers
        eval_time: 15m
        exp_alerts:
          - {exp_labels: *shop, exp_annotations: {summary: Over 5% of HTTP answers lack the visitor's history.}}

  - name: records are refused, even all of them, and mining runs out of budget
    interval: 1m
    input_series:
      - {series: 'rulestream_events_total{namespace="shop"}', values: 0+1000x40}
      - {series: 'rulestream_events_total{namespace="fine"}', values: 0+1000x40}
      - {series: 'rulestream_events_total{namespace="broken"}', values: 0x40}
      - {series: 'rulestream_rejected_total{namespace="shop"}', values: 0+12x40}
      - {series: 'rulestream_rejected_total{namespace="fine"}', values: 0+8x40}
      - {series: 'rulestream_rejected_total{namespace="broken"}', values: 0+8x40}
      - {series: 'rulestream_budget_misses_total{namespace="shop", source="asarm"}', values: 0+120x40}
      - {series: 'rulestream_budget_misses_total{namespace="fine", source="asarm"}', values: 0+80x40}
    alert_rule_test:
      - alertname: RulestreamRejections
        eval_time: 15m
        exp_alerts:
          - {exp_labels: *shop, exp_annotations: &refused {summary: Over one record is refused for each 100 accepted.}}
          - {exp_labels: {namespace: broken, severity: warning}, exp_annotations: *refused}
      - alertname: RulestreamBudgetMisses
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: shop, source: asarm, severity: warning}
            exp_annotations: {summary: Mining runs out of budget more than once in 10 events.}

  - name: rules are not mined, or mined late
    interval: 1m
    input_series:
      - {series: 'rulestream_rules_stale_seconds{namespace="shop"}', values: 0+60x20}
      - {series: 'rulestream_rules_stale_seconds{namespace="fine"}', values: 50x20}
      - {series: 'rulestream_freshness_seconds_bucket{namespace="late", le="60.0"}', values: 0+85x20}
      - {series: 'rulestream_freshness_seconds_bucket{namespace="late", le="300.0"}', values: 0+100x20}
      - {series: 'rulestream_freshness_seconds_bucket{namespace="late", le="+Inf"}', values: 0+100x20}
      - {series: 'rulestream_freshness_seconds_bucket{namespace="fine", le="60.0"}', values: 0+95x20}
      - {series: 'rulestream_freshness_seconds_bucket{namespace="fine", le="300.0"}', values: 0+100x20}
      - {series: 'rulestream_freshness_seconds_bucket{namespace="fine", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: RulestreamStaleRules
        eval_time: 15m
        exp_alerts:
          - {exp_labels: *shop, exp_annotations: &stale {summary: New counts take over a minute to reach the rules.}}
          - {exp_labels: {namespace: late, severity: warning}, exp_annotations: *stale}

  - name: a hit rate of 50% falls to 20%, to 40%, to nothing after a restart, and on too few lists to tell
    interval: 1m
    input_series:
      - {series: 'rulestream_predictions_total{namespace="shop"}', values: 0+100x1560}
      - {series: 'rulestream_hits_total{namespace="shop"}', values: 0+50x1440 72020+20x119}
      - {series: 'rulestream_predictions_total{namespace="fine"}', values: 0+100x1560}
      - {series: 'rulestream_hits_total{namespace="fine"}', values: 0+50x1440 72040+40x119}
      - {series: 'rulestream_predictions_total{namespace="broken"}', values: 0+100x1440 0+100x119}
      - {series: 'rulestream_hits_total{namespace="broken"}', values: 0+50x1440}
      - {series: 'rulestream_predictions_total{namespace="small"}', values: 0+10x1560}
      - {series: 'rulestream_hits_total{namespace="small"}', values: 0+5x1440 7202+2x119}
    alert_rule_test:
      - {alertname: RulestreamHitRateFalling, eval_time: 24h}
      - alertname: RulestreamHitRateFalling
        eval_time: 26h
        exp_alerts:
          - exp_labels: *shop
            exp_annotations: &falling {summary: The last hour's hit rate is under 70% of the last day's.}
          - {exp_labels: {namespace: broken, severity: warning}, exp_annotations: *falling}
