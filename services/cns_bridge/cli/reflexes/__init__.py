"""cns reflex. Commands that change reflexes ask pincher; those that only read open its store."""

import click

from cns_bridge.cli.reflexes import reading, review, teaching
from cns_bridge.cli.session import shared_options


@click.group(
    params=shared_options(),
    commands=[
        teaching.teach,
        teaching.import_file,
        teaching.forget,
        reading.list_reflexes,
        reading.export,
        reading.match,
        reading.evaluate,
        review.review,
    ],
)
def reflex() -> None:
    """Teach, list, try out and review reflexes.

    \b
    Example:
      cns reflex teach greet "hello there" "good morning" --reply "ahoy"
    """
