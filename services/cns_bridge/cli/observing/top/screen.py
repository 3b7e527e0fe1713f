"""Lays readings out for a terminal. Text is never parsed as markup, and each line is cut to the width."""

import time
from typing import Any

from rich.text import Text

from cns_bridge.operating import wording
from cns_bridge.operating.attention import in_words
from cns_bridge.operating.figures import BUDGET_SECONDS
from cns_bridge.protocol.names import SERVICES
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.moments import local_time
from cns_bridge.timing.spans import rough_span

_PRIORITIES = {"critical": "bold red", "high": "yellow", "normal": "", "low": "dim", "refused": "magenta"}
_FIXED_LINES = 9


def draw(reading: dict[str, Any], width: int, height: int) -> Text:
    """At most `height` - 1 lines, which leaves the last for the cursor."""
    due = _due(reading["due"])
    wrong = _needs(reading.get("needs_you")) + _stuck(reading["agents"])
    room = max(2, height - 1 - _FIXED_LINES - len(due) - len(wrong))
    jobs = _jobs(reading.get("jobs"), reading["time"], room // 3)
    room = max(2, room - len(jobs))
    agents = _agents(reading["agents"], max(1, room // 2))
    topics = _topics(reading.get("topics") or [], room // 3)
    feed = [_packet(entry) for entry in reading["feed"][-max(1, room - len(agents) - len(topics)) :]]
    lines = [
        Text.assemble(
            ("CNS Bridge", "bold"),
            f"  {local_time(reading['time'], date=False)}  {reading['rate']:,.1f} packets/s",
        ),
        _services(reading["services"]),
        *wrong,
        _reflexes(reading["reflexes"]),
        _questions(reading["open_questions"], reading["dead_letters"]),
        *due,
        Text("Mood       warmth {warmth:+.2f}, traffic is {handshake}".format(**reading["mood"])),
        Text(),
        Text(f"{'AGENT':24}{'STATE':14}{'WAITING':>9}{'OLDEST':>9}{'IN HAND':>9}{'UNSENT':>9}", "reverse"),
        *agents,
        *jobs,
        *topics,
        Text(),
        Text(f"{'TIME':10}{'PRIORITY':10}{'PACKET':54}", "reverse"),
        *feed,
    ]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Text("\n").join(lines[: height - 1])


def _clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def _services(services: list[dict[str, Any]]) -> Text:
    """Whatever is not running comes first, with its state in words."""
    by_state: dict[str, list[str]] = {}
    for service in sorted(services, key=lambda service: service["state"] == "running"):
        by_state.setdefault(service["state"], []).append(service["name"])
    parts = [
        (f"{state}: {' '.join(names)}  ", "green" if state == "running" else "bold red")
        for state, names in by_state.items()
    ]
    line = Text.assemble("Services   ", *parts)
    line.rstrip()
    return line


def _needs(needs: dict[str, int] | None) -> list[Text]:
    if not (needs and any(needs.values())):
        return []
    return [Text.assemble("Needs you  ", (in_words(needs), "bold red" if needs["alerts"] else "yellow"))]


def _stuck(agents: list[dict[str, Any]]) -> list[Text]:
    """The reason of the one with the most mail. `cns status` has them all."""
    if not (stuck := [one for one in agents if one.get("stuck")]):
        return []
    worst = max(stuck, key=lambda one: one["waiting"])
    others = f"; {len(stuck) - 1:,} more" if len(stuck) > 1 else ""
    return [Text.assemble("Stuck      ", (f"{worst['name']} has {worst['stuck']}", "bold red"), others)]


def _reflexes(reflexes: dict[str, Any] | None) -> Text:
    budget = f"{BUDGET_SECONDS * 1000:.0f} ms"
    if not (reflexes and reflexes["count"]):
        return Text(f"Reflexes   {'none yet' if reflexes else 'unknown'}; the budget is {budget}")
    bound = reflexes["p99_within"]
    p99 = f"p99 within {bound * 1000:g} ms" if bound else "p99 off the scale"
    style = "green" if bound and bound <= BUDGET_SECONDS else "bold red"
    over = f"; {reflexes['over_budget']:,} of {reflexes['count']:,} over the budget of {budget}"
    return Text.assemble("Reflexes   ", (p99, style), over)


def _questions(tiers: dict[str, int] | None, dead: int) -> Text:
    said = f"{sum(tiers.values()):,} open, {tiers['human']:,} for a person" if tiers else "unknown"
    return Text.assemble(
        "Questions  ",
        (said, "yellow" if tiers and tiers["human"] else ""),
        "    Dead letters  ",
        (f"{dead:,}", "bold red" if dead else ""),
    )


def _due(due: dict[str, Any] | None) -> list[Text]:
    if not due or (wait := due["next_seconds"]) is None:
        return []
    counts = f"{wording.counted(due['delayed'], 'delayed packet')}, {wording.counted(due['schedules'], 'schedule')}"
    soonest = (
        (f"overdue by {rough_span(-wait)}", "bold red") if wait < -1 else f"in {rough_span(max(wait, 0))}"
    )
    return [Text.assemble(f"Due        {counts}; the next is ", soonest)]


def _agents(agents: list[dict[str, Any]], room: int) -> list[Text]:
    """Those that are blocked or stuck first, and then the longest waits."""
    shown = [agent for agent in agents if agent["name"] not in SERVICES or agent["waiting"]]
    shown.sort(
        key=lambda one: (
            not one.get("waits_for"),
            not one.get("stuck"),
            one["reachable"],
            -(one["oldest_seconds"] or 0),
            -one["unsent"],
            not one["online"],
        )
    )
    lines = []
    for agent in shown[: room - (len(shown) > room)]:
        state = "online" if agent["online"] else "offline" if agent["reachable"] else "out of reach"
        oldest = "-" if agent["oldest_seconds"] is None else rough_span(agent["oldest_seconds"])
        counts = f"{agent['waiting']:9,}{oldest:>9}{agent['claimed']:9,}{agent['unsent']:9,}"
        style = (
            "green" if agent["online"] else "yellow" if agent["waiting"] or not agent["reachable"] else "dim"
        )
        if waits_for := agent.get("waits_for"):
            state, style, counts = "blocked", "yellow", f"{counts}  {waits_for}"
        elif agent.get("stuck"):
            state, style = "stuck", "bold red"
        lines.append(Text.assemble(f"{agent['name']:24.23}", (f"{state:14}", style), counts))
    return lines + [Text(f"and {len(shown) - len(lines):,} more", "dim")] * (len(shown) > room)


def _jobs(jobs: dict[str, Any] | None, now: float, room: int) -> list[Text]:
    """The newest open ones, under a heading that counts them all and is part of the room."""
    counts = {state: count for state, count in (jobs or {}).items() if state != "newest" and count}
    if not (jobs and counts):
        return []
    heading = "JOBS  " + ", ".join(f"{count:,} {state}" for state, count in counts.items())
    lines = [Text(), Text(f"{heading:74}", "reverse")]
    for job in jobs["newest"][: max(1, room - len(lines))]:
        route, age = f"{job['from']} > {job['to']}", rough_span(max(now - job["since"], 0))
        line = f"{wording.short_id(job['id']):10}{route:24.23}{job['state']:12}{age:>7}  "
        style = "yellow" if job["state"] == "needs_input" else ""
        lines.append(Text(line + one_line(job["progress"] or job["text"]), style))
    return lines


def _topics(topics: list[dict[str, Any]], room: int) -> list[Text]:
    """Those that have gone silent first, then those with drops, then the busiest. Its heading is part of the room."""
    if not topics or room < 3:
        return []
    ranked = sorted(topics, key=lambda one: (not one.get("silent"), not one["dropped"], -one["rate"]))
    shown = ranked[: max(1, room - 2 - (len(ranked) > room - 2))]
    lines = [Text(), Text(f"{'TOPIC':36}{'RATE':>11}{'AGE':>9}{'READERS':>9}{'DROPPED':>9}", "reverse")]
    for one in shown:
        age = "-" if one["age"] is None else rough_span(one["age"])
        rate = (f"{'silent':>11}", "bold red") if one.get("silent") else f"{one['rate']:9,.1f}/s"
        dropped = f"{one['dropped']:9,}", "bold red" if one["dropped"] else ""
        lines.append(
            Text.assemble(f"{one['topic']:36.35}", rate, f"{age:>9}{len(one['subscribers']):9,}", dropped)
        )
    return lines + [Text(f"and {len(ranked) - len(shown):,} more", "dim")] * (len(ranked) > len(shown))


def _packet(entry: dict[str, Any]) -> Text:
    line = f"{_clock(entry['time']):10}{entry['priority']:10}{entry['route']}  {entry['text']}"
    return Text(line.rstrip(), _PRIORITIES[entry["priority"]])
