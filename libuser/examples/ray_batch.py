# SPDX-License-Identifier: MIT
"""Embeds each line of some text files with Ray Data, and writes the vectors as Parquet.

Each actor has one Weft session, on its host's default device. It joins the cluster that
$RAY_ADDRESS names, or else starts one on this host.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import weft

REPO = "Xenova/all-MiniLM-L6-v2"
Batch = dict[str, NDArray[Any]]


class Embedder:
    def __init__(self, threads: int) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
        self.tokenizer.enable_padding()
        # An accel node's threads are weftd's to choose, and its tenants share them.
        shared = weft.devices() != ["embedded"]
        model = hf_hub_download(REPO, "onnx/model.onnx")
        self.session = weft.Session(model, threads=0 if shared else threads)

    def __call__(self, batch: Batch) -> Batch:
        encodings = self.tokenizer.encode_batch(batch["text"].tolist())
        mask = np.array([each.attention_mask for each in encodings])
        feed = {
            "input_ids": np.array([each.ids for each in encodings]),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        (states,) = self.session.run(None, feed)
        sums = np.einsum("btc,bt->bc", states, mask.astype(np.float32))
        vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        worker = ray.get_runtime_context().get_node_id()
        return {**batch, "vector": vectors, "worker": np.full(len(vectors), worker)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="UTF-8 text that every host can read")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each actor")
    args = parser.parse_args()

    lines = ray.data.read_text(args.files, encoding="utf-8-sig")
    vectors = lines.repartition(target_num_rows_per_block=256).map_batches(
        Embedder,
        fn_constructor_args=[args.threads],
        batch_size=32,
        num_cpus=args.threads,
        compute=ray.data.ActorPoolStrategy(size=args.actors),
    )
    vectors.write_parquet(str(args.output))


if __name__ == "__main__":
    main()
