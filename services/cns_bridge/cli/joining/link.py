"""cns link."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.peers import Peer, Peers
from cns_bridge.cli import render
from cns_bridge.cli.session import Session, agent_names, command, shared_options, together
from cns_bridge.errors import CnsError
from cns_bridge.integrations.link import pairing
from cns_bridge.integrations.link.state import LinkState, link_state, link_states
from cns_bridge.operating import wording
from cns_bridge.timing.spans import rough_span

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)


def _peer_names(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    return [name for name in Peers(Home(ctx.meta.get("cns.home"))).names() if name.startswith(typed)]


def _split(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [url for value in given for url in value.split(",")]


_peer = click.argument("peer", shell_complete=_peer_names)
_topic = click.option(
    "--topic", "topics", metavar="PATTERN", multiple=True, help="Topics that the far bus gets."
)
_export = click.option(
    "--export",
    "exports",
    metavar="AGENT",
    multiple=True,
    shell_complete=agent_names,
    help="An agent that it may reach.",
)
_broker = together(
    click.option(
        "--url", "urls", multiple=True, callback=_split, metavar="URL",
        help="The NATS server: nats://[USER:PASSWORD@]HOST[:PORT], or tls://. Repeat it for a cluster.",
    ),
    click.option("--credentials", type=_FILE, help="A NATS .creds file."),
    click.option("--ca-file", type=_FILE, help="The authority that signed the server's certificate."),
    click.option("--cert-file", type=_FILE, help="This host's certificate."),
    click.option("--key-file", type=_FILE, help="Its key."),
    click.option("--js-domain", metavar="DOMAIN", help="On a leaf node: its hub's JetStream domain, or '' for none."),
)  # fmt: skip


@click.group(params=shared_options())
def link() -> None:
    """Join this bus to another, through NATS.

    \b
    Example:
      cns link invite shore --name boat --url nats://hub:4222 --export pilot --output shore.json
    """


@command(group=link)
@click.argument("peer")
@click.option("--name", required=True, metavar="SELF", help="What the far bus is to call this one.")
@together(_broker, _export, _topic)
@click.option("--output", "-o", type=_OUTPUT, help="Where to write the invitation. [default: in the home]")
def invite(
    session: Session, peer: str, name: str, urls: list[str], output: Path | None, **options: Any
) -> None:
    """Add a far bus, and write its invitation.

    The invitation holds the pair's key: carry it privately, and run 'cns link join' there.

    \b
    Example:
      cns link invite shore --name boat --url nats://hub:4222 --export pilot --output shore.json
    """
    if not urls:
        raise click.UsageError("give the NATS server with --url")
    home = _made(session)
    _hand_over(session, peer.lower(), output, lambda: pairing.invite(home, peer, name, urls, **options))
    _say_what_is_next(session, Peers(home).get(peer))


@command(group=link)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--peer", metavar="NAME", help="What to call the far bus, if not what it calls itself.")
@together(_broker, _export, _topic)
def join(session: Session, file: Path, peer: str | None, urls: list[str], **options: Any) -> None:
    """Take up an invitation, or the new key of a link.

    \b
    Example:
      cns link join shore.json --export desk
    """
    invitation = pairing.read_invitation(file)
    joined = pairing.join(_made(session), invitation, peer, urls, **options)
    _report(
        session, joined, f"Linked to {joined.name}, whose agents are {joined.name}.AGENT. Delete {file} now."
    )
    _say_what_is_next(session, joined)


@command("list", group=link)
def list_links(session: Session) -> None:
    """Show each peer's state, backlog and lag.

    \b
    Example:
      cns link list --json
    """
    states = link_states(session.main_home)
    shared = [f"Exported to {state.name}: {_exported(state)}" for state in states]
    text = "\n".join([links_table(states), *shared]) if states else "No links; see 'cns link invite'."
    session.report_each(map(asdict, states), text)


@command(group=link)
@_peer
@click.argument("agents", nargs=-1, shell_complete=agent_names)
@together(_export, _topic)
@click.option("--remove", is_flag=True, help="Take these back.")
def export(
    session: Session,
    peer: str,
    agents: tuple[str, ...],
    exports: tuple[str, ...],
    topics: tuple[str, ...],
    remove: bool,
) -> None:
    """Let a peer reach agents or get topics, or show which it may.

    '*' is every local agent but the services. Of those, hermes and pincher can be named.

    \b
    Example:
      cns link export shore pilot hermes --topic 'boat.**'
    """
    before = Peers(session.main_home).get(peer)
    named, patterns = {name.lower() for name in agents + exports}, set(topics)
    if remove and (unknown := sorted(named.difference(before.exports) | patterns.difference(before.topics))):
        raise CnsError(f"{unknown[0]!r} is not among what is exported to {before.name}: {_exported(before)}")
    combine = set.difference if remove else set.union
    after = pairing.change(
        session.home,
        peer,
        exports=list(combine(set(before.exports), named)),
        topics=list(combine(set(before.topics), patterns)),
    )
    _report(session, after, f"Exported to {after.name}: {_exported(after)}")
    _warn_of_strangers(session, after)


@command("set", group=link)
@together(_peer, _broker)
@click.option("--forget-files", is_flag=True, help="Drop the credentials and certificates given earlier.")
def set_broker(
    session: Session, peer: str, forget_files: bool, js_domain: str | None, **options: Any
) -> None:
    """Change how this bus reaches the broker.

    \b
    Example:
      cns link set shore --url tls://hub:4222 --ca-file ca.pem
    """
    fields = {name: value for name, value in options.items() if value or (forget_files and name != "urls")}
    if js_domain is not None:
        fields["js_domain"] = js_domain
    after = pairing.change(session.main_home, peer, **fields)
    if after.wants_tls and not any(url.startswith("tls:") for url in after.urls):
        session.note("It uses TLS all the same, since it has a certificate file; --forget-files ends that.")
    _report(
        session,
        after,
        f"{after.name} is reached through {', '.join(link_state(session.home, after.name).urls)}",
    )


@command(group=link)
@_peer
@click.option("--output", "-o", type=_OUTPUT, help="Where to write the invitation. [default: in the home]")
def rotate(session: Session, peer: str, output: Path | None) -> None:
    """Make a new key for a pair of buses.

    Mail flows under the old key until the far bus has joined with the new invitation.

    \b
    Example:
      cns link rotate shore --output shore.json
    """
    home = session.main_home
    _hand_over(session, Peers(home).get(peer).name, output, lambda: pairing.rotate(home, peer))


@command(group=link)
@_peer
@click.option("--force", is_flag=True, help="Even though mail waits for it. That mail is kept.")
def remove(session: Session, peer: str, force: bool) -> None:
    """End a link.

    \b
    Example:
      cns link remove shore
    """
    waiting = pairing.remove(session.main_home, peer, force=force)
    kept = f" {wording.counted(waiting, 'packet')} will go if a peer of that name is added again." * bool(
        waiting
    )
    session.report({"name": peer.lower(), "waiting": waiting}, f"Removed {peer.lower()}.{kept}")


def links_table(states: list[LinkState]) -> str:
    rows = [
        (
            state.name,
            state.state,
            state.backlog,
            rough_span(state.lag_seconds) if state.backlog else None,
            state.error or ", ".join(name + " (offline)" * (not on) for name, on in state.agents.items()),
        )
        for state in states
    ]
    return render.table(("PEER", "STATE", "BACKLOG", "LAG", "AGENTS"), rows)


def _made(session: Session) -> Home:
    if not session.location.exists:
        session.location.init()
    return session.main_home


def _exported(peer: Peer | LinkState) -> str:
    return ", ".join([*peer.exports, *(f"topic {pattern}" for pattern in peer.topics)]) or "nothing"


def _report(session: Session, peer: Peer, text: str, **more: str) -> None:
    session.report({**asdict(link_state(session.home, peer.name)), "peer": peer.name, **more}, text)


def _hand_over(session: Session, name: str, output: Path | None, make: Callable[[], bytes]) -> None:
    if output and not output.absolute().parent.is_dir():
        raise CnsError(f"there is no folder {output.absolute().parent} to write the invitation in")
    content = make()
    path = (output or session.home.state_of("invitations") / f"{name}.json").absolute()
    write_file(path, content)
    text = (
        f"The invitation for {name} holds the pair's key: {path}\n"
        f"Copy that file to {name} privately, and there run: cns link join {path.name}"
    )
    _report(session, Peers(session.home).get(name), text, file=str(path))


def _say_what_is_next(session: Session, peer: Peer) -> None:
    _warn_of_strangers(session, peer)
    if not session.is_running("link"):
        session.note(f"Start the link with 'cns {'reload' if session.is_running() else 'up'}'.")


def _warn_of_strangers(session: Session, peer: Peer) -> None:
    for name in set(peer.exports) - {"*"}:
        if not session.home.registry.has(session.home.resolve(name)):
            session.note(f"Warning: there is no agent named {name!r} yet, so mail for it will bounce.")
