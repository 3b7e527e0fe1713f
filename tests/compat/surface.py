"""Describes what programs can rely on, as sets of plain facts, and records them for a release.

    python -m tests.compat.surface      writes tests/data/surface/VERSION.json

A later release must still have every fact of every record. It may add others.
"""

import asyncio
import dataclasses
import enum
import importlib
import inspect
import json
import pkgutil
import re
import tempfile
import typing
from pathlib import Path

import click

import cns_bridge
from cns_bridge.cli.app import cns
from cns_bridge.runtime.roster import SERVICE_CLASSES
from cns_bridge.runtime.settings import Settings
from tests.compat.json_tour import json_keys
from tests.support import CNS, ROOT, Bus

RECORDS = ROOT / "tests/data/surface"
_PROTOCOLS = {"__init__", "__call__", "__enter__", "__aenter__", "__iter__", "__aiter__", "__len__"}


def resolve(path):
    """The object at "module:name"."""
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)


def parameters(function):
    """Each as [name, kind, the default's repr or None]; None for a built-in with no signature."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[one.name, one.kind.name, _default(one)] for one in listed]


def _default(parameter):
    if parameter.default is parameter.empty:
        return None
    plain = parameter.default is None or isinstance(parameter.default, str | int | float | enum.Enum)
    return repr(parameter.default) if plain else "..."


def describe(thing):
    """Maps "" and each public member of a class to its parameters, or to None if it is not called."""
    if not inspect.isclass(thing):
        return {"": parameters(thing) if inspect.isroutine(thing) else None}
    members = {"": None}
    for base in reversed(thing.__mro__):
        if base.__module__.startswith("cns_bridge"):
            for name in (*vars(base).get("__annotations__", ()), *vars(base)):
                if not name.startswith("_") or name in _PROTOCOLS:
                    member = getattr(thing, name, None)
                    members[name] = parameters(member) if inspect.isroutine(member) else None
    return members


def _public_paths():
    """Whatever is in an `__all__`, or is named with its module in the README, the docs or the examples."""
    paths = set()
    modules = pkgutil.walk_packages(cns_bridge.__path__, "cns_bridge.")
    for module in ("cns_bridge", *(found.name for found in modules if "._" not in found.name)):
        paths |= {f"{module}:{name}" for name in getattr(importlib.import_module(module), "__all__", ())}
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.py")):
        text = page.read_text()
        for module, names in re.findall(r"from (cns_bridge[\w.]*) import ([\w, ]+)", text):
            paths |= {f"{module}:{name.strip()}" for name in names.split(",")}
        for dotted in re.findall(r"\bcns_bridge(?:\.\w+)+", text):
            try:
                importlib.import_module(dotted)
            except ModuleNotFoundError:
                paths.add(":".join(dotted.rsplit(".", 1)))
    # The docs name these two in prose, or give them as the result of a call.
    return sorted(
        {*paths, "cns_bridge.bus.journal.positions:publish", "cns_bridge.client.connection:BusAgent"}
    )


def commands(command=cns, words="cns"):
    yield words
    for position, one in enumerate(command.params):
        is_option = isinstance(one, click.Option)
        for flag in (*one.opts, *one.secondary_opts) if is_option else [f"argument {position + 1}"]:
            yield f"{words} {flag}"
            yield from (f"{words} {flag} {choice}" for choice in getattr(one.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{words} {name}")


def settings(shape=Settings, prefix=""):
    for field in dataclasses.fields(shape):
        yield prefix + field.name
        for kind in (field.type, *typing.get_args(field.type)):
            if dataclasses.is_dataclass(kind):
                yield from settings(kind, f"{prefix}{field.name}.")


def schemas():
    sources = Path(cns_bridge.__file__).parent.rglob("*.py")
    return {name for path in sources for name in re.findall(r'"(cns/[\w-]+/v\d+)"', path.read_text())}


def metrics(bus):
    """Every series, with its labels. The bounds of histograms are left out."""
    for service in SERVICE_CLASSES:
        for line in bus.metrics(service).splitlines():
            if not line.startswith("#") and "_bucket{" not in line:
                yield f"{service} {line.rsplit(' ', 1)[0]}"


def mcp_tools(bus):
    import mcp

    async def listed():
        server = mcp.StdioServerParameters(command=CNS, args=["mcp", "--as", "human"], env=bus.env)
        async with mcp.Client(server) as client:
            return (await client.list_tools()).tools

    for tool in asyncio.run(listed()):
        yield tool.name
        for name in tool.input_schema["properties"]:
            yield f"{tool.name} {name}"
            if name not in tool.input_schema.get("required", ()):
                yield f"{tool.name} {name} is optional"


def _record():
    with tempfile.TemporaryDirectory() as folder, Bus(Path(folder, "home")) as bus:
        facts = {
            "json": json_keys(bus),
            "metrics": metrics(bus),
            "mcp": mcp_tools(bus),
            "commands": commands(),
            "settings": settings(),
            "schemas": schemas(),
        }
        lines = [
            f"{json.dumps(kind)}: {json.dumps(sorted(set(found)), indent=0)}" for kind, found in facts.items()
        ]
    described = {}  # an object that has several paths is written once
    for path in _public_paths():
        described.setdefault(json.dumps(describe(resolve(path))), []).append(path)
    python = ",\n".join(f"[{json.dumps(paths)}, {members}]" for members, paths in described.items())
    RECORDS.mkdir(exist_ok=True)
    with (RECORDS / f"{cns_bridge.__version__}.json").open("x") as record:
        record.write("{\n" + ",\n".join([*lines, f'"python": [\n{python}\n]']) + "\n}\n")


if __name__ == "__main__":
    _record()
