"""Recordings for the tests of speech recognition, spoken by the Piper voice."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from .catalogue import PIPER, folder_of


def speak(phonemes: str, rate: int) -> NDArray[np.float64]:
    voice = json.loads(Path(hf_hub_download(PIPER[0], PIPER[1] + ".json")).read_text())
    ids = [voice["phoneme_id_map"][sign][0] for sign in "_".join(f"^{phonemes}$")]
    no_noise = np.array([0, 1, 0], np.float32)
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": no_noise}
    sound = onnxruntime.InferenceSession(folder_of("piper") / "model.onnx").run(None, inputs)[0]
    times = np.arange(0, sound.size, voice["audio"]["sample_rate"] / rate)
    return np.asarray(np.interp(times, np.arange(sound.size), sound.ravel()))
