# SPDX-License-Identifier: MIT
"""The published models that tests and benchmarks run, and seeded inputs for them."""

import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from huggingface_hub import hf_hub_download

from harness import ROOT, Feed

CACHE = Path(os.environ.get("WEFT_CACHE") or Path.home() / ".cache/weft")
EXPORTERS = ("torchscript", "dynamo")


def images(batch: int, side: int = 224) -> Feed:
    rng = np.random.default_rng([batch, side])
    return {"pixel_values": rng.standard_normal((batch, 3, side, side), dtype=np.float32)}


def tokens(batch: int, length: int) -> Feed:
    """Ids from BERT's vocabulary. The first row is full, and the others are padded."""
    rng = np.random.default_rng([batch, length])
    lengths = np.append(length, rng.integers(1, length, batch - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": rng.integers(1000, 30000, mask.shape) * mask, "attention_mask": mask}


def typed_tokens(batch: int, length: int) -> Feed:
    """As tokens(), with the second half of each row marked as a second sentence."""
    feed = tokens(batch, length)
    second = np.arange(length) >= length // 2
    return {**feed, "token_type_ids": feed["attention_mask"] * second}


def minilm() -> Path:
    """The one model that is published as ONNX, and so needs no PyTorch."""
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


@dataclass(frozen=True)
class Entry:
    repo: str
    # "timm", or the class in transformers that loads the model.
    loader: Literal["timm", "AutoModel", "AutoModelForImageClassification"]
    feed: Callable[..., Feed]
    # Arguments of `feed`, one per dynamic axis from the first on. The export traces the last
    # shape, in which no axis may be 1, because PyTorch would take that for a constant.
    shapes: Sequence[tuple[int, ...]]


ZOO = {
    "resnet50": Entry("timm/resnet50.a1_in1k", "timm", images, [(1,), (2,)]),
    "resnet18": Entry("timm/resnet18.a1_in1k", "timm", images, [(1,), (2,)]),
    "vit": Entry(
        "google/vit-base-patch16-224", "AutoModelForImageClassification", images, [(1,), (2,)]
    ),
    "distilbert": Entry(
        "distilbert/distilbert-base-uncased", "AutoModel", tokens, [(1, 16), (3, 37)]
    ),
}


def exported(name: str, exporter: str) -> Path:
    """The ONNX file of a zoo model. The first call installs PyTorch and exports it."""
    folder = CACHE / "zoo" / f"{name}-{exporter}"
    if not folder.exists():
        env = os.environ | {"WEFT_CACHE": str(CACHE)}
        subprocess.run([ROOT / ".ci/setup", "export"], env=env, check=True)
        script = Path(__file__).with_name("export.py")
        python = CACHE / "venv-export/bin/python"
        subprocess.run([python, script, name, exporter, folder], check=True)
    return folder / "model.onnx"
