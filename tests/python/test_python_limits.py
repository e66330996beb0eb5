# SPDX-License-Identifier: MIT
"""What the Python package raises when a limit is reached."""

import errno

import numpy as np
import pytest

from binding import weft
from samples import parse

CUBE = parse("g (float[N, N] x) => (float[N, N] y) { t = MatMul(x, x)  y = MatMul(t, x) }")


def test_a_limit_is_out_of_memory():
    session = weft.Session(CUBE, device="embedded", workspace_limit=4096)
    with pytest.raises(weft.OutOfMemory) as raised:
        session.run(None, {"x": np.eye(64, dtype=np.float32)})
    assert raised.value.errno == errno.ENOSPC
