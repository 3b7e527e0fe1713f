"""Prints how long an idle Claude Code takes to ask its model: for typed prompts, and for mail. For bench_clients."""

import json
import time

from tests.bench.harness import QUIET, scratch_bus
from tests.integrations.coding.real.workplace import Workplace

ROUNDS = 9

with (
    scratch_bus("disk") as bus,
    Workplace(bus.start("transport", "guardian", **QUIET), bus.path.parent) as place,
):
    place.set_up("claude", "coder")
    run, ann, taken = place.terminal("claude"), bus.connect("ann"), {"typed": [], "mail": []}
    for number in range(ROUNDS):
        for kind, seconds in taken.items():
            time.sleep(1)  # for the last turn's hooks to settle
            text = f"{kind} number {number}"
            if kind == "typed":
                run.paste(text)
            began = time.perf_counter()
            run.press("Enter") if kind == "typed" else ann.send(message=text, destination_id="coder")
            run.asked(text)
            seconds.append(run.request.at - began)
            run.say()
            run.wait_for(lambda: place.is_idle("coder"))
    print(json.dumps(taken))
