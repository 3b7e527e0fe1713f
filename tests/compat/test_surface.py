"""Nothing that a release offered has gone. tests/data/surface has a record of each."""

import json

import pytest

from tests.compat import surface
from tests.compat.json_tour import json_keys
from tests.support import Bus

RELEASES = [json.loads(path.read_text()) for path in sorted(surface.RECORDS.glob("*.json"))]
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
BY_NAME = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")


def gone(kind, facts):
    released = {fact for release in RELEASES for fact in release[kind]}
    assert released
    return sorted(released - set(facts))


def breaks(old, new):
    """How a call that fitted the `old` parameters could fail, or mean something else, with the `new`."""
    now = {name: (position, kind, default) for position, (name, kind, default) in enumerate(new)}
    open_ended = {kind for _, kind, _ in old if kind.startswith("VAR_")}
    for position, (name, kind, default) in enumerate(old):
        if kind in open_ended:  # it may be spelt out, but not dropped
            if not (now.keys() - {name for name, kind, _ in old if kind not in open_ended}):
                yield f"takes no more for {name}"
        elif name not in now:
            yield f"lost {name}"
        elif kind in BY_POSITION and (now[name][0] != position or now[name][1] not in BY_POSITION):
            yield f"moved {name}"
        elif kind in BY_NAME and now[name][1] not in BY_NAME:
            yield f"no longer takes {name} by name"
        elif default not in (None, now[name][2]):
            yield f"changed the default of {name}"
    for name in now.keys() - {name for name, _, _ in old}:
        if now[name][2] is None and not now[name][1].startswith("VAR_"):
            yield f"requires {name}"


def test_python_names_and_parameters():
    faults = []
    for paths, members in (entry for release in RELEASES for entry in release["python"]):
        for path in paths:
            now = surface.describe(surface.resolve(path))
            for name, old in members.items():
                if name not in now:
                    faults.append(f"{path} lost {name}")
                elif old:
                    faults += [f"{path} {name} {fault}" for fault in breaks(old, now[name] or [])]
    assert faults == []


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: 0, None),
        (lambda a, b=1: 0, "lost c"),
        (lambda a, d=0, b=1, *, c=2: 0, "moved b"),
        (lambda a, b=5, *, c=2: 0, "changed the default of b"),
        (lambda a, b=1, *, c=2, d: 0, "requires d"),
        (lambda a, /, b=1, *, c=2: 0, "no longer takes a by name"),
    ],
)
def test_a_changed_signature_is_noticed(new, fault):
    old = surface.parameters(lambda a, b=1, *, c=2: 0)
    assert next(breaks(old, surface.parameters(new)), None) == fault


@pytest.mark.parametrize("kind", ["commands", "settings", "schemas"])
def test_commands_settings_and_schemas(kind):
    assert gone(kind, getattr(surface, kind)()) == []


def test_json_keys_and_metrics(tmp_path):
    with Bus(tmp_path / "home") as bus:
        assert gone("json", json_keys(bus)) == []
        assert gone("metrics", surface.metrics(bus)) == []


def test_mcp_tools(bus):
    pytest.importorskip("mcp")
    assert gone("mcp", surface.mcp_tools(bus)) == []
