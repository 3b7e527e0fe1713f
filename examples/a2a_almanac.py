"""An A2A agent made with the official SDK alone, which knows one fact: python examples/a2a_almanac.py PORT"""

import socket
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from starlette.applications import Starlette


class Almanac(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if "tide" in context.get_user_input():
            await task.add_artifact([Part(text="High tide is at 14:20.")])
            await task.complete()
        else:
            await task.reject(task.new_agent_message([Part(text="I know only the tides.")]))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
card = AgentCard(
    name="almanac",
    description="Knows the tides.",
    version="1",
    supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="tides", name="tides", description="Says when high tide is.", tags=["sea"])],
)
handler = DefaultRequestHandler(Almanac(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
print(f"The almanac is at {url}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
