# SPDX-License-Identifier: MIT
"""The build folder's Python package, and a brief way to run a model with it many times."""

import sys
from pathlib import Path
from typing import Any, Self

from harness import BUILD, Array, Feed

PACKAGE = BUILD / "python"
if not (PACKAGE / "weft/_native.abi3.so").exists():
    raise ImportError(f"{PACKAGE} has no package yet: run `make python`")
sys.path.insert(0, str(PACKAGE))

import weft as weft  # noqa: E402


class Session:
    """A model on the embedded device. A feed may have more than the model's inputs."""

    def __init__(self, path: Path, threads: int = 0, **options: Any) -> None:
        self.session = weft.Session(path, device="embedded", threads=threads, **options)
        self.names = [port.name for port in self.session.get_inputs()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.session.close()

    def run(self, feed: Feed) -> list[Array]:
        return self.session.run(None, {name: feed[name] for name in self.names})

    def stats(self) -> weft.Stats:
        return self.session.stats()
