"""SmolLM2-135M-Instruct as a GGUF file. The hub has it as safetensors, so it is converted once and cached."""

import json
import os
import tempfile
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
CONVERTER_VERSION = 1


def gguf_file():
    from huggingface_hub import snapshot_download

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cns-bridge-tests")
    path = cache / f"smollm2-135m-instruct-f16.v{CONVERTER_VERSION}.gguf"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            convert(Path(snapshot_download(MODEL, allow_patterns=FILES)), Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path


def convert(source, target):
    import gguf

    config, tokenizer, options = (json.loads((source / name).read_bytes()) for name in FILES[:3])
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(MODEL)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if one in special else gguf.TokenType.NORMAL for one in tokens]
    )
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(options["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in tensors(source / "model.safetensors", config):
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def tensors(path, config):
    import numpy
    import safetensors

    heads_of = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in sorted(safetensors.deserialize(path.read_bytes())):
        assert stored["dtype"] == "BF16", f"{name} is {stored['dtype']}"
        # numpy has no bfloat16, which is the upper half of a float32.
        bits = numpy.frombuffer(stored["data"], "<u2").astype("<u4") << 16
        weights = bits.view("<f4").reshape(stored["shape"])
        if heads := heads_of.get(name.split(".")[-2]):
            # The checkpoint rotates the two halves of a head, and llama.cpp rotates neighbouring pairs.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        yield name, weights.astype("<f2") if weights.ndim == 2 else weights
