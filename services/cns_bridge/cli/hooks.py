import click


@click.command()
def hooks() -> None:
    """Placeholder."""


@click.command()
def hook() -> None:
    """Placeholder."""
