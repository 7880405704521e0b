"""The default embedding model, built from its published safetensors and cached under HF_HOME.

Tests use this because the published 8-bit ONNX file cannot be downloaded on every network.
`python -m tests.support.embedding_model` prepares it, and prints a folder for `memory.model_path`.
"""

import json
import shutil

from bridge.settings.memory import DEFAULT_MODEL
from tests.support.built_models import build_once, built

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
MAX_TOKENS = 128  # What the model was trained with; its tokenizer_config.json says 512.
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
OUTPUT = "last_hidden_state"


def real_model():
    """The `[memory]` settings that use it."""
    return {"model": DEFAULT_MODEL, "model_path": built("minilm-uint8", __name__)}


def build_bert(config, weights):
    """The encoder alone: fastembed does the mean pooling."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []
    width, heads = config["hidden_size"], config["num_attention_heads"]

    def op(kind, *inputs, **attributes):
        name = f"{kind}_{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def const(value, dtype=np.float32):
        name = f"const_{len(constants)}"
        constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def ints(value):
        return const(value, np.int64)

    def linear(x, name):
        product = op("MatMul", x, const(weights[f"{name}.weight"].T))
        return op("Add", product, const(weights[f"{name}.bias"]))

    def add_and_norm(x, y, name):
        scale, bias = (const(weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return op(
            "LayerNormalization", op("Add", x, y), scale, bias, epsilon=config["layer_norm_eps"]
        )

    def lookup(table, ids):
        return op("Gather", const(weights[f"embeddings.{table}_embeddings.weight"]), ids)

    def split_heads(x, order):
        return op("Transpose", op("Reshape", x, ints([0, 0, heads, -1])), perm=order)

    def attend(x, mask, name):
        query = split_heads(linear(x, f"{name}.query"), [0, 2, 1, 3])
        key = split_heads(linear(x, f"{name}.key"), [0, 2, 3, 1])
        value = split_heads(linear(x, f"{name}.value"), [0, 2, 1, 3])
        scores = op("Mul", op("MatMul", query, key), const((width / heads) ** -0.5))
        mixed = op("MatMul", op("Softmax", op("Add", scores, mask), axis=-1), value)
        return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), ints([0, 0, width]))

    length = op("Gather", op("Shape", "input_ids"), ints(1))
    positions = lookup("position", op("Range", ints(0), length, ints(1)))
    tokens = op("Add", lookup("word", "input_ids"), lookup("token_type", "token_type_ids"))
    x = add_and_norm(tokens, positions, "embeddings")

    padding = op("Sub", const(1), op("Cast", "attention_mask", to=TensorProto.FLOAT))
    mask = op("Unsqueeze", op("Mul", padding, const(-1e9)), ints([1, 2]))

    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        attended = linear(
            attend(x, mask, f"{layer}.attention.self"), f"{layer}.attention.output.dense"
        )
        x = add_and_norm(x, attended, f"{layer}.attention.output")
        hidden = op("Gelu", linear(x, f"{layer}.intermediate.dense"))
        x = add_and_norm(x, linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
    nodes.append(helper.make_node("Identity", [x], [OUTPUT]))

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
        for name in INPUTS
    ]
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", "tokens", width])
    graph = helper.make_graph(nodes, "bert", inputs, [output], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


def build(out):
    import onnx
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from safetensors.numpy import load_file

    out.mkdir()
    for name in FILES:
        shutil.copyfile(hf_hub_download(DEFAULT_MODEL, name), out / name)
    tokenizer = out / "tokenizer_config.json"
    limited = json.loads(tokenizer.read_bytes()) | {"model_max_length": MAX_TOKENS}
    tokenizer.write_text(json.dumps(limited), encoding="utf-8")
    weights = load_file(hf_hub_download(DEFAULT_MODEL, "model.safetensors"))
    floats = out.with_name("float32.onnx")
    onnx.save(build_bert(json.loads((out / "config.json").read_bytes()), weights), floats)
    # Unsigned, as the published file is.
    eight_bit = out / "model_optimized.onnx"
    quantize_dynamic(floats, eight_bit, per_channel=True, weight_type=QuantType.QUInt8)


if __name__ == "__main__":
    print(build_once("minilm-uint8", build))
