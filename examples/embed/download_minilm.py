"""Fetch Xenova/all-MiniLM-L6-v2 and its tokenizer from Hugging Face, unless present.

python examples/embed/download_minilm.py FOLDER
"""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download


def download(folder: Path) -> None:
    for name in ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"]:
        if not (folder / name).exists():
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=folder)


if __name__ == "__main__":
    download(Path(sys.argv[1]))
