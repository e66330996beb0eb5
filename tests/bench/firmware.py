# SPDX-License-Identifier: MIT
"""Runs the C benchmarks of the firmware and the driver, natively or in a guest."""

import os
import subprocess
from pathlib import Path

import zoo

ROOT = Path(__file__).resolve().parents[2]
BUILD = os.environ.get("WEFT_BUILD", "build")
LINKS = ("pci", "local")


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, env=os.environ | {"O": BUILD}, check=True)


def build(name: str) -> Path:
    run("make", f"O={BUILD}", "--no-print-directory", "say=", f"{BUILD}/bench/{name}")
    return ROOT / BUILD / "bench" / name


def in_guest(mode: str, link: str) -> None:
    run("tests/vm/run", "--link", link, "--weftd-arg=--threads=1", "--", build("guest"), mode)


def shares() -> None:
    run(build("sharing"), "shares")


def priority() -> None:
    run(build("sharing"), "priority", zoo.exported("resnet50", "torchscript"))


def round_trip() -> None:
    in_guest("round-trip", "pci")


def idle() -> None:
    run(build("sharing"), "idle")
    for link in LINKS:
        in_guest("idle", link)


def recovery() -> None:
    for link in LINKS:
        in_guest("recovery", link)
