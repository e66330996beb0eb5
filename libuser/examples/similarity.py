#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Compares sentences by meaning, with the MiniLM model running on Weft's embedded device."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPO = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
SENTENCES = [
    "A cat is asleep on the sofa.",
    "The kitten naps on the couch.",
    "The kernel crashed after the driver was loaded.",
    "Inserting the module caused a system panic.",
]


def embed(weft: str, model: str, vocabulary: str, sentences: list[str]) -> NDArray[np.float64]:
    """One unit vector per sentence: the mean of its tokens' hidden states."""
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.enable_padding()
    batch = tokenizer.encode_batch(sentences)
    inputs = {
        "input_ids": np.array([each.ids for each in batch], np.int64),
        "attention_mask": np.array([each.attention_mask for each in batch], np.int64),
        "token_type_ids": np.array([each.type_ids for each in batch], np.int64),
    }

    with tempfile.TemporaryDirectory() as folder:
        command = [weft, "run", model, "--device", "embedded", "-o", folder]
        for name, value in inputs.items():
            np.save(f"{folder}/{name}.npy", value)
            command += ["-i", f"{name}={folder}/{name}.npy"]
        if status := subprocess.run(command, check=False).returncode:
            sys.exit(f"{weft} failed with status {status}")
        states = np.load(Path(folder) / "0.npy")

    vectors: NDArray[np.float64] = (states * inputs["attention_mask"][..., None]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", default="weft", help="the path of the weft command")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    args = parser.parse_args()
    if len(args.sentences) < 2:
        parser.error("give at least two sentences")
    if not shutil.which(args.weft):
        parser.error(f"cannot find {args.weft}: give its path with --weft")

    try:
        model = hf_hub_download(REPO, "onnx/model.onnx")
        vocabulary = hf_hub_download(REPO, "tokenizer.json")
    except OSError as error:
        sys.exit(f"cannot fetch {REPO} from the Hugging Face hub: {error}")
    vectors = embed(args.weft, model, vocabulary, args.sentences)

    print(f"Cosine similarities from {REPO}, computed on Weft's embedded device:\n")
    pairs = combinations(zip(args.sentences, vectors, strict=True), 2)
    for similarity, first, second in sorted(((u @ v, a, b) for (a, u), (b, v) in pairs))[::-1]:
        print(f"{similarity:6.3f}  {first}\n        {second}")


if __name__ == "__main__":
    main()
