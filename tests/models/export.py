# SPDX-License-Identifier: MIT
"""Exports a zoo model, with its published weights, from PyTorch to ONNX."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import timm
import torch
import transformers

from zoo import EXPORTERS, ZOO, Entry


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model positional inputs and one plain output."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def export(entry: Entry, exporter: str, folder: Path) -> None:
    """Creates `folder`, with model.onnx and any external data in it, whole or not at all."""
    shape = entry.shapes[-1]
    feed = entry.feed(*shape)
    names = list(feed)
    axes = dict(enumerate(["batch", "length"][: len(shape)]))
    dynamic: tuple[Any, ...] = (axes,) * len(names)

    if entry.loader == "timm":
        model = timm.create_model(f"hf-hub:{entry.repo}", pretrained=True)
    else:
        model = FirstOutput(getattr(transformers, entry.loader).from_pretrained(entry.repo), names)
        dynamic = (dynamic,)

    options: dict[str, Any]
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": dynamic, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": dict.fromkeys(names, axes), "opset_version": 17}

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch) / folder.name
        staged.mkdir()
        inputs = tuple(torch.from_numpy(value) for value in feed.values())
        torch.onnx.export(
            model.eval(), inputs, str(staged / "model.onnx"), input_names=names, **options
        )
        staged.rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=ZOO)
    parser.add_argument("exporter", choices=EXPORTERS)
    parser.add_argument("folder", type=Path, help="a new folder for model.onnx")
    args = parser.parse_args()
    export(ZOO[args.name], args.exporter, args.folder)


if __name__ == "__main__":
    main()
