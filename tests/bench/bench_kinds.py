"""A publication to one subscriber, and mail with a thread and a ttl, against plain mail. They take turns.

All seven services are up. A rate is from the first `send` until a reader in another process has received the
last packet, so it counts the sender, the transport and the reader.
"""

import subprocess
import sys
import time
from statistics import median

from tests.bench.bench_brokers import settle
from tests.bench.harness import DATA, MESSAGE, scratch_bus, start_all

PACKETS, ROUNDS = 3000, 7

READER = f"""
import sys
import cns_bridge

reader = cns_bridge.connect("reader", sys.argv[1])
while True:
    for _ in range({PACKETS}):
        assert reader.receive(600).text
    print(flush=True)
"""


def run(report, options):
    with scratch_bus() as bus:
        sender = bus.connect("sender")
        bus.connect("reader").subscribe("boat.depth")
        start_all(bus)
        reader = bus.spawn(sys.executable, "-c", READER, bus.path, stdout=subprocess.PIPE)
        kinds = {
            "plain mail": lambda: sender.tell("reader", MESSAGE, data=DATA),
            "a publication": lambda: sender.publish("boat.depth", MESSAGE, DATA),
            "a thread and a ttl": lambda: sender.tell("reader", MESSAGE, data=DATA, thread="watch", ttl=600),
        }

        def rate(send):
            settle(bus)
            began = time.perf_counter()
            for _ in range(PACKETS):
                send()
            assert reader.stdout.readline(), "the reader has ended"
            return PACKETS / (time.perf_counter() - began)

        _, *rounds = [{name: rate(send) for name, send in kinds.items()} for _ in range(ROUNDS + 1)]
    for name in kinds:
        report.figure(name, median(rates[name] for rates in rounds), "packets/s")
    for name in list(kinds)[1:]:
        ratio = median(rates[name] / rates["plain mail"] for rates in rounds)
        report.target(f"{name} / plain mail", ratio, at_least=0.85)
