"""Download a SmolLM2 model and write it as 8-bit GGUF: convert.py REPOSITORY OUTPUT

llama.cpp's own converter needs PyTorch, which is larger than the model.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]

QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """A safetensors file is a length, a JSON index of that length, and the data."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        index: Json = json.loads(file.read(length))
        index.pop("__metadata__", None)
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}, and only BF16 is supported")
            start, end = entry["data_offsets"]
            file.seek(8 + length + start)
            # A bfloat16 is the upper half of a float32.
            bits = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32) << 16
            yield name, bits.view(np.float32).reshape(entry["shape"])


def pair_rotary_rows(weight: Tensor, head_size: int) -> Tensor:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = np.arange(0, len(weight), head_size)
    return weight[np.add.outer(head_starts, within_head).ravel()]


def write_tensors(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in read_tensors(path):
        layer = name.removesuffix(".weight")
        target = f"{renamed[layer]}.weight"
        if layer.endswith("norm"):
            writer.add_tensor(target, tensor)
            continue
        rotary = layer.endswith(("q_proj", "k_proj"))
        rows = pair_rotary_rows(tensor, head_size) if rotary else tensor
        packed = gguf.quantize(rows, QUANTISATION)
        writer.add_tensor(target, packed, raw_dtype=QUANTISATION)


def write_settings(writer: gguf.GGUFWriter, config: Json) -> None:
    setters = {
        "bos_token_id": writer.add_bos_token_id,
        "eos_token_id": writer.add_eos_token_id,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
    }
    for key, setter in setters.items():
        setter(config[key])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def write_vocabulary(writer: gguf.GGUFWriter, tokenizer: Json) -> None:
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)


def convert(repository: str, output: Path) -> None:
    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name))

    # An interrupted run must not leave a file that looks finished.
    partial = output.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    config = json.loads(fetch("config.json").read_bytes())
    write_settings(writer, config)
    write_vocabulary(writer, json.loads(fetch("tokenizer.json").read_bytes()))
    write_tensors(writer, config, fetch("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(output)


if __name__ == "__main__":
    match sys.argv:
        case [_, repository, output]:
            convert(repository, Path(output))
        case _:
            sys.exit(__doc__)
