"""Write photographs, and timm's answer for one of them with ResNet-18's published weights.

python tests/networks/make_published.py FOLDER      after examples/resnet18/download.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from skimage import data

folder = Path(sys.argv[1])
cat = Image.fromarray(data.chelsea())
cat.save(folder / "cat.png")
cat.convert("L").save(folder / "grey cat.png")
Image.fromarray(data.coffee()).save(folder / "coffee.jpg", progressive=True)

network = timm.create_model("resnet18.a1_in1k").eval()
network.load_state_dict(load_file(folder / "model.safetensors"))
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
image = prepare(cat)[None]
np.save(folder / "input.npy", image.numpy())
with torch.no_grad():
    np.save(folder / "expected.npy", network.double()(image.double()).float().numpy())
