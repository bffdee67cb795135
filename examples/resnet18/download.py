"""Fetch ResNet-18's published weights and the ImageNet labels from Hugging Face, unless present.

python examples/resnet18/download.py FOLDER     writes model.safetensors and labels.txt there
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download


def download(folder: Path) -> None:
    weights, labels = folder / "model.safetensors", folder / "labels.txt"
    if not weights.exists():
        hf_hub_download("timm/resnet18.a1_in1k", weights.name, local_dir=folder)
    if not labels.exists():
        config = Path(hf_hub_download("microsoft/resnet-50", "config.json", local_dir=folder))
        names = json.loads(config.read_bytes())["id2label"]
        labels.write_text("".join(f"{names[str(i)]}\n" for i in range(len(names))), "utf-8")


if __name__ == "__main__":
    download(Path(sys.argv[1]))
