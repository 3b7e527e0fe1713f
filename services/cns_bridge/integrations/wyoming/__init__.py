"""The bus as a conversation agent for Home Assistant's Assist: the agent `wyoming`."""
