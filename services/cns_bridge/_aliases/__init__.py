"""The module paths of 0.2. `_moved.py` leads the old paths here."""
