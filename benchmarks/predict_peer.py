#!/usr/bin/env python3
"""Images a second of `parsimony-inspect predict` and of ONNX Runtime.

usage: predict_peer.py PARSIMONY_INSPECT RUN MODEL.onnx FOLDER

Ours is the whole command, with its start and its decoding. The peer's is the network alone, at its
best batch.
"""

import json
import subprocess
import sys
import time

import numpy as np
import onnxruntime

program, run, model, folder = sys.argv[1:]
start = time.perf_counter()
said = subprocess.run([program, "predict", run, folder, "--json"], capture_output=True, check=True)
print(f"Parsimony: {len(json.loads(said.stdout)) / (time.perf_counter() - start):.1f}")

session = onnxruntime.InferenceSession(model)
for batch in (1, 8, 32):
    inputs = {"pixels": np.zeros((batch, *session.get_inputs()[0].shape[1:]), np.float32)}
    session.run(None, inputs)
    start = time.perf_counter()
    for _ in range(128 // batch):
        session.run(None, inputs)
    print(f"ONNX Runtime at batch {batch}: {128 / (time.perf_counter() - start):.1f}")
