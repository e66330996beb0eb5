# SPDX-License-Identifier: MIT
"""The Ray Data example, on a local cluster of a head and two workers."""

import os
import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest
from huggingface_hub import hf_hub_download
from ray.cluster_utils import Cluster
from tokenizers import Tokenizer

import zoo
from binding import PACKAGE
from harness import ROOT, TIMEOUT_S, assert_close, ort_session


@pytest.fixture
def cluster(monkeypatch):
    """The head reads and writes, and each worker has room for one actor."""
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    memory = {"object_store_memory": 100 << 20}
    nodes = Cluster(True, head_node_args={"num_cpus": 2, "include_dashboard": False} | memory)
    try:
        workers = [nodes.add_node(num_cpus=3, **memory).node_id for _ in range(2)]
        yield nodes.address, workers
    finally:
        nodes.shutdown()


def test_two_workers_embed_every_line_as_onnx_runtime_does(cluster, tmp_path):
    address, workers = cluster
    lines = [f"Sentence {i} is about {'weaving and ' * (i % 4)}looms." for i in range(1024)]
    (tmp_path / "lines.txt").write_text("\r\n".join(lines), "utf-8-sig")
    command = [sys.executable, ROOT / "libuser/examples/ray_batch.py", tmp_path / "lines.txt"]
    # The head has too few cores for an actor of three threads.
    command += ["-o", tmp_path / "out", "--actors", "2", "--threads", "3"]
    subprocess.run(
        command, env=os.environ | {"RAY_ADDRESS": address}, check=True, timeout=TIMEOUT_S
    )

    table = pyarrow.parquet.read_table(tmp_path / "out").to_pydict()
    assert sorted(table["text"]) == sorted(lines)
    assert set(table["worker"]) == set(workers)
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    peer = ort_session(zoo.minilm())
    for text, vector in list(zip(table["text"], table["vector"], strict=True))[::37]:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = peer.run(None, feed)[0][0].mean(0)
        assert_close([np.float32(vector)], [mean / np.linalg.norm(mean)])
