"""A roll call: one broadcast, answered by three processes.

cns up --detach
python examples/roll_call.py
"""

import multiprocessing
import os

import cns_bridge

CREW = {"lookout": "on the mast", "navigator": "at the chart table", "engineer": "below deck"}
ROLL_CALL = "example/roll-call/v1"


def stand_by(name: str, station: str) -> None:
    def report(packet: cns_bridge.Packet) -> str | None:
        return f"{station} (pid {os.getpid()})" if packet.body.schema == ROLL_CALL else None

    with cns_bridge.connect(name) as agent:
        agent.serve(report)


def main() -> None:
    # A broadcast goes to the agents that exist when it is routed. They need not be reading yet.
    for name in CREW:
        cns_bridge.connect(name).close()
    for member in CREW.items():
        multiprocessing.Process(target=stand_by, args=member, daemon=True).start()

    with cns_bridge.connect("captain") as captain:
        # Returns once every agent of the home has answered, or else when the time is up.
        replies = captain.broadcast("all hands, report", schema=ROLL_CALL, timeout=15)
    if not replies:
        raise SystemExit("Nobody answered. Is the bus running? Start it with 'cns up --detach'.")
    for reply in sorted(replies, key=lambda reply: reply.sender):
        print(f"{reply.sender}: {reply.text}")


if __name__ == "__main__":
    main()
