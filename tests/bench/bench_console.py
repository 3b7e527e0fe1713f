"""The console's views must not slow with history, nor it slow a flood, nor its page grow. Needs Chromium."""

import os
import signal
import time
from contextlib import ExitStack, closing
from functools import partial
from statistics import median
from urllib.parse import quote

from cns_bridge.ledger.entries import COLUMNS
from cns_bridge.ledger.index import Index
from cns_bridge.ledger.inserter import ADD_WORDS
from tests.bench.harness import DATA, MESSAGE, cpu_seconds, in_turns, scratch_bus, start_all
from tests.integrations.console.client import VIEWS, Console, chromium
from tests.support import until

HISTORY = int(os.environ.get("CNS_BENCH_HISTORY", "1000000"))
FLOOD = int(os.environ.get("CNS_BENCH_FLOOD", "100000"))
BURST, TURNS = FLOOD // 4, 9
ROWS = f"""
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
    INSERT INTO nodes ({COLUMNS}) SELECT
        printf('%08x-0000-4000-8000-000000000000', n), 0, :now - :count + n, 'packet', 'agent-' || (n % :agents),
        'agent-' || ((n + 1) % :agents), 'query', 'query', '',
        'holding course at buoy b' || n || iif(n % 50, '', ' 保持航向'), '{{}}', '', '', '',
        iif(n % 4, '', 'leg-' || (n / 400)), iif(n % 5, '', 'depth.' || (n % :agents))
    FROM numbers
"""
# Besides the views themselves. Each filter is tried where it matches much, little and nothing.
ADDRESSES = """
    /packet?id={packet} /packet?id={broadcast} /write?to=pincher /reflexes?phrase=anyone+aboard
    /fleet?name=agent-1 /topics?name=depth.1 /traffic?before={old}
    /traffic?q=course /traffic?q=b7 /traffic?q=none /traffic?q=航向 /traffic?q=抛锚 /traffic?q=%3F!
    /traffic?agent=agent-1 /traffic?agent=none /traffic?topic=depth.0 /traffic?topic=none
    /traffic?thread=leg-1 /traffic?thread=none /traffic?kind=query /traffic?kind=replay
    /traffic?q=course&agent=none /traffic?q=course&thread=leg-1 /traffic?q=course&kind=query&before={old}
    /traffic?agent=agent-1&kind=query&topic=depth.5
"""


def fill(bus, count):
    """Writes the history into the index, but for its last hundredth, which is routed. Returns some ids."""
    agents = [bus.connect(f"agent-{number}") for number in range(max(2, count // 1000))]
    with closing(Index(bus.home)) as index, index.writing(1):
        index.advance()
        with index.db as db:
            db.execute("BEGIN")
            db.execute(ROWS, {"count": count - count // 100, "agents": len(agents), "now": time.time()})
            db.execute(ADD_WORDS)
    for number, agent in enumerate(agents):
        sent = agent.send_many([MESSAGE] * 9, destination_id=agents[number - 1].agent_id, data=DATA)
        agent.publish(f"depth.{number}", data={"metres": number}, retain=True)
    bus.disconnect()
    start_all(bus)
    human = bus.connect("human")
    human.teach("hail", "anyone aboard?", reply="aye")
    broadcast = human.tell("*", "all hands")
    outboxes = [one.outbox for one in bus.home.registry.all()]
    until(lambda: not any(any(one.iterdir()) for one in outboxes), timeout=300, every=0.5)
    human.trace(broadcast, timeout=300)  # answered once the ledger has caught up
    return {"packet": sent[0].id, "broadcast": broadcast.id, "old": f"{100:08x}-0000-4000-8000-000000000000"}


def views(report, browser):
    with ExitStack() as stack:
        sides = []
        for count in (HISTORY // 100, HISTORY):
            bus = stack.enter_context(scratch_bus())
            ids, console = fill(bus, count), Console(bus)
            page = stack.enter_context(browser.new_context(base_url=console.origin)).new_page()
            page.goto(console.url)
            sides.append((console, page, ids))
        for path in (*VIEWS, *ADDRESSES.split()):
            addresses = [quote(path.format(**ids), safe="/?=&+%") for _, _, ids in sides]
            loads, answers = [], []
            for (console, page, _), address in zip(sides, addresses, strict=True):
                assert console.request(address).status == 200, address
                loads.append(partial(page.goto, address))
                answers.append(partial(console.request, address))
            served = in_turns(answers, rounds=5, count=1)
            few, many = in_turns(loads, rounds=5, count=1)
            label = f"{path} (served in {served[0] * 1e3:.0f} and {served[1] * 1e3:.0f} ms)"
            report.target(label, many / few, at_most=2)


def flood(report, browser):
    """The console is stopped by a signal for every other burst, and catches up before the next."""
    with scratch_bus() as bus, browser.new_context() as context:
        start_all(bus)
        console, sender, page = Console(bus), bus.connect("sender"), context.new_page()
        page.goto(console.url.replace("/?", "/traffic?"))
        session = context.new_cdp_session(page)
        session.send("Performance.enable")

        def burst():
            name = bus.newcomer("receiver").agent_id
            began = time.perf_counter()
            for _ in range(BURST // 250):
                sender.send_many([MESSAGE] * 250, destination_id=name, data=DATA)
            until(lambda: not any(sender.transport.outbox_path.iterdir()), timeout=300, every=0.02)
            return time.perf_counter() - began, name

        def memory(name):
            page.wait_for_selector(f".feed li:first-child:has-text('{name}')", timeout=120_000)
            session.send("HeapProfiler.collectGarbage")
            return {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}

        ratios, sizes, used = [], [], 0.0
        for _ in range(TURNS):
            console.process.send_signal(signal.SIGSTOP)
            alone, name = burst()
            console.process.send_signal(signal.SIGCONT)
            sizes.append(memory(name))
            before = cpu_seconds(console.process.pid)
            watched, name = burst()
            sizes.append(memory(name))
            used += cpu_seconds(console.process.pid) - before
            ratios.append(watched / alone)
    report.figure(
        "the console's processor time for each packet of a flood", used / (BURST * TURNS) * 1e6, "µs"
    )
    report.target(
        "a flood is slower with the console open by", 100 * (median(ratios) - 1), at_most=10, unit="%"
    )
    for label, name in (("heap", "JSHeapUsedSize"), ("nodes", "Nodes")):
        report.target(
            f"the page's {label}, after the floods / after the first",
            sizes[-1][name] / sizes[0][name],
            at_most=1.2,
        )


def run(report, options):
    with chromium() as browser:
        views(report, browser)
        flood(report, browser)
