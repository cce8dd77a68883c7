# Alerting rules for leakguard's metrics. Load the file with rule_files, or put
# "groups" under the spec of a PrometheusRule.
groups:
  - name: leakguard
    rules:
      # No "for": the guard has already waited before it says leak.
      - alert: LeakguardLeakNearLimit
        expr: |
          leakguard_time_to_limit_seconds < 6 * 3600
          and ignoring (verdict) leakguard_verdict{verdict="leak"} == 1
        labels:
          severity: critical
        annotations:
          summary: A leak will reach its limit within six hours.
          description: >-
            {{ $labels.resource }} in {{ $labels.instance }} is leaking, and reaches
            its limit in about {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardleaknearlimit

      # It needs no limit, and so no forecast.
      - alert: LeakguardLeaking
        expr: leakguard_verdict{verdict="leak"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A program is leaking.
          description: >-
            {{ $labels.resource }} in {{ $labels.instance }} keeps growing.
          runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardleaking

      - alert: LeakguardLimitTooTight
        expr: leakguard_verdict{verdict="tight"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A limit is too low for a program that is not leaking.
          description: >-
            {{ $labels.resource }} in {{ $labels.instance }} stays close to its limit.
          runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardlimittootight

      # The series is missing while the container is down, which is no recovery.
      - alert: LeakguardRestartingOften
        expr: max_over_time(leakguard_recent_restarts[10m]) >= 2
        labels:
          severity: warning
        annotations:
          summary: A program keeps restarting to get away from a leak.
          description: >-
            {{ $labels.instance }} has restarted itself {{ $value }} times within the
            guard's window.
          runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardrestartingoften

      # Either a resource can no longer be read, or sampling has stopped. For an
      # Interval of more than a few minutes, widen the range.
      - alert: LeakguardBlind
        expr: |
          leakguard_blind == 1
          or changes(leakguard_last_sample_timestamp_seconds[10m]) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The guard cannot see, so a leak would go unnoticed.
          description: >-
            The guard in {{ $labels.instance }}
            {{ with $labels.resource }}cannot read {{ . }}{{ else }}has stopped sampling{{ end }}.
          runbook_url: https://github.com/leakguard/go-leakguard/blob/main/docs/runbook.md#leakguardblind
