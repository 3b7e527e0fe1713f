"""What every process shares that keeps connections to the outside: its loop, its back-off and its state file."""
