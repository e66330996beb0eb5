# SPDX-License-Identifier: MIT
"""The package on an accel node, where arrays go through the session's own buffers."""

import os
import subprocess
import sys

import pytest

from binding import PACKAGE
from harness import BUILD, ROOT, TIMEOUT_S
from samples import AFFINE, LOOP

SCRIPT = """
import os, sys, numpy as np, weft
session = weft.Session(sys.argv[1] + "/affine.onnx")
assert session.device.info().link == "pci"

def check(count):
    x = np.arange(3 * count, dtype="f4").reshape(3, count).T
    [y] = session.run(["product"], {"x": x, "scale": 2})
    assert y.shape == x.shape and (y == 2 * x).all()
    return y

kept = [check(count) for count in (2, 2, 5000, 0, 3)]
tensor = weft.Tensor.from_dlpack(kept[0], session.device)
[tensor] = session.run_async(["product"], {"x": tensor, "scale": 2}, on_device=True).result()
assert (np.from_dlpack(tensor) == 2 * kept[0]).all()

if not os.fork():
    check(4)
    os._exit(0)
assert os.wait()[1] == 0

loop = weft.Session(sys.argv[1] + "/loop.onnx", device=session.device)
loop.run_async(None, {"turns": 2**62, "x": [1]}).cancel()
assert loop.run_async(None, {"turns": 3, "x": [1]}).result() == [-1]

with open("/dev/control/requests", "w") as requests:
    print("UNPLUG 0 0", file=requests)
open("/dev/control/answers").readline()
for call in (tensor.numpy, lambda: check(2)):
    try:
        call()
    except weft.Error as error:
        print(os.strerror(error.errno))
assert kept[2][-1, -1] == 2 * 14999
"""


@pytest.mark.guest
def test_on_an_accel_node(tmp_path):
    (tmp_path / "affine.onnx").write_bytes(AFFINE)
    (tmp_path / "loop.onnx").write_bytes(LOOP)
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    output = subprocess.check_output(
        [ROOT / "tests/vm/run", "--timeout", str(TIMEOUT_S), "--", *command],
        env=os.environ | {"O": str(BUILD), "PYTHONPATH": str(PACKAGE)},
        text=True,
    )
    assert output == "No such device\n" * 2
