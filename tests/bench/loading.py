# SPDX-License-Identifier: MIT
"""What comes before a run: loading, set-up for a new shape, and how both grow."""

import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import onnxruntime as ort

import large
import zoo
from binding import Session, weft
from harness import Array, Feed
from tiny import save

LOADS = 3
NR_SHAPES = 10_000
# Of those shapes, the ones with at most this many tokens are run as well as set up.
MAX_TOKENS_RUN = 128


class Timed(Session):
    """Notes the milliseconds of loading, and of each set-up, prepare and run."""

    def __init__(self, path: Path) -> None:
        start = time.perf_counter()
        super().__init__(path)
        self.times: dict[str, list[float]] = defaultdict(list, load=[since(start)])
        self.prepared_ns = 0
        self.session.listen(self.note, [weft.EventKind.HOST_SPAN])

    def note(self, event: weft.Event) -> None:
        if event.name in ("setup", "prepare"):
            self.times[event.name].append((event.end_ns - event.start_ns) / 1e6)
            self.prepared_ns = time.monotonic_ns()

    def run(self, feed: Feed) -> list[Array]:
        outputs = super().run(feed)
        self.times["run"].append((time.monotonic_ns() - self.prepared_ns) / 1e6)
        return outputs

    def set_up_tokens(self, batch: int, length: int) -> None:
        self.session.setup(dict.fromkeys(self.names, (batch, length)))


def since(start: float) -> float:
    return (time.perf_counter() - start) * 1e3


def memory_mib(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"^{field}:\s*(\d+)", status, re.MULTILINE)[0]) / 1024


def time_setups(title: str, model: Path, feeds: Iterable[Feed]) -> None:
    with Timed(model) as session:
        for feed in feeds:
            session.run(feed)
        compiles = session.stats().nr_compiles
    setup, prepare, run = (
        statistics.median(session.times[step][1:]) for step in ("setup", "prepare", "run")
    )
    print(f"  {title:32} {setup:9.3f} {prepare:11.3f} {run:8.2f} {setup / run:11.1%} {compiles:9}")


def new_lengths() -> None:
    """Every call has a length that the model has not seen."""
    print(f"  {'':32} set-up ms  prepare ms   run ms  set-up/run  compiles")
    sentences = (zoo.typed_tokens(1, length) for length in range(112, 145))
    time_setups("MiniLM, 112 to 144 tokens", zoo.minilm(), sentences)
    for exporter in zoo.EXPORTERS:
        steps = (zoo.GPT2.step(1, 1, past) for past in range(8, 72))
        time_setups(f"GPT-2 decoding, {exporter}", zoo.exported("gpt2", exporter), steps)


def load_weft(model: Path, feed: Feed) -> tuple[float, float]:
    """Milliseconds until the first run can start, and the MiB that the peak grew by."""
    before = memory_mib("VmRSS")
    with Timed(model) as session:
        session.run(feed)
        del session.times["run"]
        return sum(map(sum, session.times.values())), memory_mib("VmHWM") - before


def load_ort(model: Path, feed: Feed) -> tuple[float, float]:
    before, start = memory_mib("VmRSS"), time.perf_counter()
    session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    elapsed = since(start)
    session.run(None, feed)
    return elapsed, memory_mib("VmHWM") - before


def in_new_process(
    load: Callable[[Path, Feed], tuple[float, float]], model: Path, feed: Feed
) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(load, model, feed).result()


def loads() -> None:
    """Weft's time includes its first set-up, which packs the weights. Each is the best of three."""
    print(f"  {'':10}  Weft ms    ORT ms  Weft/ORT  Weft MiB   ORT MiB")
    for title, model, feed in (
        ("MiniLM", zoo.minilm(), zoo.typed_tokens(1, 128)),
        ("ResNet-50", zoo.exported("resnet50", "torchscript"), zoo.images(1)),
        ("ViT-B/16", zoo.exported("vit", "dynamo"), zoo.images(1)),
        ("GPT-2", zoo.exported("gpt2", "torchscript"), zoo.GPT2.step(1, 1, 8)),
    ):
        turns = [
            [in_new_process(load, model, feed) for load in (load_weft, load_ort)]
            for _ in range(LOADS)
        ]
        (ours, our_mib), (peer, peer_mib) = map(min, zip(*turns, strict=True))
        times = f"{ours:8.0f} {peer:9.0f} {ours / peer:9.2f}"
        print(f"  {title:10} {times} {our_mib:9.0f} {peer_mib:9.0f}", flush=True)


def many_shapes() -> None:
    """MiniLM, with batches up to 32 and lengths up to 512."""
    rng = random.Random(1)
    print("   shapes  resident MiB  set-ups made  compiles")
    with Timed(zoo.minilm()) as session:
        for count in range(1, NR_SHAPES + 1):
            batch, length = rng.randint(1, 32), rng.randint(1, 512)
            if batch * length <= MAX_TOKENS_RUN:
                session.run(zoo.typed_tokens(batch, length))
            else:
                session.set_up_tokens(batch, length)
            session.times.clear()
            if count % (NR_SHAPES // 10) == 0:
                stats, resident = session.stats(), memory_mib("VmRSS")
                print(f"  {count:7} {resident:13.1f} {stats.setup_misses:13} {stats.nr_compiles:9}")


def many_nodes() -> None:
    """Growth is what ten times the nodes cost, so 10 is linear."""
    print(f"  {'':10} 10,000 ms  100,000 ms  growth  10,000 MiB  100,000 MiB  growth")
    with tempfile.TemporaryDirectory() as folder:
        for kind in large.KINDS:
            (ms, mib), (more_ms, more_mib) = (
                in_new_process(load_weft, save(large.model(kind, count), Path(folder)), large.FEED)
                for count in (10_000, 100_000)
            )
            times = f"{ms:9.0f} {more_ms:11.0f} {more_ms / ms:7.1f}"
            sizes = f"{mib:11.1f} {more_mib:12.1f} {more_mib / mib:7.1f}"
            print(f"  {kind:10} {times} {sizes}", flush=True)
