# Run with: promtool test rules audit/testdata/alerts-test.yml
rule_files: [../../configs/alerts.yml]
tests:
  - name: a rule's first refusal fires, and the alert ends when refusals do
    interval: 1m
    input_series:
      - series: keybound_refusals_total{kind="denied", rule="r"}
        values: _x9 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="KeyboundRefusingWrites", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: "{}", value: 1}]
      - expr: count(ALERTS)
        eval_time: 20m
        exp_samples: []

  - name: a P1 finding fires for an hour, and a P2 one never
    interval: 1m
    input_series:
      - series: keybound_finding_last_seen_timestamp_seconds{kind="missing-ttl", rule="r", severity="P1"}
        values: 60x90
      - series: keybound_finding_last_seen_timestamp_seconds{kind="ttl-too-long", rule="r", severity="P2"}
        values: 60x90
    promql_expr_test:
      - expr: count by (alertname, kind) (ALERTS)
        eval_time: 30m
        exp_samples: [{labels: '{alertname="KeyboundP1Finding", kind="missing-ttl"}', value: 1}]
      - expr: count(ALERTS)
        eval_time: 70m
        exp_samples: []

  - name: sweeps that fail fire only where none succeeds
    interval: 10m
    input_series:
      - {series: 'keybound_sweeps_total{instance="a", result="failure"}', values: 0+1x10}
      - {series: 'keybound_sweeps_total{instance="a", result="success"}', values: 0x10}
      - {series: 'keybound_sweeps_total{instance="b", result="failure"}', values: 0+1x10}
      - {series: 'keybound_sweeps_total{instance="b", result="success"}', values: 0+1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS)
        eval_time: 60m
        exp_samples: [{labels: '{alertname="KeyboundSweepFailing", instance="a"}', value: 1}]

  - name: two policies in one job fire after half an hour
    interval: 1m
    input_series:
      - {series: 'keybound_policy_info{job="j", instance="a", hash="1"}', values: 1x40}
      - {series: 'keybound_policy_info{job="j", instance="b", hash="2"}', values: 1x40}
      - {series: 'keybound_policy_info{job="k", instance="c", hash="1"}', values: 1x40}
      - {series: 'keybound_policy_info{job="k", instance="d", hash="1"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="KeyboundPoliciesDiffer", job="j"}', value: 1}]
