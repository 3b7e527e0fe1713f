"""cns doctor: checks that yield findings. command.py lists them."""
