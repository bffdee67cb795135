"""ONNX Runtime's embeddings of the token lists on standard input, each alone and so unpadded."""

import json
import os
import sys

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])


def embed(tokens):
    ids = np.array([tokens])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    mean = session.run(None, inputs)[0][0].astype(np.float64).mean(0)
    return (mean / np.linalg.norm(mean)).tolist()


json.dump([embed(tokens) for tokens in json.load(sys.stdin)], sys.stdout)
