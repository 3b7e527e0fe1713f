"""What an agent can ask of each service."""
