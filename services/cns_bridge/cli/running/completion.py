"""cns completion."""

import click
from click.shell_completion import get_completion_class

from cns_bridge.cli.session import Session, command


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(session: Session, shell: str) -> None:
    """Print the script that completes commands and agents' names.

    \b
    Example:
      eval "$(cns completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    print(completer(click.get_current_context().find_root().command, {}, "cns", "_CNS_COMPLETE").source())
