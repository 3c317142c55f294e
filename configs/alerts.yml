# Prometheus alert rules for keybound. docs/metrics.md explains the metrics.
groups:
  - name: keybound
    rules:
      - alert: KeyboundUpstreamDown
        expr: keybound_upstream_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis"
          description: Clients of this keybound get errors. Its log and /readyz say why.

      - alert: KeyboundRefusingWrites
        # The second half catches a rule's first refusal, which increase() cannot see.
        expr: |
          increase(keybound_refusals_total[5m]) > 0
          or (keybound_refusals_total unless keybound_refusals_total offset 5m)
        labels: {severity: critical}
        annotations:
          summary: "Commands under {{ $labels.rule }} are refused as {{ $labels.kind }}"
          description: The application gets POLICY errors. /findings names the client and the fix.

      - alert: KeyboundP1Finding
        expr: time() - keybound_finding_last_seen_timestamp_seconds{severity="P1"} < 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} under {{ $labels.rule }} in the last hour"
          description: /findings names the client, the command and the fix.

      - alert: KeyboundP1InStoredKeys
        expr: keybound_scan_violations{severity="P1", action="reported"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The last sweep counted {{ $value }} of {{ $labels.kind }} under {{ $labels.rule }}"
          description: These keys are in Redis already. `keybound sweep` shows what it can put right.

      - alert: KeyboundLateRepairsFailing
        expr: increase(keybound_late_repair_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not make repairs that were due"
          description: Keys were left unbounded. Check the rights of the upstream URL's user, then run `keybound sweep --apply`.

      - alert: KeyboundCannotCheck
        expr: rate(keybound_unchecked_total{reason=~"no_rights|redis_down|queue_full"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} leaves writes unchecked: {{ $labels.reason }}"
          description: Findings may be missing for as long as this lasts.

      - alert: KeyboundReloadFailed
        expr: keybound_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs an old policy"
          description: The policy file has errors, so the next restart will fail. `keybound check` lists them.

      - alert: KeyboundPoliciesDiffer
        expr: count by (job) (count by (job, hash) (keybound_policy_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The keybounds of {{ $labels.job }} run different policies"
          description: Compare the hash label of keybound_policy_info, and reload those that are behind.

      - alert: KeyboundSweepFailing
        expr: increase(keybound_sweeps_total{result="failure"}[6h]) > 0 unless ignoring (result) increase(keybound_sweeps_total{result="success"}[6h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Every sweep of {{ $labels.instance }} in six hours has failed"
          description: Retention is not being applied. The log says why.

      - alert: KeyboundStateNotSaved
        expr: rate(keybound_state_save_failures_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its state file"
          description: Findings since the last save will be lost at the next restart. The log says why.

      - alert: KeyboundSlowCommands
        expr: histogram_quantile(0.99, rate(keybound_command_duration_seconds_bucket[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "1% of the commands through {{ $labels.instance }} take over 50 ms"
          description: The time includes Redis's own. Look at its SLOWLOG, and at keybound's CPU.
