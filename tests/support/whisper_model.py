"""OpenAI's Whisper tiny in faster-whisper's format, cached under HF_HOME, and speech to give it.

Tests use this because faster-whisper's own copies cannot be downloaded on every network.
`python -m tests.support.whisper_model` prepares it, and prints a folder for `listening.cpu_model`.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.built_models import build_once, built

NAME = "whisper-tiny"
SOURCE = "openai/whisper-tiny"


def real_whisper():
    return built(NAME, __name__)


def espeak(text, voice="en-us"):
    """The text, read aloud, as a WAV file."""
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, text], check=True)
        return path.read_bytes()


def fill(spec, weights):
    """CTranslate2's own converter would need PyTorch, only to read these arrays."""
    import numpy as np

    def linear(target, *names):
        """Several projections are stacked into one. Whisper's keys have no bias."""
        matrices = [weights[f"{name}.weight"] for name in names]
        zeros = np.zeros(len(matrices[0]), np.float32)
        target.weight = np.concatenate(matrices)
        target.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])

    def norm(target, name):
        target.gamma, target.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(target, name, *groups):
        for projection, group in zip(target.linear, [*groups, ["out"]], strict=True):
            linear(projection, *(f"{name}.{part}_proj" for part in group))
        norm(target.layer_norm, f"{name}_layer_norm")

    for side, name in (spec.encoder, "model.encoder"), (spec.decoder, "model.decoder"):
        side.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
        norm(side.layer_norm, f"{name}.layer_norm")
        for number, layer in enumerate(side.layer):
            at = f"{name}.layers.{number}"
            attention(layer.self_attention, f"{at}.self_attn", "qkv")
            if side is spec.decoder:
                attention(layer.attention, f"{at}.encoder_attn", "q", "kv")
            linear(layer.ffn.linear_0, f"{at}.fc1")
            linear(layer.ffn.linear_1, f"{at}.fc2")
            norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight


def build(out):
    from ctranslate2.specs import WhisperSpec
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    config, generation = (
        json.loads(Path(hf_hub_download(SOURCE, name)).read_bytes())
        for name in ("config.json", "generation_config.json")
    )
    sides, sizes = ("encoder", "decoder"), ("layers", "attention_heads")
    spec = WhisperSpec(*(config[f"{side}_{size}"] for side in sides for size in sizes))
    fill(spec, load_file(hf_hub_download(SOURCE, "model.safetensors")))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    out.mkdir()
    tokenizer = shutil.copyfile(hf_hub_download(SOURCE, "tokenizer.json"), out / "tokenizer.json")
    numbers = Tokenizer.from_file(str(tokenizer)).get_vocab()
    spec.register_vocabulary(sorted(numbers, key=numbers.get))
    spec.validate()
    spec.optimize("int8")
    spec.save(str(out))


if __name__ == "__main__":
    print(build_once(NAME, build))
