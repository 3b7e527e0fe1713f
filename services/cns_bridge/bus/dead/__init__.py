"""Dead letters: keeping them, and sending them again."""
