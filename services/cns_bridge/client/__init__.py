"""What a program uses to be an agent."""
