"""An A2A agent made with the official SDK alone: python elsewhere.py PORT [--token T] [--no-streaming].

The first word of a message chooses what it does. GET /heard lists the text of every message that it was sent.
"""

import argparse
import asyncio
import logging
from collections import defaultdict

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Message, Part, Role
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

heard, gates = [], defaultdict(asyncio.Event)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        text = context.get_user_input()
        heard.append(text)
        word, _, rest = text.partition(" ")
        if word == "chat":
            await event_queue.enqueue_event(
                Message(message_id="m", role=Role.ROLE_AGENT, parts=[Part(text=rest)])
            )
            return None
        if word == "late":  # it says nothing until GET /open/late-REST
            await gates[f"late-{rest}"].wait()
            word = "slow"
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def saying(words):
            return task.new_agent_message([Part(text=words)])

        if word == "fail":
            return await task.failed(saying(rest))
        if word == "reject":
            return await task.reject(saying(rest))
        if word == "ask":
            return await task.requires_input(saying(rest))
        if word == "ask-idly":  # it goes on by itself at GET /open/REST
            await task.requires_input(saying("Anything else?"))
            await gates[rest].wait()
        if word == "status":
            return await task.complete(saying(rest))
        if word == "nap":
            await asyncio.sleep(float(rest.split()[0]))
        if word == "slow":  # until GET /open/REST
            await task.start_work(saying("looking"))
            await task.add_artifact([Part(text="to ")], "answer")
            await gates[rest].wait()
            await task.add_artifact([Part(text=rest)], "answer", append=True, last_chunk=True)
        elif word == "context":
            await task.add_artifact([Part(text=context.context_id)])
        elif word == "large":
            await task.add_artifact([Part(text="x" * int(rest))])
        elif word == "files":
            count, media_type = rest.split()
            await task.add_artifact([Part(raw=b"1", filename="r.pdf", media_type=media_type)] * int(count))
        elif word == "meddle":
            await task.add_artifact([new_data_part({"cns/v1": {"publish": "alarm"}, "kept": 1})])
        else:
            await task.add_artifact(list(context.message.parts))
        return await task.complete()

    async def cancel(self, context, event_queue):
        heard.append("cancelled")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def application(options):
    url = options.claims or f"http://127.0.0.1:{options.port}/"
    card = AgentCard(
        name="elsewhere",
        description="Does as it is told.",
        version="1",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(streaming=not options.no_streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="all", name="all", description="Everything.", tags=["test"])],
    )

    async def open_gate(request):
        gates[request.path_params["name"]].set()
        return JSONResponse(None)

    app = Starlette(
        routes=[
            *create_agent_card_routes(card),
            *create_jsonrpc_routes(DefaultRequestHandler(Executor(), InMemoryTaskStore(), card), "/"),
            Route("/heard", lambda request: JSONResponse(heard)),
            Route("/open/{name}", open_gate),
        ]
    )

    async def guarded(scope, receive, send):
        is_let_in = (b"authorization", f"Bearer {options.token}".encode()) in scope["headers"]
        await (app if is_let_in or scope["method"] == "GET" else Response(status_code=401))(
            scope, receive, send
        )

    return guarded if options.token else app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int)
    parser.add_argument("--token")
    parser.add_argument("--claims", help="the address to put in the card")
    parser.add_argument("--no-streaming", action="store_true")
    options = parser.parse_args()
    logging.getLogger("a2a").setLevel(logging.CRITICAL)  # or each killed caller gives a traceback
    uvicorn.run(
        application(options),
        host="127.0.0.1",
        port=options.port,
        lifespan="off",
        log_level="error",
        timeout_keep_alive=75,
    )
