"""Writes the dashboards with Grafana's foundation SDK: python deploy/grafana/generate.py [FOLDER]

Change them here, not in dashboards/*.json: a test holds the two equal.
"""

import json
import sys
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueGraphMode, TooltipDisplayMode

SOURCE = model.DataSourceRef("prometheus", "${datasource}")
COLUMNS = 24


def rate(counter, by=""):
    return f"sum{f' by ({by}) ' * bool(by)}(rate(cns_{counter}[$__rate_interval]))"


def in_range(counter):
    return f"round(sum(increase(cns_{counter}[$__range])))"


def quantile(share, histogram, where="", by="le"):
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket{where}', by)})"


def spread(histogram, where=""):
    return {"p50": quantile(0.5, histogram, where), "p99": quantile(0.99, histogram, where)}


def steps(*levels):
    """`levels` are (lower bound, colour); the first has no bound."""
    thresholds = [model.Threshold(*level) for level in levels]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)


def figure(title, description, query, unit="short", levels=((None, "blue"),)):
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .thresholds(steps(*levels))
        .graph_mode(BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
    )


def graph(title, description, unit, queries, low=0, high=None):
    """`queries` maps a legend to its PromQL."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .min(low)
        .fill_opacity(10)
        .legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
    )
    for letter, (legend, query) in zip("ABCDEF", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend).range())
    return panel if high is None else panel.max(high)


def warn_at(value):
    return (None, "green"), (value, "orange")


# One panel to a line or two reads as the table that it is.
# fmt: off
def bus():
    return "CNS Bridge: the bus", [
        figure("Services up", "Seven, and any optional ones.", 'sum(up{job="cns"})',
               levels=((None, "red"), (7, "green"))),
        figure("Alerts firing", "See docs/guides/operations/runbook.md.",
               'count(ALERTS{alertname=~"Cns.*",alertstate="firing"}) or vector(0)', levels=warn_at(1)),
        figure("Agents online", "Services included.", "cns_agents_online"),
        figure("Oldest unread packet", "In any inbox.", "cns_inbox_oldest_age_seconds", "s", warn_at(900)),
        figure("Dead letters", "See them with cns dead list.", "cns_dead_letters", levels=warn_at(1)),
        figure("Disk free", "On the journal's filesystem.", "cns_disk_free_bytes / cns_disk_size_bytes",
               "percentunit", ((None, "red"), (0.1, "green"))),
    ], [
        graph("Traffic", "Packets that the transport took from outboxes.", "pps",
              {"routed": rate("packets_routed_total"), "repeats dropped": rate("packets_repeated_total"),
               "heartbeats": rate("heartbeats_total")}),
        graph("Refusals", "Files that became dead letters in an outbox.", "pps",
              {"{{cause}}": rate("packets_refused_total", "cause")}),
        graph("Backlog", "Packets that wait, by where.", "short",
              {"inboxes": "cns_inbox_packets", "outboxes": "cns_outbox_packets",
               "held for mailboxes out of reach": "cns_deferred_packets"}),
        graph("What is due", "See it with cns later list.", "short",
              {"schedules": "cns_schedules", "delayed packets": "cns_delayed_packets"}),
        graph("Open jobs", "See them with cns jobs.", "short",
              {"waiting": "cns_jobs_waiting", "working": "cns_jobs_working", "need input": "cns_jobs_needs_input"}),
        graph("Ended jobs", "By how they ended.", "ops", {"{{state}}": rate("jobs_ended_total", "state")}),
        graph("Lateness of delayed packets", "From their time to their release.", "s",
              spread("delayed_lateness_seconds")),
        graph("Expiry and schedules", "Packets not read within their ttl, and those that schedules sent.", "pps",
              {"expired {{kind}}": rate("packets_expired_total", "kind"), "scheduled": rate("schedule_runs_total")}),
        graph("Time to route a batch", "From reading it to removing its originals.", "s",
              spread("batch_duration_seconds")),
        graph("Services' mail", "Packets that each service took from its own inbox.", "pps",
              {"{{service}} {{outcome}}": rate("packets_handled_total", "service, outcome")}),
        graph("Publications", "And their copies. One is dropped when its subscriber's inbox is full.", "pps",
              {"published": rate("publications_total"),
               "copies {{outcome}}": rate("publication_copies_total", "outcome")}),
        graph("Topics", "See them with cns topics.", "short",
              {"topics": "cns_topics", "subscriptions": "cns_subscriptions"}),
        graph("Command agents", "Packets given to declared commands.", "pps",
              {"{{outcome}}": rate("command_runs_total", "outcome")}),
        graph("Time since progress", "Since each service's loop last turned.", "s",
              {"{{service}}": "timestamp(cns_last_progress_timestamp_seconds)"
                              " - cns_last_progress_timestamp_seconds"}),
        graph("Ledger lag", "How long the index has been behind the journal.", "s",
              {"lag": "cns_ledger_lag_seconds"}),
        graph("History on disk", "cns ledger prune makes both smaller.", "bytes",
              {"journal": "cns_journal_bytes", "index": "cns_ledger_index_bytes"}),
        graph("What the home holds", "cns status says when the disk will be full.", "bytes",
              {"{{part}}": "cns_home_bytes"}),
        graph("Agents", "Services included.", "short",
              {"known": "cns_agents", "online": "cns_agents_online", "out of reach": "cns_mailboxes_unreachable"}),
        graph("Links", "1 while the far bus answers.", "short", {"{{peer}}": "cns_link_up"}, high=1),
        graph("Links' backlog", "Packets that the far bus has yet to journal.", "short",
              {"{{peer}}": "cns_link_backlog_packets"}),
        graph("Links' lag", "The age of the oldest of them.", "s", {"{{peer}}": "cns_link_lag_seconds"}),
        graph("A2A callers", "Their messages, and the requests that a guard refused.", "reqps",
              {"messages": rate("a2a_messages_total"), "refused: {{cause}}": rate("a2a_refusals_total", "cause")}),
        graph("A2A calls", "Packets for agents elsewhere, once they have ended.", "pps",
              {"{{outcome}}": rate("a2a_calls_total", "outcome")}),
        graph("A2A agents down", "Their address or token fails; cns status says which.", "short",
              {"down": "cns_a2a_agents_down"}),
        graph("CPU", "As a share of one core.", "percentunit",
              {"{{service}}": rate("process_cpu_seconds_total", "service")}),
        graph("Memory", "Resident.", "bytes", {"{{service}}": "cns_process_resident_memory_bytes"}),
    ]


def reflexes():
    arc = '{service="nmi"}'
    return "CNS Bridge: reflexes and tension", [
        figure("Reflexes", "That pincher knows.", "cns_reflexes"),
        figure("Examples", "Of all reflexes.", "cns_reflex_examples"),
        figure("Met by reflex", "The share of stimuli in this period that fired an action or got a reply.",
               in_range('stimuli_total{outcome=~"fired|replied"}') + " / " + in_range("stimuli_total"),
               "percentunit"),
        figure("Tension alerts", "Sent to hermes in this period.", in_range("tension_alerts_total"),
               levels=warn_at(1)),
    ], [
        graph("The whole reflex arc", "From a stimulus's first sighting to its telemetry, the action included.",
              "s", {**spread("reflex_latency_seconds", arc), "target": "vector(0.05)"}),
        graph("Parts of the arc, at p99", "The decision includes the match. Actions include those of pulses.", "s",
              {"match": quantile(0.99, "reflex_match_seconds"),
               "decision": quantile(0.99, "reflex_latency_seconds", '{service="pincher"}'),
               "action": quantile(0.99, "action_duration_seconds")}),
        graph("Stimuli", "By what came of them.", "ops", {"{{outcome}}": rate("stimuli_total", "outcome")}),
        graph("Matches", "Stimuli, by how they matched.", "ops",
              {"{{match}}": rate("reflex_matches_total", "match")}),
        graph("Tension and energy", "Tension is the last pulse's gravity times the share of energy spent.",
              "percentunit", {"tension": "cns_tension", "energy left": "cns_energy / cns_energy_capacity"}, high=1),
        graph("Pulses", "Pulses and reflexes, by the status of their telemetry.", "ops",
              {"{{status}}": rate("pulses_total", "status")}),
        graph("Actions", "Under way, and waiting for a worker.", "short",
              {"running": "cns_actions_running", "waiting": "cns_actions_waiting"}),
        graph("The Claw's state", "1 for the state at each scrape.", "short", {"{{state}}": "cns_claw_state"},
              high=1),
        graph("Triggers", "Readings that were used or ignored, and crossings.", "ops",
              {"readings {{outcome}}": rate("trigger_readings_total", "outcome"),
               "crossings {{outcome}}": rate("trigger_crossings_total", "outcome")}),
        graph("Confirmations", "Requests for a yes, by how they ended.", "ops",
              {"{{outcome}}": rate("confirmations_total", "outcome")}),
    ]


def escalation():
    def used(unit):
        spent, left = f"cns_budget_spent_{unit}", f"cns_budget_remaining_{unit}"
        return {"{{tier}}": spent, "{{tier}} left": f"{left} >= 0"}

    return "CNS Bridge: escalation and cost", [
        figure("Waiting for a person", "See them with cns inbox.", 'cns_open_questions{tier="human"}',
               levels=warn_at(1)),
        figure("Longest wait", "Of a question, for a person.", "cns_human_question_oldest_age_seconds", "s",
               warn_at(600)),
        figure("Tokens", "That the tiers reported in this period.", in_range("tier_tokens_total")),
        figure("Reflexes proposed", "From answers, in this period.", in_range("reflex_proposals_total")),
    ], [
        graph("Questions put to each tier", "A question climbs until a tier is sure enough.", "ops",
              {"{{tier}}": rate("tier_calls_total", "tier")}),
        graph("Questions resolved", "By the tier that answered.", "ops",
              {"{{tier}}": rate("tier_answers_total", "tier")}),
        graph("Why questions climbed", "Tiers that left a question to the next.", "ops",
              {"{{reason}}": rate("tier_passed_over_total", "reason")}),
        graph("Time at each tier, at p95", "A tier that was not asked has no line.", "s",
              {"{{tier}}": quantile(0.95, "tier_duration_seconds", by="le, tier")}),
        graph("Tokens in the last hour", "Spent, and left where the tier has a limit.", "short", used("tokens")),
        graph("Calls in the last hour", "Spent, and left where the tier has a limit.", "short", used("calls")),
        graph("Open questions", "By the tier at which they wait.", "short", {"{{tier}}": "cns_open_questions"}),
        graph("Failures", "Calls to a tier that bounced or were late, and failed calls to any model agent.", "ops",
              {"{{tier}}": rate("tier_failures_total", "tier"),
               "model agents": rate('model_calls_total{outcome="failed"}')}),
        graph("Packets awaiting a reply", "Each is reported if none comes.", "short",
              {"watched": "cns_packets_watched"}),
        graph("Unanswered packets", "Reported for want of a reply.", "ops", {"reported": rate("escalations_total")}),
    ]


def context():
    return "CNS Bridge: context and mood", [
        figure("Notes", "That can be recalled, of all agents.", "cns_memory_notes"),
        figure("Open requests", "Unanswered, and held for recall.", "cns_open_requests"),
        figure("Captures", "Of an agent's context, in this period.", in_range("captures_total")),
        figure("Agents heard", "In the mood's window.", "cns_mood_agents"),
    ], [
        graph("Context pressure", "The shares of their context windows that agents report.", "percentunit",
              spread("context_pressure_ratio"), high=1),
        graph("Captures", "By what set them off.", "ops",
              {"{{trigger}}": rate("captures_total", "trigger"),
               "logs not written": rate("capture_log_failures_total")}),
        graph("Memory calls", "Packets about context and memory.", "ops",
              {"{{outcome}}": rate("memory_calls_total", "outcome")}),
        graph("Packets heard", "Counted towards the mood, and those whose words were read.", "pps",
              {"counted": rate("mood_packets_total"), "read": rate("mood_packets_read_total")}),
        graph("Dials", "See docs/reference/services/bus-space.md.", "short",
              {"{{dial}}": "cns_mood_dial"}, low=-1, high=1),
        graph("Warmth and handshake", "The handshake is cargo less receipts, as a share of messages.", "short",
              {"warmth": "cns_mood_warmth", "handshake": "cns_mood_handshake"}, low=-1, high=1),
        graph("Kappa", "How far the dials are from the middle.", "short", {"kappa": "cns_mood_kappa"}),
        graph("Rings", "Fleet-wide panics and laughs.", "ops", {"{{kind}}": rate("mood_rings_total", "kind")}),
    ]
# fmt: on


def build(name, title, figures, graphs):
    """A row of figures, and under it the graphs in pairs."""
    board = (
        dashboard.Dashboard(title)
        .uid(f"cns-{name}")
        .tags(["cns"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(
            dashboard.DashboardLink("CNS Bridge")
            .type(model.DashboardLinkType.DASHBOARDS)
            .tags(["cns"])
            .keep_time(True)
        )
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    panels = [panel.span(COLUMNS // len(figures)).height(4) for panel in figures]
    panels += [panel.span(COLUMNS // 2).height(8) for panel in graphs]
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number).datasource(SOURCE))
    return board.build()


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("dashboards")
    for describe in (bus, reflexes, escalation, context):
        text = json.dumps(build(describe.__name__, *describe()), cls=JSONEncoder, indent=1, sort_keys=True)
        (folder / f"{describe.__name__}.json").write_text(f"{text}\n")
