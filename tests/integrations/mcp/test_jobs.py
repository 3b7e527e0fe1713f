"""The tools for jobs."""

import threading

from cns_bridge import current_job
from tests.integrations.mcp.test_mcp import with_client
from tests.jobs.conftest import Crew
from tests.support import PATIENCE, until


def test_a_coding_agent_starts_follows_lists_and_cancels(shared_bus):
    crew, go = Crew(shared_bus), threading.Event()
    coder, writer, absent = (crew.agent(stem) for stem in ("coder", "writer", "absent"))

    def write(packet):
        current_job().progress("begun")
        yield "Dear "
        go.wait(PATIENCE)
        yield writer.ask(packet.sender, "to whom?", step="name").text

    crew.serve(writer, write)
    theirs = absent.start(writer.agent_id, delay=900).id

    async def steps(call):
        job = (await call("start_job", to=writer.agent_id, message="a letter"))["id"]
        while "output" not in (seen := await call("follow_job", id=job[:8], wait=0.1)):
            pass
        assert (seen["state"], seen["progress"], seen["output"]) == ("working", "begun", "Dear ")
        go.set()
        seen = await call("follow_job", id=job, wait=PATIENCE)
        assert (seen["state"], seen["waits_for"]["text"]) == ("needs_input", "to whom?")
        await call("reply", id=seen["waits_for"]["id"], message="Ann")
        seen = await call("follow_job", id=job, wait=PATIENCE)
        assert (seen["reply"]["text"], [one["step"] for one in seen["steps"]]) == ("Dear Ann", ["name"])
        assert (await call("cancel_job", id=job))["state"] == "done"

        other = await call("start_job", to=absent.agent_id, message="never mind")
        assert other["offline"] and until(absent.reader.waiting)
        assert [(one["id"], one["state"]) for one in (await call("list_jobs"))["jobs"]] == [
            (other["id"], "waiting")
        ]
        assert (await call("cancel_job", id=other["id"]))["state"] == "cancelled"
        assert "cancelled by" in (await call("follow_job", id=other["id"]))["reason"]
        assert len((await call("list_jobs", ended=True))["jobs"]) == 2 and not absent.reader.waiting()
        for unknown in ("nothing", theirs):
            assert "job" in await call("cancel_job", failing=True, id=unknown)

    try:
        with_client(shared_bus, steps, coder.agent_id)
    finally:
        crew.stop()
