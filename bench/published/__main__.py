"""Fetch or export published models into the tool cache, and print their folders.

    cd bench && ../scripts/with exporters python -m published [NAME ...]

Each folder holds model.onnx, and a .npy file in inputs/ for each input.
"""

import argparse

from .catalogue import RECIPES, folder_of

parser = argparse.ArgumentParser(prog="published", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(RECIPES)}")
names = parser.parse_args().names or list(RECIPES)
if unknown := [name for name in names if name not in RECIPES]:
    parser.error(f"there is no model named {unknown[0]}; there are {', '.join(RECIPES)}")
for name in names:
    print(folder_of(name), flush=True)
