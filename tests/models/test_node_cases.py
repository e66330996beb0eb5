# SPDX-License-Identifier: MIT
"""Each of ONNX's own cases is right, or a listed refusal."""

import re

import pytest

from harness import load_outputs, weft
from node_cases import REFUSALS, SUITES, Case, names

NAMES = names(*SUITES)


@pytest.mark.parametrize("name", NAMES)
def test_case(name, tmp_path):
    case = Case(name)
    args = [arg for port, path in case.input_files().items() for arg in ("-i", f"{port}={path}")]
    result = weft("run", case.model, *args, "-o", tmp_path, "--threads", 1)

    if why := case.refusal():
        assert result.returncode == 1, "it is listed as refused"
        assert re.search(why, result.stderr), result.stderr
        return
    assert result.returncode == 0, result.stderr
    case.check(load_outputs(tmp_path))


def test_every_refusal_is_of_some_case():
    for pattern, _ in REFUSALS:
        assert any(re.fullmatch(pattern, name) for name in NAMES), pattern
