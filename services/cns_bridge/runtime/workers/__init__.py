"""What answers an agent's mail inside a service: threads, and the commands that they run."""
