"""The temperature of the bus: word and rate heuristics over recent traffic."""
