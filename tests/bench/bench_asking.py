"""How much of what people say to a home is acted on or rightly asked about, and how much a yes teaches.

`--homes` is a folder with home-robot/ and home-commands/, as docs/reference/services/asking.md describes them.
"""

import json
from collections import Counter

from cns_bridge.pincher import Entry, Lesson, Reflexes
from tests.bench.clinc import remembering

HALVES = {"tuning half": slice(0, None, 2), "other half": slice(1, None, 2), "whole": slice(None)}


def rows_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def lessons_of(folder):
    """Every reflex has an action."""
    lists = json.loads(path.read_bytes()) if (path := folder / "lists.json").exists() else {}
    entries = [Entry(name, value) for name, values in lists.items() for value in values]
    return entries + [Lesson(row["reflex"], row["text"], "act") for row in rows_of(folder / "teach.jsonl")]


def outcome(reflexes, row):
    """What becomes of a sentence, and the first offer if there is one."""
    found = reflexes.match(row["text"])
    offers = [] if found.reflex else reflexes.offers(row["text"])
    if not (found.reflex or offers):
        return "passed on", None
    chosen = offers[0] if offers else found
    is_right = (
        chosen.reflex == row["reflex"] and chosen.slots == row.get("slots", {}) and not row.get("timed")
    )
    verb = "offered" if offers else "acts"
    return f"{verb} {'rightly' if is_right else 'wrongly'}", offers[0] if offers else None


def group_of(row):
    if row["reflex"] is None:
        return "other"
    return "timed" if row.get("timed") else "command"


def shares(rows, outcomes):
    """Returns a function that gives the percentage of a group with any of some outcomes."""
    counts = Counter(zip(map(group_of, rows), outcomes, strict=True))
    sizes = Counter(map(group_of, rows))
    return lambda group, *wanted: 100 * sum(counts[group, one] for one in wanted) / max(sizes[group], 1)


def robot_figures(share):
    acts, offered = ("acts rightly", "acts wrongly"), ("offered rightly", "offered wrongly")
    yield "commands that act or are offered rightly", share("command", acts[0], offered[0]), {"at_least": 75}
    yield "commands that act rightly at once", share("command", acts[0]), {"at_least": 22}
    yield "commands that act wrongly", share("command", acts[1]), {"at_most": 1}
    yield "commands with a wrong first offer", share("command", offered[1]), {"at_most": 6}
    yield "timed commands that act", share("timed", *acts), {"at_most": 0}
    yield "timed commands that get an offer", share("timed", *offered), {}
    yield "other sentences that act", share("other", *acts), {"at_most": 0}
    yield "other sentences that get an offer", share("other", *offered), {"at_most": 4}


def command_figures(share):
    acts, offered = ("acts rightly", "acts wrongly"), ("offered rightly", "offered wrongly")
    yield "commands that act or are offered rightly", share("command", acts[0], offered[0]), {"at_least": 90}
    yield "commands that act rightly at once", share("command", acts[0]), {"at_least": 80}
    yield "commands that act wrongly", share("command", acts[1]), {"at_most": 0}
    yield "commands with a wrong first offer", share("command", offered[1]), {}
    yield "questions that act or get an offer", share("other", *acts, *offered), {"at_most": 0}


def measure(report, folder, embedder, figures):
    rows = rows_of(folder / "said.jsonl")
    with Reflexes(embedder=embedder) as reflexes:
        reflexes.learn(lessons_of(folder))
        outcomes = [outcome(reflexes, row)[0] for row in rows]
    for name, half in HALVES.items():
        print(f"  {folder.name}, {embedder.kind}, {name}")
        for label, value, limit in figures(shares(rows[half], outcomes[half])):
            if limit and embedder.kind == "minilm" and name == "whole":
                report.target(label, value, unit="%", **limit)
            else:
                report.figure(label, value, "%")


def learning(report, folder, embedder):
    """One half is said, and each right offer gets a teacher's yes. The other half is never taught."""
    rows = rows_of(folder / "said.jsonl")
    said, unseen = (rows[half] for half in list(HALVES.values())[:2])
    with Reflexes(embedder=embedder) as reflexes:
        reflexes.learn(lessons_of(folder))

        def show(moment):
            for name, half in (("the half that is said", said), ("the other half", unseen)):
                share = shares(half, [outcome(reflexes, row)[0] for row in half])
                for verdict in ("acts rightly", "acts wrongly"):
                    report.figure(f"{moment}, {name}: {verdict}", share("command", verdict), "%")
                report.figure(f"{moment}, {name}: other sentences act", share("other", "acts wrongly"), "%")

        print(f"  {folder.name}, {embedder.kind}, learning")
        show("before")
        accepted = learnt = 0
        for row in said:
            verdict, offer = outcome(reflexes, row)
            if verdict == "offered rightly":
                accepted += 1
                if lesson := reflexes.lesson_from(row["text"], offer):
                    learnt += reflexes.learn([lesson]).added
        report.figure("offers accepted", accepted)
        report.figure("wordings learnt", learnt)
        show("after")


def sparse(report, folder, embedder):
    """Each reflex alone, with only its first example. The other sentences are shared out among them."""
    rows = rows_of(folder / "said.jsonl")
    firsts = {lesson.reflex: lesson for lesson in reversed(lessons_of(folder))}
    labelled, outcomes = [], []
    others = [row for row in rows if row["reflex"] is None]
    for number, (name, lesson) in enumerate(firsts.items()):
        with Reflexes(embedder=embedder) as reflexes:
            reflexes.learn([lesson])
            own = [row for row in rows if row["reflex"] == name] + others[number :: len(firsts)]
            labelled += own
            outcomes += (outcome(reflexes, row)[0] for row in own)
    share = shares(labelled, outcomes)
    print(f"  {folder.name}, {embedder.kind}, one reflex with one example")
    report.figure(
        "its commands that act or are offered", share("command", "acts rightly", "offered rightly"), "%"
    )
    report.figure("other sentences that get an offer", share("other", "offered wrongly"), "%")


def run(report, options):
    if options.homes is None:
        print("  skipped: it needs --homes")
        return
    for kind in ("minilm", "hashed"):
        embedder = remembering(kind)
        measure(report, options.homes / "home-robot", embedder, robot_figures)
        measure(report, options.homes / "home-commands", embedder, command_figures)
        learning(report, options.homes / "home-robot", embedder)
        sparse(report, options.homes / "home-robot", embedder)
