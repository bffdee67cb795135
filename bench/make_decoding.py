"""Write the decoders' tasks: a prompt, and the tokens that follow one.

    python bench/make_decoding.py FOLDER TASK ...

The task MODEL_token starts from the cache that ONNX Runtime leaves after the prompt. Its answer is
the first new token's logits, and bytes.txt says how much memory that token has to read.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from published import inputs
from published.catalogue import folder_of

PROMPT_LENGTH = 256


def answers(model: Path, feed: inputs.Tensors) -> inputs.Tensors:
    options = onnxruntime.SessionOptions()
    # Without this, its integer sums saturate on an x86 CPU that lacks VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def prompt(graph: onnx.GraphProto) -> inputs.Tensors:
    return {
        "input_ids": inputs.tokens(PROMPT_LENGTH, range(100, 20000)),
        "attention_mask": np.ones((1, PROMPT_LENGTH), np.int64),
        "position_ids": np.arange(PROMPT_LENGTH)[None],
        **inputs.past(graph, 0),
    }


def after_prompt(model: Path, graph: onnx.GraphProto) -> inputs.Tensors:
    outputs = answers(model, prompt(graph))
    cache = {name.replace("present", "past_key_values"): value for name, value in outputs.items()}
    return inputs.chat_token(graph, PROMPT_LENGTH) | cache


def read_whole(graph: onnx.GraphProto) -> Iterator[str]:
    """The values that each token reads in full, so without the embedding's table."""
    for node in graph.node:
        if node.op_type not in ("Gather", "Shape"):
            yield from node.input
        for attribute in node.attribute:
            if attribute.name == "then_branch":
                yield from read_whole(attribute.g)


def write(folder: Path) -> None:
    name, _, phase = folder.name.rpartition("_")
    model = folder_of(name) / "model.onnx"
    graph = onnx.load(model).graph
    if phase == "prompt":
        made = prompt(graph)
    else:
        made = inputs.transcript_token(graph) if "whisper" in name else after_prompt(model, graph)
    feed = {port.name: made[port.name] for port in graph.input}

    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").unlink(missing_ok=True)
    (folder / "model.onnx").symlink_to(model)
    for port, value in feed.items():
        np.save(folder / "inputs" / f"{port}.npy", value)
    np.save(folder / "prompt.npy", inputs.tokens(PROMPT_LENGTH, range(100, 20000)))
    sizes = {weight.name: weight.ByteSize() for weight in graph.initializer}
    sizes |= {port: value.nbytes for port, value in feed.items()}
    read = set(read_whole(graph))
    (folder / "bytes.txt").write_text(str(sum(sizes[value] for value in read & set(sizes))))
    np.save(folder / "expected.npy", answers(model, feed)["logits"])


if __name__ == "__main__":
    for task in sys.argv[2:]:
        write(Path(sys.argv[1], task))
