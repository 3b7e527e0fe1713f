"""One agent of the soak. It logs what it has sent and handled, and carries on from there after a kill."""

import os
import random
import sys
import time
from pathlib import Path

import cns_bridge
from cns_bridge.contracts.schemas import PULSE_SCHEMA

STIMULUS = "stop the engine"
_OUTBOX_AT_MOST = 200


def script(name, names, share, seed):
    """The keywords of each packet that this agent sends: mail, and now and then a cause of an action."""
    chance, others = random.Random(f"{seed} {name}"), [other for other in names if other != name]
    for number in range(share):
        packet = {"packet_id": f"{name}-{number}", "intent": "sense"}
        if number % 100 == 25:
            yield {**packet, "destination_id": "pincher", "message": STIMULUS}
        elif number % 100 == 75:
            pulse = {"intent": "command", "schema": PULSE_SCHEMA, "data": {"intent_type": "reflex"}}
            yield {**packet, **pulse, "destination_id": "nmi"}
        else:
            priority = chance.choice(["low", "normal", "high"])
            message = "all is well " * chance.randrange(40)
            yield {
                **packet,
                "destination_id": chance.choice(others),
                "message": message,
                "priority": priority,
            }


def main(folder, name, names, share, seed, pause):
    agent = cns_bridge.connect(name)
    outbox = Path(os.environ["CNS_HOME"], "bus", "agents", name, "outbox")
    sent, handled = (
        os.open(f"{folder}/{name}.{kind}", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        for kind in ("sent", "handled")
    )

    def read_until(deadline):
        while claim := agent.reader.claim(max(0, deadline - time.monotonic())):
            with claim as packet:
                os.write(handled, f"{packet.header.packet_id} {packet.header.correlation_id}\n".encode())

    done, due = os.fstat(sent).st_size, time.monotonic()
    for number, keywords in enumerate(script(name, names.split(), int(share), seed)):
        if number >= done:
            while number % 20 == 0 and len(os.listdir(outbox)) > _OUTBOX_AT_MOST:
                read_until(time.monotonic() + 0.1)
            agent.send(**keywords)
            os.write(sent, b".")
            due = max(due + float(pause), time.monotonic() - 1)
            read_until(due)
    read_until(float("inf"))


if __name__ == "__main__":
    main(*sys.argv[1:])
