# SPDX-License-Identifier: MIT
"""Writes first inputs for npy_fuzz.c: a byte that picks a type, then a .npy file."""

import itertools
import sys
from pathlib import Path

import numpy as np

DTYPES = ["?", "i1", ">i2", "i4", "i8", "u1", "u2", ">u4", "u8", "f2", "f4", ">f8"]
SHAPES = [(), (0, 2), (3,), (2, 3, 2)]

for index, (dtype, shape) in enumerate(itertools.product(DTYPES, SHAPES)):
    array = np.random.default_rng(index).integers(0, 99, shape).astype(dtype)
    with Path(sys.argv[1], str(index)).open("wb") as file:
        file.write(bytes([index]))
        np.lib.format.write_array(file, array.T, (1 + index % 3, 0))
