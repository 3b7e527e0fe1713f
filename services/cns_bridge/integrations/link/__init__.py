"""Joins buses through NATS JetStream. docs/internals/linking.md has the exchange, and why it is safe."""
