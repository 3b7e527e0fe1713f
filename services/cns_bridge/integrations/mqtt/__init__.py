"""A bridge to an MQTT broker: the agent `mqtt`."""
