"""Time as it is written: moments, spans and cron lines. Nothing here does I/O."""
