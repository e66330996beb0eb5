# SPDX-License-Identifier: MIT
"""Exports a zoo model, with its published weights, from PyTorch to ONNX."""

import argparse
import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from huggingface_hub.constants import HF_HUB_CACHE

from zoo import BUILDS, EXPORTERS, ZOO, Entry, images


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model plain tensors for inputs and outputs, its cache included."""

    def __init__(self, entry: Entry, names: list[str]) -> None:
        super().__init__()
        # PyTorch cannot decompose T5's fused attention.
        options = {"attn_implementation": "eager"} if "t5" in entry.repo else {}
        loader = getattr(transformers, entry.loader)
        self.model = loader.from_pretrained(entry.repo, dtype=torch.float32, **options)
        self.model.config.use_cache = "past_key_values" in entry.axes
        self.names = [name for name in names if "." not in name]
        self.outputs = [name for name in entry.outputs if "." not in name]

    def forward(self, *inputs: Any) -> Any:
        arguments = dict(zip(self.names, inputs, strict=False))
        past = inputs[len(self.names) :]
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
            arguments["past_key_values"] = cache
        result = self.model(**arguments)
        present = [half for layer in cache.layers for half in (layer.keys, layer.values)]
        return *(result[name] for name in self.outputs), *present


def seeded(name: str) -> Any:
    """An untrained network. Its norms are calibrated, or the input would fade from its logits."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.bias, 0, 1)
    with torch.no_grad():
        model.train()(torch.from_numpy(images(4)["pixel_values"]))
    return model


def build(entry: Entry, precision: str, folder: Path) -> None:
    """Runs the builder as a script, since its package would load a newer ONNX Runtime."""
    package = importlib.metadata.distribution("onnxruntime-genai")
    script = str(package.locate_file("onnxruntime_genai/models/builder.py"))
    options = ["-m", entry.repo, "-p", precision, "-e", "cpu", "-c", HF_HUB_CACHE]
    command = [sys.executable, script, *options, "-o", str(folder)]
    subprocess.run([*command, "--extra_options", "hf_token=false"], check=True)


def export(entry: Entry, exporter: str, folder: Path) -> None:
    feed = entry.feed(*entry.shapes[-1])
    axes = {name: {0: "batch", **entry.axes.get(name.split(".")[0], {})} for name in feed}
    dynamic: tuple[Any, ...] = tuple(axes.values())

    if entry.loader == "timm":
        model = timm.create_model(f"hf-hub:{entry.repo}", pretrained=True)
    elif entry.loader == "torchvision":
        model = seeded(entry.repo)
    else:
        model = Flat(entry, list(feed))
        dynamic = (dynamic,)

    options: dict[str, Any] = {"input_names": list(feed), "output_names": list(entry.outputs)}
    if exporter == "dynamo":
        options |= {"dynamo": True, "dynamic_shapes": dynamic, "verbose": False}
    else:
        options |= {"dynamo": False, "dynamic_axes": axes, "opset_version": 17}

    inputs = tuple(torch.from_numpy(value) for value in feed.values())
    torch.onnx.export(model.eval(), inputs, str(folder / "model.onnx"), **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=ZOO)
    parser.add_argument("exporter", choices=[*EXPORTERS, *BUILDS])
    parser.add_argument("folder", type=Path, help="a new folder for model.onnx")
    args = parser.parse_args()

    # The folder appears whole or not at all.
    args.folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.folder.parent) as scratch:
        staged = Path(scratch) / args.folder.name
        staged.mkdir()
        if args.exporter in BUILDS:
            build(ZOO[args.name], BUILDS[args.exporter], staged)
        else:
            export(ZOO[args.name], args.exporter, staged)
        staged.rename(args.folder)


if __name__ == "__main__":
    main()
