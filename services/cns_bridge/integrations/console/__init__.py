"""The console: the fleet in a browser. It needs the extra `web`, and acts as human."""
