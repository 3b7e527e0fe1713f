"""Time in a home: the bus's clock, and what waits for its moment."""
