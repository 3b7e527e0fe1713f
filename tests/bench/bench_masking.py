"""How many secrets are masked in sentences that the masking was not tuned on, and what else is left alone."""

import re
from pathlib import Path

from cns_bridge.context.masking import mask

_SECRET, _HARMLESS = re.compile("«(.*?)»"), re.compile("\u2039(.*?)\u203a")


def outcomes():
    """Whether each secret was masked in every word, and whether each hash, UUID and path stayed."""
    masked, kept = {}, {}
    for line in Path(__file__).with_name("secret_samples.txt").read_text(encoding="utf-8").splitlines()[2:]:
        result = mask(_HARMLESS.sub(r"\1", _SECRET.sub(r"\1", line)))
        for secret in _SECRET.findall(line):
            masked[secret] = set(re.findall(r"\w{3,}", secret)).isdisjoint(re.findall(r"\w+", result))
        kept |= {harmless: harmless in result for harmless in _HARMLESS.findall(line)}
    return masked, kept


def run(report, options):
    masked, kept = outcomes()
    for label, found, goal in (("secrets masked", masked, 95), ("hashes, UUIDs and paths kept", kept, 100)):
        report.target(
            f"{label}, of {len(found)}", 100 * sum(found.values()) / len(found), at_least=goal, unit="%"
        )
