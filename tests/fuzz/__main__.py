"""Runs one target under atheris. Options that it does not know go to libFuzzer."""

import argparse
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cns_bridge"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS, WORDS

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", allow_abbrev=False)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("--seconds", type=int, default=20)
parser.add_argument("--seed", type=int, default=1, help="0 picks one at random")
parser.add_argument("--corpus", type=Path, help="a folder that keeps the inputs from one run to the next")
options, extra = parser.parse_known_args()
target, seeds = TARGETS[options.target]

# libFuzzer ends the process itself, so nothing could remove this folder afterwards.
corpus = options.corpus or Path(tempfile.mkdtemp(prefix="cns-fuzz-"))
inputs, words = corpus / "inputs", corpus / "words"
inputs.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds):
    (inputs / f"seed-{number}").write_bytes(seed)
words.write_text("".join('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in word)) for word in WORDS))
print(f"inputs and findings go to {corpus}", file=sys.stderr)

flags = {
    "max_total_time": options.seconds,
    "seed": options.seed,
    "dict": words,
    "artifact_prefix": f"{corpus}/",
    "max_len": 4096,
    "timeout": 20,
    "rss_limit_mb": 1536,
    "print_final_stats": 1,
}
atheris.Setup(
    [sys.argv[0], *(f"-{name}={value}" for name, value in flags.items()), *extra, str(inputs)], target
)
atheris.Fuzz()
