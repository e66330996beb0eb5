# SPDX-License-Identifier: MIT
"""Runs MiniLM with the installed package, or checks what another program made of the same input.

It runs on a system that has only what the packages ask for, in a folder that `run` has filled.
"""

import sys

import numpy as np

if len(sys.argv) > 1:
    result = np.load(sys.argv[1])
else:
    import weft

    session = weft.Session("model.onnx")
    [result] = session.run(None, {a.name: np.load(f"{a.name}.npy") for a in session.get_inputs()})
    print(weft.__file__, end=": ")

expected = np.load("expected.npy")
error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
print(f"MiniLM differs from ONNX Runtime's by {error:.1e}")
sys.exit(result.shape != expected.shape or not error <= 1e-4)
