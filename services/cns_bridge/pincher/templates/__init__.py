"""Examples with slots: their syntax, the values that fill them, and the stimuli that fit them word for word."""
