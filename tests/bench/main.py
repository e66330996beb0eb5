# SPDX-License-Identifier: MIT
"""Runs the named benchmarks, or all of them."""

import argparse
import os
import platform
import re
from collections.abc import Callable
from pathlib import Path

import onnxruntime

import firmware
import loading
import planner
import replay
import zoo
from inference import compare, compare_quantised

BENCHMARKS: dict[str, Callable[[], None]] = {
    "minilm-16": lambda: compare(zoo.minilm(), zoo.typed_tokens(1, 16)),
    "minilm-128": lambda: compare(zoo.minilm(), zoo.typed_tokens(1, 128)),
    "minilm-int8-16": lambda: compare_quantised(
        zoo.minilm("model_quantized"), zoo.minilm(), zoo.typed_tokens(1, 16)
    ),
    "minilm-int8-128": lambda: compare_quantised(
        zoo.minilm("model_quantized"), zoo.minilm(), zoo.typed_tokens(1, 128)
    ),
    "resnet50": lambda: compare(zoo.exported("resnet50", "torchscript"), zoo.images(1)),
    "tiny-kernels": replay.tiny_kernels,
    "new-lengths": loading.new_lengths,
    "loads": loading.loads,
    "many-shapes": loading.many_shapes,
    "many-nodes": loading.many_nodes,
    "plans": planner.instances,
    "arenas": planner.arenas,
    "resident": planner.resident,
    "shares": firmware.shares,
    "priority": firmware.priority,
    "round-trip": firmware.round_trip,
    "idle": firmware.idle,
    "recovery": firmware.recovery,
}


def describe_machine() -> str:
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"load {os.getloadavg()[0]:.1f}; ONNX Runtime (ORT) {onnxruntime.__version__}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    for name in names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")

    print(describe_machine())
    print("Times are medians, and a spread is the interquartile range over the median.")
    for name in names:
        print(f"\n{name}", flush=True)
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
