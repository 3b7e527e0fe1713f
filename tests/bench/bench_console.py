"""The console's views must not slow with history. Needs Chromium."""

import os
import time
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import quote

from cns_bridge.ledger.entries import COLUMNS
from cns_bridge.ledger.index import Index
from cns_bridge.ledger.inserter import ADD_WORDS
from tests.bench.harness import DATA, MESSAGE, in_turns, scratch_bus, start_all
from tests.integrations.console.client import VIEWS, Console, chromium
from tests.support import until

HISTORY = int(os.environ.get("CNS_BENCH_HISTORY", "1000000"))
TURNS = 30  # of a conversation with agent-1; there is none with agent-0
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
    /packet?id={packet} /packet?id={broadcast} /write?to=agent-1 /write?to=agent-0 /reflexes?phrase=anyone+aboard
    /fleet?name=agent-1 /topics?name=depth.1 /traffic?before={old}
    /traffic?q=course /traffic?q=b7 /traffic?q=none /traffic?q=航向 /traffic?q=抛锚 /traffic?q=%3F!
    /traffic?q=cour /traffic?q=b12 /traffic?q=hold+buo /traffic?q=0000 /traffic?q=zz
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
    partner = bus.connect("agent-1")
    for number in range(TURNS):
        partner.reply(human.tell("agent-1", f"how deep at buoy {number}?"), f"{number} fathoms")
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
            console.showing("/write", f"{TURNS - 1} fathoms", to="agent-1")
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


def run(report, options):
    with chromium() as browser:
        views(report, browser)
