"""Reflexes on readings. `machine` decides, `store` remembers, and `runner` joins them to the bus."""
