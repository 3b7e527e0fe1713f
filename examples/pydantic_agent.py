"""A Pydantic AI agent on the bus: its tokens are streamed, and its tool asks another agent, as a step.

pip install "pydantic-ai-slim[openai]"
cns up --detach
cns serve sounder -- echo 12 m &
python examples/pydantic_agent.py http://127.0.0.1:11434/v1 qwen3 &
cns ask pilot "How deep is the harbour?" --follow
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import cns_bridge


async def main(url: str, model: str) -> None:
    provider = OpenAIProvider(base_url=url, api_key=os.environ.get("MODEL_KEY", "none"))
    thinker = Agent(OpenAIChatModel(model, provider=provider), instructions="You are a ship's pilot.")
    pilot = cns_bridge.AsyncAgent(cns_bridge.connect("pilot"))

    @thinker.tool_plain(sequential=True)
    async def depth(place: str) -> str:
        """Gives the depth of the water at a place."""
        # Named by its argument, since after a crash the model may ask in another order.
        return (await pilot.ask("sounder", place, step=f"depth of {place}")).text

    async def answer(packet: cns_bridge.Packet) -> AsyncIterator[str]:
        async with thinker.run_stream(packet.text) as run:
            async for token in run.stream_text(delta=True, debounce_by=None):
                yield token

    async with pilot:
        await pilot.serve(answer)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("Give the address of a chat endpoint, and a model's name.")
    asyncio.run(main(*sys.argv[1:]))
