"""The payloads that pass between services, and their schemas' names. Nothing here does I/O."""
