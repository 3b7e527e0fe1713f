# promtool test rules deploy/prometheus/alerts_test.yml
# Each case has an alert stay quiet, and then fire. A series has one value a minute.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a service stays down, while another only restarts
    interval: 1m
    input_series:
      - {series: 'up{job="cns",service="nmi"}', values: 1 1 1 0 0 0 1}
      - {series: 'up{job="cns",service="ledger"}', values: 1 0 1 1 0 1 1}
      - {series: 'up{job="other"}', values: 0x6}
    alert_rule_test:
      - {alertname: CnsServiceDown, eval_time: 1m, exp_alerts: []}
      - {alertname: CnsServiceDown, eval_time: 3m, exp_alerts: []}
      - {alertname: CnsServiceDown, eval_time: 6m, exp_alerts: []}
      - alertname: CnsServiceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: cns, service: nmi}
            exp_annotations:
              summary: "nmi is down."
              runbook: docs/guides/operations/runbook.md#cnsservicedown

  - name: nothing is discovered
    interval: 1m
    input_series:
      - {series: 'up{job="cns",service="nmi"}', values: 1 1 1 stale}
    alert_rule_test:
      - {alertname: CnsNoServices, eval_time: 2m, exp_alerts: []}
      - {alertname: CnsNoServices, eval_time: 4m, exp_alerts: []}
      - alertname: CnsNoServices
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: cns}
            exp_annotations:
              summary: "Prometheus has found no service to scrape."
              runbook: docs/guides/operations/runbook.md#cnsnoservices

  - name: a loop stops turning
    interval: 1m
    input_series:
      - {series: 'cns_last_progress_timestamp_seconds{service="transport"}', values: 0 60 120x8}
      - {series: 'cns_last_progress_timestamp_seconds{service="poller"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: CnsServiceStalled, eval_time: 4m, exp_alerts: []}
      - alertname: CnsServiceStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, service: transport}
            exp_annotations:
              summary: "transport has made no progress for 3m 0s."
              runbook: docs/guides/operations/runbook.md#cnsservicestalled

  - name: one disk error, and then many
    interval: 1m
    input_series:
      - {series: 'cns_service_faults_total{service="ledger"}', values: 0 0 1x7 30 60}
    alert_rule_test:
      - {alertname: CnsServiceFailing, eval_time: 5m, exp_alerts: []}
      - alertname: CnsServiceFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, service: ledger}
            exp_annotations:
              summary: "ledger keeps starting afresh after disk errors."
              runbook: docs/guides/operations/runbook.md#cnsservicefailing

  - name: nobody reads an inbox
    interval: 1m
    input_series:
      - {series: 'cns_inbox_oldest_age_seconds', values: 0+60x25 0}
    alert_rule_test:
      - {alertname: CnsOldBacklog, eval_time: 20m, exp_alerts: []}
      - {alertname: CnsOldBacklog, eval_time: 26m, exp_alerts: []}
      - alertname: CnsOldBacklog
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A packet has waited in an inbox for 21m 0s."
              runbook: docs/guides/operations/runbook.md#cnsoldbacklog

  - name: a mount goes away briefly, and then for long
    interval: 1m
    input_series:
      - {series: 'cns_mailboxes_unreachable', values: 1 1 0 2x8}
    alert_rule_test:
      - {alertname: CnsMailboxUnreachable, eval_time: 1m, exp_alerts: []}
      - {alertname: CnsMailboxUnreachable, eval_time: 7m, exp_alerts: []}
      - alertname: CnsMailboxUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Mailboxes out of reach: 2."
              runbook: docs/guides/operations/runbook.md#cnsmailboxunreachable

  - name: dead letters lie until they are purged
    interval: 1m
    input_series:
      - {series: 'cns_dead_letters', values: 0 3x7 0}
    alert_rule_test:
      - {alertname: CnsDeadLetters, eval_time: 5m, exp_alerts: []}
      - {alertname: CnsDeadLetters, eval_time: 9m, exp_alerts: []}
      - alertname: CnsDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Dead letters waiting: 3."
              runbook: docs/guides/operations/runbook.md#cnsdeadletters

  - name: one bad signature, among other refusals
    interval: 1m
    input_series:
      - {series: 'cns_packets_refused_total{cause="signature"}', values: 0x4 1x20}
      - {series: 'cns_packets_refused_total{cause="malformed"}', values: 0+5x25}
    alert_rule_test:
      - {alertname: CnsSignatureFailures, eval_time: 4m, exp_alerts: []}
      - {alertname: CnsSignatureFailures, eval_time: 16m, exp_alerts: []}
      - alertname: CnsSignatureFailures
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cause: signature}
            exp_annotations:
              summary: "Packets were refused for their signatures in the last 10 minutes."
              runbook: docs/guides/operations/runbook.md#cnssignaturefailures

  - name: 2 % of arcs are slow, however many quick decisions pincher makes
    interval: 1m
    input_series:
      - {series: 'cns_reflex_latency_seconds_bucket{service="nmi",le="0.05"}', values: 0+98x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="nmi",le="0.1"}', values: 0+100x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="nmi",le="+Inf"}', values: 0+100x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="pincher",le="0.05"}', values: 0+9000x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="pincher",le="0.1"}', values: 0+9000x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="pincher",le="+Inf"}', values: 0+9000x15}
    alert_rule_test:
      - {alertname: CnsReflexSlow, eval_time: 4m, exp_alerts: []}
      - alertname: CnsReflexSlow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, service: nmi}
            exp_annotations:
              summary: "Reflexes take 75ms at p99, which is over 50ms."
              runbook: docs/guides/operations/runbook.md#cnsreflexslow

  - name: 0.5 % of arcs are slow, and then there are none at all
    interval: 1m
    input_series:
      - {series: 'cns_reflex_latency_seconds_bucket{service="nmi",le="0.05"}', values: 0+199x10 1990x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="nmi",le="0.1"}', values: 0+200x10 2000x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="nmi",le="+Inf"}', values: 0+200x10 2000x15}
      - {series: 'cns_reflex_latency_seconds_bucket{service="pincher",le="0.05"}', values: 0x25}
      - {series: 'cns_reflex_latency_seconds_bucket{service="pincher",le="0.1"}', values: 0+100x25}
      - {series: 'cns_reflex_latency_seconds_bucket{service="pincher",le="+Inf"}', values: 0+100x25}
    alert_rule_test:
      - {alertname: CnsReflexSlow, eval_time: 10m, exp_alerts: []}
      - {alertname: CnsReflexSlow, eval_time: 25m, exp_alerts: []}

  - name: calls run out, while another tier has no limit
    interval: 1m
    input_series:
      - {series: 'cns_budget_remaining_calls{tier="big_lm"}', values: 2 1 0 0 0 5}
      - {series: 'cns_budget_remaining_calls{tier="small_lm"}', values: -1+0x5}
      - {series: 'cns_budget_remaining_tokens{tier="big_lm"}', values: -1+0x5}
    alert_rule_test:
      - {alertname: CnsBudgetSpent, eval_time: 2m, exp_alerts: []}
      - {alertname: CnsBudgetSpent, eval_time: 5m, exp_alerts: []}
      - alertname: CnsBudgetSpent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, tier: big_lm}
            exp_annotations:
              summary: "big_lm has spent its budget for the hour."
              runbook: docs/guides/operations/runbook.md#cnsbudgetspent

  - name: tokens run out
    interval: 1m
    input_series:
      - {series: 'cns_budget_remaining_calls{tier="small_lm"}', values: 9x5}
      - {series: 'cns_budget_remaining_tokens{tier="small_lm"}', values: 900 40 0x3}
    alert_rule_test:
      - {alertname: CnsBudgetSpent, eval_time: 1m, exp_alerts: []}
      - alertname: CnsBudgetSpent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, tier: small_lm}
            exp_annotations:
              summary: "small_lm has spent its budget for the hour."
              runbook: docs/guides/operations/runbook.md#cnsbudgetspent

  - name: a question waits until it is answered
    interval: 1m
    input_series:
      - {series: 'cns_human_question_oldest_age_seconds', values: 0+60x12 0}
    alert_rule_test:
      - {alertname: CnsHumanQuestionWaiting, eval_time: 10m, exp_alerts: []}
      - {alertname: CnsHumanQuestionWaiting, eval_time: 13m, exp_alerts: []}
      - alertname: CnsHumanQuestionWaiting
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A question has waited 11m 0s for a person."
              runbook: docs/guides/operations/runbook.md#cnshumanquestionwaiting

  - name: the index falls behind, and catches up
    interval: 1m
    input_series:
      - {series: 'cns_ledger_lag_seconds', values: 0+60x8 0}
    alert_rule_test:
      - {alertname: CnsLedgerLag, eval_time: 6m, exp_alerts: []}
      - {alertname: CnsLedgerLag, eval_time: 9m, exp_alerts: []}
      - alertname: CnsLedgerLag
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The ledger has been behind the journal for 7m 0s."
              runbook: docs/guides/operations/runbook.md#cnsledgerlag

  - name: little space is left
    interval: 1m
    input_series:
      - {series: 'cns_disk_free_bytes', values: 50x60}
      - {series: 'cns_disk_size_bytes', values: 1000x60}
      - {series: 'cns_disk_free_inodes', values: 900x60}
      - {series: 'cns_disk_inodes', values: 1000x60}
    alert_rule_test:
      - {alertname: CnsDiskFilling, eval_time: 9m, exp_alerts: []}
      - alertname: CnsDiskFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The bus's disk is filling, with 5% of its space or inodes left."
              runbook: docs/guides/operations/runbook.md#cnsdiskfilling

  - name: few inodes are left
    interval: 1m
    input_series:
      - {series: 'cns_disk_free_bytes', values: 900x60}
      - {series: 'cns_disk_size_bytes', values: 1000x60}
      - {series: 'cns_disk_free_inodes', values: 20x60}
      - {series: 'cns_disk_inodes', values: 1000x60}
    alert_rule_test:
      - {alertname: CnsDiskFilling, eval_time: 9m, exp_alerts: []}
      - alertname: CnsDiskFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The bus's disk is filling, with 2% of its space or inodes left."
              runbook: docs/guides/operations/runbook.md#cnsdiskfilling

  - name: the disk will be full within six hours
    interval: 1m
    input_series:
      - {series: 'cns_disk_free_bytes', values: 500-5x60}
      - {series: 'cns_disk_size_bytes', values: 1000x60}
      - {series: 'cns_disk_free_inodes', values: 900x60}
      - {series: 'cns_disk_inodes', values: 1000x60}
    alert_rule_test:
      - {alertname: CnsDiskFilling, eval_time: 30m, exp_alerts: []}
      - alertname: CnsDiskFilling
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The bus's disk is filling, with 30% of its space or inodes left."
              runbook: docs/guides/operations/runbook.md#cnsdiskfilling

  - name: a well-used disk is steady, and has no fixed number of inodes
    interval: 1m
    input_series:
      - {series: 'cns_disk_free_bytes', values: 200x60}
      - {series: 'cns_disk_size_bytes', values: 1000x60}
      - {series: 'cns_disk_free_inodes', values: 0x60}
      - {series: 'cns_disk_inodes', values: 0x60}
    alert_rule_test:
      - {alertname: CnsDiskFilling, eval_time: 60m, exp_alerts: []}

  - name: one link is down, one is behind, and one is well
    interval: 1m
    input_series:
      - {series: 'cns_link_up{peer="shore"}', values: 0x20}
      - {series: 'cns_link_up{peer="tender"}', values: 1x20}
      - {series: 'cns_link_lag_seconds{peer="tender"}', values: 400x20}
      - {series: 'cns_link_up{peer="buoy"}', values: 1x20}
      - {series: 'cns_link_lag_seconds{peer="buoy"}', values: 2x20}
    alert_rule_test:
      - {alertname: CnsLinkBehind, eval_time: 9m, exp_alerts: []}
      - alertname: CnsLinkBehind
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, peer: shore}
            exp_annotations:
              summary: "The link to shore is down or behind."
              runbook: docs/guides/operations/runbook.md#cnslinkbehind
          - exp_labels: {severity: warning, peer: tender}
            exp_annotations:
              summary: "The link to tender is down or behind."
              runbook: docs/guides/operations/runbook.md#cnslinkbehind

  - name: A2A agents elsewhere are away briefly, and then for long
    interval: 1m
    input_series:
      - {series: 'cns_a2a_agents_down', values: 1x4 0x14 2x20}
    alert_rule_test:
      - {alertname: CnsA2aAgentDown, eval_time: 19m, exp_alerts: []}
      - {alertname: CnsA2aAgentDown, eval_time: 29m, exp_alerts: []}
      - alertname: CnsA2aAgentDown
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The address or token fails for 2 of the A2A agents elsewhere."
              runbook: docs/guides/operations/runbook.md#cnsa2aagentdown

  - name: the disk is not filling, then has a month, then a week by an early guess, and then a week for sure
    interval: 1m
    input_series:
      - {series: 'cns_disk_full_in_seconds', values: Inf Inf 2592000x17 604800x39}
      - {series: 'cns_disk_forecast_settled', values: 1x19 0x19 1x19}
    alert_rule_test:
      - {alertname: CnsDiskFullSoon, eval_time: 19m, exp_alerts: []}
      - {alertname: CnsDiskFullSoon, eval_time: 39m, exp_alerts: []}
      - {alertname: CnsDiskFullSoon, eval_time: 49m, exp_alerts: []}
      - alertname: CnsDiskFullSoon
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The bus's disk will be full in 7d 0h 0m 0s."
              runbook: docs/guides/operations/runbook.md#cnsdiskfullsoon
