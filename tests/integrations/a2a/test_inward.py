"""Exported agents, called with the official Python client."""

import asyncio
import json
from contextlib import aclosing
from functools import wraps
from inspect import signature

import pytest

pytest.importorskip("a2a")

import httpx
from a2a.helpers import new_data_part
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Part,
    Role,
    SubscribeToTaskRequest,
    TaskState,
)
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict

from cns_bridge import Packet
from cns_bridge.integrations.a2a.tasks import packet_id_for
from tests.integrations.a2a.rig import (
    HEADERS,
    calling,
    export,
    open_gate,
    request,
    runs,
    send,
    start_worker,
    state_of,
    text_of,
)
from tests.support import CNS, PATIENCE, Bus, until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("a2a") / "home") as bus:
        bus.worker = start_worker(bus)
        start_worker(bus, "hand", "crew")
        bus.record("idle")
        bus.spawn(
            CNS,
            "serve",
            "script",
            "--timeout",
            PATIENCE,
            "--",
            CNS,
            "ask",
            "a2a",
            "Where?",
            "--timeout",
            PATIENCE,
            group=True,
        )
        bus.record("script")
        yield export(bus, "planner", "crew", "idle", "script")


def awaited(test):
    run = wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))
    run.__signature__ = signature(test)
    return run


def told(event):
    """An event in a few words."""
    if event.HasField("artifact_update"):
        chunk = event.artifact_update
        return ("more" if chunk.append else "text"), text_of(chunk.artifact)
    holder = event.task if event.HasField("task") else event.status_update
    return state_of(holder), text_of(holder.status.message)


def reply_in(events):
    text = ""
    for kind, words in events:
        text = {"text": words, "more": text + words}.get(kind, text)
    return text


async def reaches(client, task, state, text=None):
    while True:
        task = await client.get_task(GetTaskRequest(id=task.id))
        if state_of(task) == state and text in (None, "".join(map(text_of, task.artifacts))):
            return task
        await asyncio.sleep(0.02)


@awaited
async def test_text_data_and_files_go_in_and_come_back(site):
    file = Part(raw=bytes(range(256)), filename="chart.png", media_type="image/png")
    async with calling(f"{site.url}/planner") as client:
        task = await send(client, "grüß ⚓", "two", new_data_part({"a": [1, 2.5]}), file, message_id="first")
        seen = await send(client, "who", new_data_part({"n": 3}), context_id="trip")
    text, data, returned = task.artifacts[0].parts
    assert (state_of(task), text.text, returned) == ("COMPLETED", "grüß ⚓\ntwo", file)
    assert MessageToDict(data.data) == {"a": [1, 2.5]}
    assert [(one.message_id, one.role) for one in task.history] == [("first", Role.ROLE_USER)]
    assert task.context_id and task.status.timestamp.seconds and seen.context_id == "trip"
    assert MessageToDict(seen.artifacts[0].parts[0].data) == {
        "sender": "a2a",
        "thread": "trip",
        "data": "{'n': 3}",
    }


@awaited
async def test_a_stream_has_the_task_its_progress_its_pieces_and_its_end(site):
    async with calling(f"{site.url}/crew", streaming=True) as client:
        events = [event async for event in client.send_message(request("spell a b c"))]
    assert events[0].HasField("task") and events[-2].artifact_update.last_chunk
    pieces = [("text", "a"), ("more", "b"), ("more", "c"), ("more", "")]
    assert list(map(told, events[1:])) == [("WORKING", "spelling"), *pieces, ("COMPLETED", "")]


@awaited
async def test_a_failure_says_why(site):
    async with calling(f"{site.url}/planner") as client:
        task = await send(client, "fail no seats")
    assert state_of(task) == "FAILED" and "no seats" in text_of(task.status.message) and not task.artifacts


@pytest.mark.parametrize(("how", "agent"), [("ask", "planner"), ("ask", "crew"), ("ask-plainly", "planner")])
@awaited
async def test_a_worker_asks_for_more_and_a_repeated_answer_counts_once(site, how, agent):
    async with calling(f"{site.url}/{agent}") as client:
        task = await send(client, f"{how} Where?|When?")
        assert (state_of(task), text_of(task.status.message)) == ("INPUT_REQUIRED", "Where?")
        with pytest.raises(errors.InvalidParamsError):
            await send(client, "Oslo", task_id=task.id, context_id="another")
        for _ in range(2):
            again = await send(client, "Oslo", task_id=task.id, message_id="oslo")
            assert (again.id, state_of(again), text_of(again.status.message)) == (
                task.id,
                "INPUT_REQUIRED",
                "When?",
            )
        assert list(map(text_of, again.history[1:])) == ["Where?", "Oslo", "When?"]
        done = await send(client, "May", task_id=task.id, context_id=task.context_id)
        assert (state_of(done), text_of(done.artifacts[0])) == ("COMPLETED", "Oslo and May")
        with pytest.raises(errors.UnsupportedOperationError):
            await send(client, "June", task_id=task.id)


@awaited
async def test_a_command_asks_for_more(site):
    async with calling(f"{site.url}/script") as client:
        task = await send(client, "a trip")
        assert (state_of(task), text_of(task.status.message)) == ("INPUT_REQUIRED", "Where?")
        assert text_of((await send(client, "Oslo", task_id=task.id)).artifacts[0]).strip() == "Oslo"


@awaited
async def test_history_is_cut_to_its_latest_messages(site):
    async with calling(f"{site.url}/planner") as client:
        task = await send(client, "ask Where?", history=0)
        assert not task.history
        await send(client, "Oslo", task_id=task.id)
        lengths = {None: ["ask Where?", "Where?", "Oslo"], 0: [], 2: ["Where?", "Oslo"]}
        for length, texts in lengths.items():
            got = await client.get_task(GetTaskRequest(id=task.id, history_length=length))
            assert list(map(text_of, got.history)) == texts
        with pytest.raises(errors.InvalidParamsError):
            await client.get_task(GetTaskRequest(id=task.id, history_length=-1))


@awaited
async def test_a_question_ends_a_stream_but_not_a_subscription_that_knew_of_it(site):
    async with calling(f"{site.url}/planner", streaming=True) as client:
        events = [event async for event in client.send_message(request("ask Where?"))]
        assert told(events[-1]) == ("INPUT_REQUIRED", "Where?")
        task_id = events[0].task.id
        watchers = [client.subscribe(SubscribeToTaskRequest(id=task_id)) for _ in range(2)]
        assert [told(await anext(one)) for one in watchers] == [("INPUT_REQUIRED", "Where?")] * 2
        for stream in (client.send_message(request("Oslo", task_id=task_id)), *watchers):
            assert [told(event) async for event in stream][-2:] == [("text", "Oslo"), ("COMPLETED", "")]


@awaited
async def test_a_question_for_a_person_is_not_the_callers_to_see_or_answer(site):
    human = site.connect("human")
    async with calling(f"{site.url}/planner") as client:
        task = await send(client, "approve Spend it?", at_once=True)
        question = human.receive(timeout=PATIENCE)
        task = await client.get_task(GetTaskRequest(id=task.id))
        assert state_of(task) == "WORKING" and len(task.history) == 1
        with pytest.raises(errors.UnsupportedOperationError):
            await send(client, "yes", task_id=task.id)
        human.reply(question, "no")
        await reaches(client, task, "COMPLETED", "no")


@awaited
async def test_cancelling_withdraws_a_task_or_stops_it(site):
    async with calling(f"{site.url}/idle") as client:
        task = await send(client, "never read", at_once=True)
        assert state_of(task) == "SUBMITTED"
        assert state_of(await client.cancel_task(CancelTaskRequest(id=task.id))) == "CANCELED"
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(CancelTaskRequest(id=task.id))
    assert site.connect("idle").receive() is None
    async with calling(f"{site.url}/planner", streaming=True) as client:
        async for event in client.send_message(request("wait never")):
            if told(event)[0] == "text":
                await client.cancel_task(CancelTaskRequest(id=event.artifact_update.task_id))
        assert told(event)[0] == "CANCELED"
        with pytest.raises(errors.UnsupportedOperationError):
            await anext(client.subscribe(SubscribeToTaskRequest(id=event.status_update.task_id)))


@awaited
async def test_a_repeated_message_is_the_same_task(site):
    async with calling(f"{site.url}/planner") as client, calling(f"{site.url}/crew") as other:
        tasks = await asyncio.gather(*(send(client, "once", message_id="same") for _ in range(5)))
        tasks += [await send(client, text, message_id="same") for text in ("once", "changed")]
        assert all(task == tasks[0] for task in tasks) and (runs(site, "once"), runs(site, "changed")) == (
            1,
            0,
        )
        assert text_of((await send(other, "its own", message_id="same")).artifacts[0]) == "its own"


@awaited
async def test_a_repeat_with_other_content_leaves_no_dead_letter(site):
    async with calling(f"{site.url}/planner") as client:
        first = await send(client, "as it was", message_id="reused")
        assert await send(client, "as it is", message_id="reused") == first
        assert await send(client, "as it was", message_id="reused", context_id="another") == first
    assert first.id not in [letter["id"] for letter in site.lines("dead", "list")]


@awaited
async def test_deep_data_spoils_neither_its_task_nor_the_list(site):
    deep = json.loads('{"a":' * 40 + "1" + "}" * 40)
    message = {"messageId": "deep", "contextId": "deep", "role": "ROLE_USER", "parts": [{"data": deep}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    httpx.post(f"{site.url}/planner", json=body, headers=HEADERS, trust_env=False, timeout=PATIENCE)
    async with calling(f"{site.url}/planner") as client:
        (task,) = (await client.list_tasks(ListTasksRequest(context_id="deep", include_artifacts=True))).tasks
    returned = MessageToDict(task.artifacts[0].parts[0].data)
    for _ in range(30):
        returned, deep = returned["a"], deep["a"]
    assert json.loads(returned) == deep


@awaited
async def test_a_task_is_found_only_at_its_own_agent_and_other_jobs_nowhere(site):
    private = site.connect("human").start("planner", "private")
    private.result(timeout=PATIENCE)
    async with calling(f"{site.url}/planner") as client, calling(f"{site.url}/crew", streaming=True) as other:
        task = await send(client, "ask Where?")
        for at, task_id in ((other, task.id), (client, private.id), (client, "none"), (client, task.id[:8])):
            for call in (
                at.get_task(GetTaskRequest(id=task_id)),
                at.cancel_task(CancelTaskRequest(id=task_id)),
                send(at, "Oslo", task_id=task_id),
                anext(other.subscribe(SubscribeToTaskRequest(id=task_id))),
            ):
                with pytest.raises(errors.TaskNotFoundError):
                    await call


@awaited
async def test_tasks_are_listed_by_their_last_change_in_pages_and_filtered(site):
    async with calling(f"{site.url}/planner") as client:

        async def listed(**fields):
            return await client.list_tasks(ListTasksRequest(context_id="listed", **fields))

        first = await send(client, "ask Where?", context_id="listed")
        others = [await send(client, f"nap 0.002 {n}", context_id="listed") for n in range(4)]
        assert [one.id for one in (await listed(status=TaskState.TASK_STATE_INPUT_REQUIRED)).tasks] == [
            first.id
        ]
        first = await send(client, "Oslo", task_id=first.id)
        pages = [await listed(page_size=2)]
        while token := pages[-1].next_page_token:
            pages.append(await listed(page_size=2, page_token=token))
        assert [(len(page.tasks), page.total_size) for page in pages] == [(2, 5), (2, 5), (1, 5)]
        assert [one.id for page in pages for one in page.tasks] == [one.id for one in (first, *others[::-1])]
        assert not pages[0].tasks[0].artifacts
        later = await listed(status_timestamp_after=others[-1].status.timestamp, include_artifacts=True)
        assert list(later.tasks) == [first, others[-1]]
        for wrong in ({"page_size": 0}, {"page_size": 101}, {"page_token": "?"}, {"history_length": -1}):
            with pytest.raises(errors.InvalidParamsError):
                await listed(**wrong)


@awaited
async def test_tasks_go_on_after_a2a_and_the_worker_are_killed(site):
    async with calling(f"{site.url}/planner") as client:
        asked = [await send(client, f"{how} Which?") for how in ("ask", "ask-plainly")]
        waiting = await reaches(client, await send(client, "wait kill", at_once=True), "WORKING", "before ")
    site.kill("a2a")
    site.start("a2a")
    async with calling(f"{site.url}/planner") as client, calling(f"{site.url}/planner", True) as streaming:
        for task in asked:
            await reaches(client, task, "INPUT_REQUIRED")
            assert text_of((await send(client, "this", task_id=task.id)).artifacts[0]) == "this"
        async with aclosing(streaming.subscribe(SubscribeToTaskRequest(id=waiting.id))) as stream:
            events = [("text", text_of((await anext(stream)).task.artifacts[0]))]
            site.worker.kill()
            site.worker = start_worker(site)
            until(lambda: runs(site, "wait kill") == 2)
            open_gate(site, "kill")
            events += [told(event) async for event in stream]
    assert (reply_in(events), events[-1]) == ("before after", ("COMPLETED", ""))


@awaited
async def test_an_answer_that_is_repeated_after_a_restart_leaves_the_next_question_open(site):
    async with calling(f"{site.url}/planner") as client:
        task = await send(client, "ask-plainly Where?|When?")
        await send(client, "Oslo", task_id=task.id, message_id="where")
    site.kill("a2a")
    site.start("a2a")
    async with calling(f"{site.url}/planner") as client:
        await reaches(client, task, "INPUT_REQUIRED")
        again = await send(client, "Oslo", task_id=task.id, message_id="where", at_once=True)
        assert (state_of(again), text_of(again.status.message)) == ("INPUT_REQUIRED", "When?")
        for _ in range(2):
            done = await send(client, "May", task_id=task.id, message_id="when")
            assert text_of(done.artifacts[0]) == "Oslo and May"


@awaited
async def test_a_repeated_answer_settles_the_question_that_a_kill_left_open(site):
    async with calling(f"{site.url}/planner") as client:
        task = await send(client, "draft repeat")
    site.kill("a2a")
    (held,) = (
        text for path in site.record("a2a").inbox.glob(".*.claim") if task.id in (text := path.read_text())
    )
    with site.connect("a2a") as killed:
        killed.reply(Packet.from_json(held), "no", packet_id=packet_id_for("more", task.id))
    site.start("a2a")
    async with calling(f"{site.url}/planner") as client:
        await reaches(client, task, "INPUT_REQUIRED")
        assert (
            state_of(await send(client, "no", task_id=task.id, message_id="more", at_once=True)) == "WORKING"
        )
        open_gate(site, "repeat")
        await reaches(client, task, "COMPLETED")


@awaited
async def test_an_open_task_is_the_same_whichever_method_gives_it(site):
    async with calling(f"{site.url}/planner") as client:
        asking = await send(client, "draft same", context_id="open")
        assert (state_of(asking), text_of(asking.artifacts[0])) == ("INPUT_REQUIRED", "so far")
        await asyncio.sleep(0.002)
        working = await send(client, "no", task_id=asking.id, at_once=True)
        changed = working.status.timestamp
        assert changed.ToMilliseconds() > asking.status.timestamp.ToMilliseconds()
        listing = ListTasksRequest(context_id="open", include_artifacts=True, status_timestamp_after=changed)
        assert list((await client.list_tasks(listing)).tasks) == [working]
        assert await client.get_task(GetTaskRequest(id=asking.id)) == working
        open_gate(site, "same")


@awaited
async def test_every_stream_of_a_task_has_the_same_events(site):
    async with calling(f"{site.url}/planner", streaming=True) as client:
        first, again = [
            [event async for event in client.send_message(request("spell a", message_id="twice"))]
            for _ in range(2)
        ]
    assert told(first[1]) == ("WORKING", "spelling") and first[1:] == again[1:]


def test_other_mail_for_a2a_bounces(site):
    assert "it takes no mail" in site.cns("ask", "a2a", "anyone there?", code=1).stderr
