"""What every service runs on: settings, the service loop, the supervisor, logs and metrics."""
