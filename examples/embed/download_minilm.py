"""Fetch Xenova/all-MiniLM-L6-v2 and its tokenizer from Hugging Face, unless present.

python examples/embed/download_minilm.py FOLDER [FILE...]

The model is the 8-bit one. Further files, such as the float32 onnx/model.onnx, come beside it.
"""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download


def download(folder: Path, further: list[str]) -> None:
    for name in ["onnx/model_quantized.onnx", "tokenizer.json", "tokenizer_config.json", *further]:
        if not (folder / name).exists():
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=folder)


if __name__ == "__main__":
    download(Path(sys.argv[1]), sys.argv[2:])
