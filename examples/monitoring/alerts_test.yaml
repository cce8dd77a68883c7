# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: only a leak that is near its limit fires
    interval: 1m
    input_series:
      - {series: 'leakguard_verdict{instance="near", resource="fds", verdict="leak"}', values: 0 0 1 1 0}
      - {series: 'leakguard_time_to_limit_seconds{instance="near", resource="fds"}', values: 3600x4}
      - {series: 'leakguard_verdict{instance="near", resource="heap", verdict="leak"}', values: 0x4}
      - {series: 'leakguard_verdict{instance="near", resource="heap", verdict="growing"}', values: 1x4}
      - {series: 'leakguard_time_to_limit_seconds{instance="near", resource="heap"}', values: 60x4}
      - {series: 'leakguard_verdict{instance="far", resource="fds", verdict="leak"}', values: 1x4}
      - {series: 'leakguard_time_to_limit_seconds{instance="far", resource="fds"}', values: 86400x4}
      - {series: 'leakguard_verdict{instance="unlimited", resource="goroutines", verdict="leak"}', values: 1x4}
    alert_rule_test:
      - {alertname: LeakguardLeakNearLimit, eval_time: 1m}
      - alertname: LeakguardLeakNearLimit
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: near, resource: fds}
            exp_annotations:
              summary: A leak will reach its limit within six hours.
              description: fds in near is leaking, and reaches its limit in about 1h 0m 0s.
              runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardleaknearlimit
      - {alertname: LeakguardLeakNearLimit, eval_time: 4m}

  - name: a leak that stands fires without a limit
    interval: 1m
    input_series:
      - {series: 'leakguard_verdict{instance="unlimited", resource="heap", verdict="leak"}', values: 1x20}
      - {series: 'leakguard_verdict{instance="withdrawn", resource="heap", verdict="leak"}', values: 1x10 0x9}
      - {series: 'leakguard_verdict{instance="withdrawn", resource="fds", verdict="growing"}', values: 1x20}
    alert_rule_test:
      - {alertname: LeakguardLeaking, eval_time: 10m}
      - alertname: LeakguardLeaking
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: unlimited, resource: heap, verdict: leak}
            exp_annotations:
              summary: A program is leaking.
              description: heap in unlimited keeps growing.
              runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardleaking

  - name: a tight limit fires once it has lasted
    interval: 1m
    input_series:
      - {series: 'leakguard_verdict{instance="a", resource="memory", verdict="tight"}', values: 1x20}
      - {series: 'leakguard_verdict{instance="b", resource="memory", verdict="tight"}', values: 1x10 0x9}
      - {series: 'leakguard_verdict{instance="b", resource="memory", verdict="stable"}', values: 0x10 1x9}
    alert_rule_test:
      - {alertname: LeakguardLimitTooTight, eval_time: 10m}
      - alertname: LeakguardLimitTooTight
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, resource: memory, verdict: tight}
            exp_annotations:
              summary: A limit is too low for a program that is not leaking.
              description: memory in a stays close to its limit.
              runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardlimittootight

  - name: the second restart fires, and holds while the container is down
    interval: 1m
    input_series:
      - {series: 'leakguard_recent_restarts{instance="a"}', values: 1x4 2 2 stale _ _ 1x20}
    alert_rule_test:
      - {alertname: LeakguardRestartingOften, eval_time: 4m}
      - alertname: LeakguardRestartingOften
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A program keeps restarting to get away from a leak.
              description: a has restarted itself 2 times within the guard's window.
              runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardrestartingoften
      - {alertname: LeakguardRestartingOften, eval_time: 25m}

  - name: a guard is blind if reads fail or sampling stops
    interval: 1m
    input_series:
      - {series: 'leakguard_blind{instance="denied", resource="memory"}', values: 1x30}
      - {series: 'leakguard_last_sample_timestamp_seconds{instance="denied"}', values: 0+60x30}
      - {series: 'leakguard_last_sample_timestamp_seconds{instance="stalled"}', values: 0 60 120x28}
      - {series: 'leakguard_blind{instance="hiccup", resource="fds"}', values: 0x20 1x5 0x3}
      - {series: 'leakguard_last_sample_timestamp_seconds{instance="gone"}', values: 0 60 120 stale}
      - {series: 'leakguard_last_sample_timestamp_seconds{instance="new"}', values: _x30 1800}
      - {series: 'leakguard_samples_total{instance="switched-off"}', values: 0x30}
    alert_rule_test:
      - {alertname: LeakguardBlind, eval_time: 5m}
      - alertname: LeakguardBlind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: denied, resource: memory}
            exp_annotations:
              summary: The guard cannot see, so a leak would go unnoticed.
              description: The guard in denied cannot read memory.
              runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardblind
          - exp_labels: {severity: warning, instance: stalled}
            exp_annotations:
              summary: The guard cannot see, so a leak would go unnoticed.
              description: The guard in stalled has stopped sampling.
              runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardblind
