"""What answers an agent's mail inside a service: hosted agents, and the commands that they run."""
