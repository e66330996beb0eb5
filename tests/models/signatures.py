# SPDX-License-Identifier: MIT
"""Reads the operators' signatures from libweft. As a script, rewrites the manual's table."""

import ctypes as c
import itertools
from typing import NamedTuple

from harness import BUILD, ROOT

MANUAL = ROOT / "docs/operators.md"
HEADER = "| Operator | Opsets | Inputs | Outputs |\n|---|---|---|---|\n"
OPTIONAL, VARIADIC = 1, 2
LAYOUTS = ["", " (rows)", " (channels)", " (dense)"]
# ONNX's numbers for the types in each set, the larger sets first.
SETS = {
    "any": {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16},
    "number": {1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 16},
    "integer": {2, 3, 4, 5, 6, 7, 12, 13},
    "float": {1, 10, 11, 16},
    "signed": {3, 5, 6, 7},
    "unsigned": {2, 4, 12, 13},
    "index": {6, 7},
    "byte": {2, 3},
    "nibble": {21, 22},
    "float32": {1},
    "uint8": {2},
    "int8": {3},
    "uint16": {4},
    "int16": {5},
    "int32": {6},
    "int64": {7},
    "bool": {9},
}


class Operand(c.Structure):
    _fields_ = (
        ("types", c.c_uint32),
        ("group", c.c_uint8),
        ("layout", c.c_uint8),
        ("flags", c.c_uint16),
    )

    def dtypes(self) -> set[int]:
        return {dtype for dtype in range(32) if self.types >> dtype & 1}


class Info(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("first_opset", c.c_uint32),
        ("last_opset", c.c_uint32),
        ("operands", c.POINTER(Operand)),
        ("nr_rows", c.c_uint32),
        ("nr_inputs", c.c_uint32),
        ("nr_outputs", c.c_uint32),
        ("reserved", c.c_uint32),
    )


class Operator(NamedTuple):
    opsets: range
    nr_inputs: int
    rows: list[list[Operand]]


def operators() -> dict[str, Operator]:
    get_info = c.CDLL(str(BUILD / "libweft.so")).weft_operator_get_info
    found: dict[str, Operator] = {}
    info = Info(c.sizeof(Info))
    while not get_info(c.c_size_t(len(found)), c.byref(info)):
        width = info.nr_inputs + info.nr_outputs
        rows = [info.operands[row * width : (row + 1) * width] for row in range(info.nr_rows)]
        opsets = range(info.first_opset, info.last_opset + 1)
        assert info.name.decode() not in found
        found[info.name.decode()] = Operator(opsets, info.nr_inputs, rows)
    return found


def describe(cell: Operand, row: list[Operand]) -> str:
    names, left = [], cell.dtypes()
    for name, members in SETS.items():
        if members <= left:
            names.append(name)
            left -= members
    groups = sorted({other.group for other in row if other.types == cell.types and other.group})
    return (
        "/".join(names)
        + ("'" * groups.index(cell.group) if cell.group else "~")
        + "?" * bool(cell.flags & OPTIONAL)
        + "..." * bool(cell.flags & VARIADIC)
        + LAYOUTS[int(cell.layout)]
    )


def table() -> str:
    lines = []
    for name, op in operators().items():
        for row in op.rows:
            cells = [describe(cell, row) for cell in row]
            inputs, outputs = ", ".join(cells[: op.nr_inputs]), ", ".join(cells[op.nr_inputs :])
            lines.append(
                f"| {name} | {op.opsets[0]}-{op.opsets[-1]} | `{inputs}` | `{outputs}` |\n"
            )
    return HEADER + "".join(lines)


def updated_manual() -> str:
    before, _, rest = MANUAL.read_text().partition(HEADER)
    after = itertools.dropwhile(lambda line: line.startswith("|"), rest.splitlines(keepends=True))
    return before + table() + "".join(after)


if __name__ == "__main__":
    MANUAL.write_text(updated_manual())
