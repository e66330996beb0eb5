# SPDX-License-Identifier: MIT
"""The memory planner on CSV instances, and the zoo's memory beside ONNX Runtime's."""

import json
import multiprocessing
import os
import random
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import onnxruntime as ort

import zoo
from binding import Session
from harness import weft
from loading import memory_mib

TIME_LIMIT_S = 10
MANY = 300_000


def plan(*args: object) -> dict[str, Any]:
    """The report of `weft plan`, which has one even if a capacity is missed."""
    result = weft("plan", *args, "--json")
    if not result.stdout:
        raise RuntimeError(result.stderr)
    return dict(json.loads(result.stdout))


def excess(report: dict[str, Any]) -> float:
    return float(report["arena_bytes"] / max(report["lower_bound_bytes"], 1) - 1)


def show_instance(path: Path, *args: object) -> None:
    start = time.perf_counter()
    report = plan(path, *args)
    seconds = time.perf_counter() - start
    verdict = {True: "fits", False: "does not fit", None: ""}[report.get("fits")]
    print(
        f"  {path.stem:20} {report['buffers']:8} {report['arena_bytes']:14}"
        f" {excess(report):10.3%} {seconds:8.3f}  {verdict}",
        flush=True,
    )


def instances() -> None:
    """Plans each file in the folder $PLANS. One named NAME.N.csv has a capacity of N bytes."""
    print("  instance              buffers    arena bytes over bound  seconds")
    if folder := os.environ.get("PLANS"):
        for path in sorted(Path(folder).glob("*.csv")):
            named = re.fullmatch(r".*\.(\d+)", path.stem)
            capacity = ["--capacity", named[1]] if named else []
            show_instance(path, "--time-limit", TIME_LIMIT_S, *capacity)

    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "random.csv"
        with path.open("w") as file:
            print("id,lower,upper,size", file=file)
            for time_ in range(MANY):
                life, size = 1 + int(rng.expovariate(1 / 200)), rng.randint(1, 1 << 20)
                print(time_, time_, time_ + life, size, sep=",", file=file)
        show_instance(path)


def load_and_run(runtime: str, name: str) -> float:
    """What a load and two runs on one thread add to the resident memory, at their peak."""
    model, entry = zoo.exported(name, "torchscript"), zoo.ZOO[name]
    feed = entry.feed(*entry.shapes[0])
    before = memory_mib("VmRSS")
    if runtime == "weft":
        with Session(model, 1) as ours:
            for _ in range(2):
                ours.run(feed)
    else:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        peer = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        for _ in range(2):
            peer.run(None, feed)
    return memory_mib("VmHWM") - before


def resident() -> None:
    print("  model         Weft MiB   ORT MiB")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in zoo.ZOO:
            ours, peer = (
                pool.submit(load_and_run, each, name).result() for each in ("weft", "ort")
            )
            print(f"  {name:12} {ours:9.0f} {peer:9.0f}", flush=True)


def arenas() -> None:
    print("  model                      arena bytes over bound  no reuse  plan ms  of load")
    for name, entry in zoo.ZOO.items():
        feed = entry.feed(*entry.shapes[0])
        shapes = [f"--shape={key}={'x'.join(map(str, each.shape))}" for key, each in feed.items()]
        for exporter in zoo.EXPORTERS:
            report = plan(zoo.exported(name, exporter), *shapes)
            print(
                f"  {name + '-' + exporter:24} {report['arena_bytes']:13} {excess(report):10.2%}"
                f" {report['unshared_bytes'] / report['arena_bytes']:8.1f}x"
                f" {report['plan_ms']:8.3f} {report['plan_ms'] / report['load_ms']:8.2%}",
                flush=True,
            )
