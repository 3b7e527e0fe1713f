# Each alert has a case in alerts_test.yml, and an entry in docs/guides/operations/runbook.md.
groups:
  - name: cns
    rules:
      - alert: CnsServiceDown
        expr: up{job="cns"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} is down."
          runbook: docs/guides/operations/runbook.md#cnsservicedown

      - alert: CnsNoServices
        expr: absent(up{job="cns"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has found no service to scrape.
          runbook: docs/guides/operations/runbook.md#cnsnoservices

      # Against the sample's own time, so that a long scrape interval does not look like a stall.
      - alert: CnsServiceStalled
        expr: timestamp(cns_last_progress_timestamp_seconds) - cns_last_progress_timestamp_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has made no progress for {{ $value | humanizeDuration }}."
          runbook: docs/guides/operations/runbook.md#cnsservicestalled

      # A service that keeps starting afresh turns its loop each time, so it never looks stalled.
      - alert: CnsServiceFailing
        expr: increase(cns_service_faults_total[5m]) > 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} keeps starting afresh after disk errors."
          runbook: docs/guides/operations/runbook.md#cnsservicefailing

      - alert: CnsOldBacklog
        expr: cns_inbox_oldest_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A packet has waited in an inbox for {{ $value | humanizeDuration }}."
          runbook: docs/guides/operations/runbook.md#cnsoldbacklog

      - alert: CnsMailboxUnreachable
        expr: cns_mailboxes_unreachable > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Mailboxes out of reach: {{ $value }}."
          runbook: docs/guides/operations/runbook.md#cnsmailboxunreachable

      - alert: CnsDeadLetters
        expr: cns_dead_letters > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Dead letters waiting: {{ $value }}."
          runbook: docs/guides/operations/runbook.md#cnsdeadletters

      - alert: CnsSignatureFailures
        expr: increase(cns_packets_refused_total{cause="signature"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Packets were refused for their signatures in the last 10 minutes.
          runbook: docs/guides/operations/runbook.md#cnssignaturefailures

      # pincher has a histogram of the same name, which stops at the decision. nmi's is the whole arc.
      - alert: CnsReflexSlow
        expr: histogram_quantile(0.99, rate(cns_reflex_latency_seconds_bucket{service="nmi"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Reflexes take {{ $value | humanizeDuration }} at p99, which is over 50ms."
          runbook: docs/guides/operations/runbook.md#cnsreflexslow

      # -1 is no limit.
      - alert: CnsBudgetSpent
        expr: cns_budget_remaining_calls == 0 or cns_budget_remaining_tokens == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tier }} has spent its budget for the hour."
          runbook: docs/guides/operations/runbook.md#cnsbudgetspent

      - alert: CnsHumanQuestionWaiting
        expr: cns_human_question_oldest_age_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "A question has waited {{ $value | humanizeDuration }} for a person."
          runbook: docs/guides/operations/runbook.md#cnshumanquestionwaiting

      - alert: CnsLedgerLag
        expr: cns_ledger_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The ledger has been behind the journal for {{ $value | humanizeDuration }}."
          runbook: docs/guides/operations/runbook.md#cnsledgerlag

      - alert: CnsLinkBehind
        expr: cns_link_up == 0 or cns_link_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The link to {{ $labels.peer }} is down or behind."
          runbook: docs/guides/operations/runbook.md#cnslinkbehind

      - alert: CnsA2aAgentDown
        expr: cns_a2a_agents_down > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The address or token fails for {{ $value }} of the A2A agents elsewhere."
          runbook: docs/guides/operations/runbook.md#cnsa2aagentdown

      # The trend counts only once the disk is well used, so that one large copy raises nothing.
      - alert: CnsDiskFilling
        expr: |
          cns_disk_free_bytes / cns_disk_size_bytes < 0.1
          or cns_disk_free_inodes / cns_disk_inodes < 0.1
          or (cns_disk_free_bytes / cns_disk_size_bytes < 0.4 and predict_linear(cns_disk_free_bytes[1h], 6 * 3600) < 0)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The bus's disk is filling, with {{ $value | humanizePercentage }} of its space or inodes left."
          runbook: docs/guides/operations/runbook.md#cnsdiskfilling

      # The poller's forecast, which knows that readings' history stops at its budget. Eight days leave a week.
      - alert: CnsDiskFullSoon
        expr: cns_disk_full_in_seconds <= 8 * 86400 and cns_disk_forecast_settled == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The bus's disk will be full in {{ $value | humanizeDuration }}."
          runbook: docs/guides/operations/runbook.md#cnsdiskfullsoon
