# SPDX-License-Identifier: MIT
"""The published models that tests and benchmarks run, and seeded inputs for them."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from harness import ROOT, Feed

CACHE = Path(os.environ.get("WEFT_CACHE") or Path.home() / ".cache/weft")
EXPORTERS = ("torchscript", "dynamo")
# What ONNX Runtime GenAI's model builder makes of a language model, and its name for the precision.
BUILDS = {"fused": "fp32", "int4": "int4"}


def images(batch: int, side: int = 224, width: int | None = None) -> Feed:
    rng = np.random.default_rng([batch, side])
    shape = batch, 3, side, width or side
    return {"pixel_values": rng.standard_normal(shape, dtype=np.float32)}


def tokens(batch: int, length: int) -> Feed:
    """Ids from BERT's vocabulary. The first row is full, and the others are padded."""
    rng = np.random.default_rng([batch, length])
    lengths = np.append(length, rng.integers(1, max(length, 2), batch - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": rng.integers(1000, 30000, mask.shape) * mask, "attention_mask": mask}


def typed_tokens(batch: int, length: int) -> Feed:
    """As tokens(), with the second half of each row marked as a second sentence."""
    feed = tokens(batch, length)
    second = np.arange(length) >= length // 2
    return {**feed, "token_type_ids": feed["attention_mask"] * second}


@dataclass(frozen=True)
class Decoder:
    """The sizes of a language model that keeps a key-value cache."""

    layers: int
    heads: int
    vocabulary: int

    def cache(self, prefix: str) -> list[str]:
        return [f"{prefix}.{n}.{half}" for n in range(self.layers) for half in ("key", "value")]

    def step(self, batch: int, length: int, past: int) -> Feed:
        """`length` new tokens after `past` cached ones. Rows but the first start with padding."""
        rng = np.random.default_rng([batch, length, past])
        mask = np.ones((batch, past + length), np.int64)
        mask[1:, : past // 2] = 0
        shape = batch, self.heads, past, 64
        return {
            "input_ids": rng.integers(0, self.vocabulary, (batch, length)),
            "attention_mask": mask,
            "position_ids": np.ascontiguousarray(mask.cumsum(1)[:, past:] - 1),
            **{n: rng.standard_normal(shape, np.float32) for n in self.cache("past_key_values")},
        }

    def fused_step(self, batch: int, length: int, past: int) -> Feed:
        """The same for GroupQueryAttention, which wants padding last and counts positions."""
        feed = dict(self.step(batch, length, past))
        del feed["position_ids"]
        return feed | {"attention_mask": np.ascontiguousarray(feed["attention_mask"][:, ::-1])}


GPT2 = Decoder(layers=12, heads=12, vocabulary=50257)
SMOLLM2 = Decoder(layers=30, heads=3, vocabulary=49152)


def answer(batch: int, length: int) -> Feed:
    return {f"decoder_{name}": value for name, value in tokens(batch, length).items()}


def translation(batch: int, length: int, target: int) -> Feed:
    return {**tokens(batch, length), **answer(batch, target)}


def speech(batch: int, target: int) -> Feed:
    rng = np.random.default_rng([batch, target])
    features = rng.standard_normal((batch, 80, 3000), dtype=np.float32) / 2
    return {"input_features": features, **answer(batch, target)}


def minilm(file: str = "model") -> Path:
    """A model that is published as ONNX, and so needs no PyTorch."""
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"))


@dataclass(frozen=True)
class Entry:
    repo: str
    # "timm", "torchvision" for seeded weights, or the class in transformers that loads the model.
    loader: str
    feed: Callable[..., Feed]
    # Arguments of `feed`. The export traces the last, in which no dynamic axis may be 1, because
    # PyTorch would take that for a constant.
    shapes: Sequence[tuple[int, ...]]
    # The dynamic axes besides the first, by the part of an input's name before any dot.
    axes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    outputs: Sequence[str] = ("logits",)


BATCHES = [(1,), (2,)]
SENTENCES = [(1, 16), (3, 37)]
STEPS = [(1, 1, 9), (1, 7, 0), (2, 3, 5)]
TEXT = {name: {1: "length"} for name in ("input_ids", "attention_mask", "token_type_ids")}
TARGET = {f"decoder_{name}": {1: "target"} for name in TEXT}
DECODING = {
    "input_ids": {1: "length"},
    "attention_mask": {1: "total"},
    "position_ids": {1: "length"},
    "past_key_values": {2: "past"},
}
STATES = ("last_hidden_state",)

ZOO = {
    "resnet50": Entry("timm/resnet50.a1_in1k", "timm", images, BATCHES),
    "resnet18": Entry("timm/resnet18.a1_in1k", "timm", images, BATCHES),
    "mobilenetv2": Entry("mobilenet_v2", "torchvision", images, BATCHES),
    "vit": Entry("google/vit-base-patch16-224", "AutoModelForImageClassification", images, BATCHES),
    "minilm": Entry(
        "sentence-transformers/all-MiniLM-L6-v2", "AutoModel", typed_tokens, SENTENCES, TEXT, STATES
    ),
    "distilbert": Entry(
        "distilbert/distilbert-base-uncased", "AutoModel", tokens, SENTENCES, TEXT, STATES
    ),
    "gpt2": Entry(
        "openai-community/gpt2",
        "AutoModelForCausalLM",
        GPT2.step,
        STEPS,
        DECODING,
        ("logits", *GPT2.cache("present")),
    ),
    "smollm2": Entry(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "AutoModelForCausalLM",
        SMOLLM2.step,
        STEPS,
        DECODING,
        ("logits", *SMOLLM2.cache("present")),
    ),
    "t5": Entry(
        "google-t5/t5-small",
        "AutoModelForSeq2SeqLM",
        translation,
        [(1, 150, 1), (2, 11, 7)],
        TEXT | TARGET,
        ("logits", "encoder_last_hidden_state"),
    ),
    "whisper": Entry(
        "openai/whisper-tiny",
        "AutoModelForSpeechSeq2Seq",
        speech,
        [(1, 1), (2, 5)],
        TARGET,
        ("logits", "encoder_last_hidden_state"),
    ),
    "detr": Entry(
        "facebook/detr-resnet-50",
        "AutoModelForObjectDetection",
        images,
        [(1, 301, 227), (2, 192, 256)],
        {"pixel_values": {2: "height", 3: "width"}},
        ("logits", "pred_boxes"),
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
