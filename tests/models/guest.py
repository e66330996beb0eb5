# SPDX-License-Identifier: MIT
"""Runs models in a virtual machine, through /dev/accel/accel0 and the PCI link."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness import BUILD, ROOT, TIMEOUT_S, Array, Feed, load_outputs, save_feed

Command = Sequence[object]


def boot(share: Path, commands: Iterable[Command]) -> None:
    """Runs the commands in turn in one guest, where `share` is writable. A failure raises."""
    script = " && ".join(shlex.join(map(str, command)) for command in commands)
    options = ["--link", "pci", "--share", str(share), "--timeout", str(TIMEOUT_S)]
    subprocess.run(
        [ROOT / "tests/vm/run", *options, "--", "sh", "-c", script],
        env=os.environ | {"O": str(BUILD)},
        stdin=subprocess.DEVNULL,
        check=True,
    )


def weft_command(verb: str, model: Path, feed: Feed, folder: Path) -> Command:
    """Writes the inputs into the new `folder`, and returns a command that reads them."""
    folder.mkdir()
    return [BUILD / "weft", verb, model, "--device", "accel0", *save_feed(feed, folder)]


def run_in_guest(model: Path, feeds: Sequence[Feed], share: Path) -> list[list[Array]]:
    """The outputs of `weft run` for each feed, from one boot."""
    commands = [
        [*weft_command("run", model, feed, share / f"in{index}"), "-o", share / f"out{index}"]
        for index, feed in enumerate(feeds)
    ]
    boot(share, commands)
    return [load_outputs(share / f"out{index}") for index in range(len(feeds))]
