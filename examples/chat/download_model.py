"""Fetch SmolLM2-135M-Instruct and its vocabulary from Hugging Face, unless present.

python examples/chat/download_model.py FOLDER
"""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download


def download(folder: Path) -> None:
    for name in ["model.safetensors", "vocab.json"]:
        if not (folder / name).exists():
            hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name, local_dir=folder)


if __name__ == "__main__":
    download(Path(sys.argv[1]))
