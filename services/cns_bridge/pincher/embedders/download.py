"""The process behind `model_files.fetch`. Prints the model's folder, or the reason and exits with 1."""

import os
import threading
from pathlib import Path
from typing import NoReturn

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from cns_bridge.pincher.embedders.model_files import ANSWER_WITHIN, MODEL, REPOSITORY, TOKENIZER


def _give_up(reason: str) -> NoReturn:
    print(" ".join(reason.split()), flush=True)
    os._exit(1)


def _download() -> Path:
    cached = [try_to_load_from_cache(REPOSITORY, name) for name in (TOKENIZER, MODEL)]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    # A timer, because the client's own time limit covers neither name look-ups nor its retries.
    silence = threading.Timer(ANSWER_WITHIN, _give_up, [f"the hub did not answer in {ANSWER_WITHIN:g} s"])
    silence.start()
    get_hf_file_metadata(hf_hub_url(REPOSITORY, TOKENIZER))
    silence.cancel()
    hf_hub_download(REPOSITORY, MODEL)
    return Path(hf_hub_download(REPOSITORY, TOKENIZER)).parent


if __name__ == "__main__":
    try:
        print(_download())
    except Exception as error:  # The client's errors share no base class.
        _give_up(f"{type(error).__name__}: {error}")
