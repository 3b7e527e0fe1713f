"""The ladder and what each tier may spend. No I/O."""
