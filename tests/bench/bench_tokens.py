"""Token estimates against real tokenizers, which are fetched from the model hub."""

import re
from pathlib import Path

from cns_bridge.token_estimator import estimate_tokens

# The first is the one that the target is held against. The others show how far tokenizers differ.
MODELS = (
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-multilingual-cased",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)


def samples():
    """(group, text) pairs."""
    text = Path(__file__).with_name("token_samples.txt").read_text(encoding="utf-8")
    return re.findall(r"(?ms)^== (\w+):[^\n]*\n(.*?)\n(?===|\Z)", text)


def errors(model):
    """Each group's errors, in percent of the model's count."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile() or tokenizer
    groups = {}
    for group, text in samples():
        real = len(tokenizer.encode(text, add_special_tokens=False).ids)
        groups.setdefault(group, []).append(100 * (estimate_tokens(text) / real - 1))
    return groups


def run(report, options):
    for model in MODELS:
        for group, found in errors(model).items():
            label, worst = f"{group}, worst error, {model.partition('/')[2]}", max(found, key=abs)
            if model == MODELS[0]:
                report.target(label, abs(worst), at_most=35, unit="%")
            else:
                report.figure(label, worst, "%")
