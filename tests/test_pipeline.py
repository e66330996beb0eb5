# SPDX-License-Identifier: MIT
"""The pipeline example gives each frame's result, in order."""

import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("WEFT_BUILD", "build"))


def test_pipeline_example():
    env = os.environ | {"WEFT_DEVICE": "embedded"}
    output = subprocess.check_output([BUILD / "example-pipeline"], env=env, text=True, timeout=60)
    weights = 1 + 2 + 3 + 4
    assert output.splitlines() == [f"frame {n}: {weights * (n + 100)}" for n in range(6)]
