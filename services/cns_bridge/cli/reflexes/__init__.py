"""cns reflex. Commands that change reflexes ask pincher; those that only read open its store."""

import click

from cns_bridge.cli.reflexes import changing, reading, review, scoring, slots, teaching
from cns_bridge.cli.session import shared_options


@click.group(
    params=shared_options(),
    commands=[
        teaching.teach,
        slots.slot,
        teaching.import_file,
        teaching.forget,
        changing.undo,
        reading.list_reflexes,
        reading.export,
        reading.match,
        scoring.evaluate,
        review.review,
        review.wrong,
    ],
)
def reflex() -> None:
    """Teach, list, try out and review reflexes.

    \b
    Example:
      cns reflex teach greet "hello there" "good morning" --reply "ahoy"
    """
