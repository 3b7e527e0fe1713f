"""A worker to export: python worker.py NAME [POOL]. The first word of a message chooses what it does."""

import asyncio
import os
import sys
from pathlib import Path

import cns_bridge
from cns_bridge.client.results import Reply
from cns_bridge.protocol import envelope

HOME = Path(os.environ["CNS_HOME"])


async def opened(gate):
    while not (HOME / f"{gate}.gate").exists():
        await asyncio.sleep(0.05)


async def handle(packet):
    job, (word, _, rest) = cns_bridge.current_job(), packet.text.partition(" ")
    with (HOME / "runs").open("a") as runs:
        print(packet.text[:80].replace("\n", " "), file=runs)
    if word == "fail":
        raise ValueError(rest)
    if word == "spell":
        job.progress("spelling")
        for piece in rest.split():
            job.piece(piece)
        return None
    if word == "wait":
        job.progress("waiting")
        job.piece("before ")
        await opened(rest)
        job.piece("after")
        return None
    if word == "nap":
        await asyncio.sleep(float(rest.split()[0]))
    if word in ("ask", "ask-plainly"):
        answers = []
        for question in rest.split("|"):
            how = {"step": question} if word == "ask" else {"timeout": None}
            answers.append((await agent.ask(packet.sender, question, **how)).text)
        return " and ".join(answers)
    if word == "draft":
        job.piece("so far")
        job.flush()
        await agent.ask(packet.sender, "More?", timeout=None)
        await opened(rest)
        return None
    if word == "approve":
        return (await agent.ask("human", rest, step="approval")).text
    if word == "who":
        return {"sender": packet.sender, "thread": packet.thread, "data": repr(packet.data)}
    files = [file.to_dict() for file in packet.attachments]
    return Reply(packet.text, envelope.wrap(packet.data, attachments=files or None))


async def main():
    async with agent:
        await agent.serve(handle, workers=int(os.environ.get("WORKERS", "20")))


agent = cns_bridge.AsyncAgent(sys.argv[1], pool=sys.argv[2] if len(sys.argv) > 2 else None)
asyncio.run(main())
