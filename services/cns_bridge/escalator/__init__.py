"""Gets questions answered: rules, a small model, a big model, a person.

`ladder` and `budget` decide, for the library (`cns_bridge.escalation`) and the process (`service`) alike.
"""
