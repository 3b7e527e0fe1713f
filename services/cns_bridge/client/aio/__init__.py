"""The agent for asyncio."""
