"""A planner that asks three workers and a person. Kill it when you like: it pays for nothing twice.

cns up --detach
python examples/trip.py flights hotels weather &
python examples/trip.py planner &
cns ask planner Lisbon --follow --timeout 1h     # and in another terminal: cns inbox, cns reply ID yes
"""

import asyncio
import secrets
import sys

import cns_bridge
from cns_bridge import AsyncAgent, Packet

OFFERS = {"flights": "a flight for 120", "hotels": "a room for 80", "weather": "sun all week"}


async def work(name: str) -> None:
    async def look_up(packet: Packet) -> str:
        print(f"{name}: paid to look up {packet.text}", flush=True)
        return OFFERS[name]

    async with AsyncAgent(cns_bridge.connect(name)) as worker:
        await worker.serve(look_up)


async def plan_trips() -> None:
    async def plan(packet: Packet) -> str:
        job, place = cns_bridge.current_job(), packet.text
        reference = await job.step("reference", secrets.token_hex, 3)  # the same in every run
        job.progress("asking the workers")
        replies = await asyncio.gather(*(planner.ask(name, place, step=name) for name in OFFERS))
        offer = ", ".join(reply.text for reply in replies)

        job.progress("waiting for approval")
        answer = await planner.ask("human", f"Book {place}: {offer}?", step="approval")
        return f"Booked {place} as {reference}." if answer.text.lower() == "yes" else "Not booked."

    for name in OFFERS:
        cns_bridge.connect(name).close()  # once it exists, mail waits for it
    async with AsyncAgent(cns_bridge.connect("planner")) as planner:
        await planner.serve(plan, workers=10)


async def main(names: list[str]) -> None:
    await asyncio.gather(*(plan_trips() if name == "planner" else work(name) for name in names))


if __name__ == "__main__":
    if not sys.argv[1:] or set(sys.argv[1:]) - {"planner", *OFFERS}:
        sys.exit(f"Name any of: planner, {', '.join(OFFERS)}")
    asyncio.run(main(sys.argv[1:]))
