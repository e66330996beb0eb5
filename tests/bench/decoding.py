# SPDX-License-Identifier: MIT
"""Times the steps of language models with a cache, beside ONNX Runtime."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

import zoo
from binding import weft
from harness import TOLERANCE, Array, Feed, assert_close, ort_session, relative_l2, run_ort
from machine import memory, time_beside
from peers import Contenders, ort_contenders, ort_options
from timing import THREADS, Timing, summarise, wait_until_idle

PROMPT_RUNS = 4
SEED_TOKENS = 64
# Where each runtime rounds its activations to 8 bits; docs/onnx.md gives the reason.
ROUNDED_TOLERANCE = 5e-2


@dataclass(frozen=True)
class Case:
    name: str
    form: str
    past: int
    length: int = 1

    @property
    def model(self) -> Path:
        return zoo.exported(self.name, self.form)

    def step(self, length: int, past: int) -> Feed:
        sizes = zoo.GPT2 if self.name == "gpt2" else zoo.SMOLLM2
        return (sizes.fused_step if self.form in zoo.BUILDS else sizes.step)(1, length, past)

    @cached_property
    def feed(self) -> Feed:
        """The past repeats that of a real prompt, since noise there magnifies every rounding."""
        feed, peer = dict(self.step(self.length, self.past)), ort_session(self.model)
        names = [name for name in feed if is_cached(name)]
        prompt = peer.run(list(map(present_of, names)), dict(self.step(SEED_TOKENS, 0)))
        for name, present in zip(names, prompt, strict=True):
            feed[name] = present.take(np.arange(self.past) % SEED_TOKENS, axis=2)
        return feed


def is_cached(name: str) -> bool:
    return name.startswith("past")


def present_of(name: str) -> str:
    return name.replace("past_key_values", "present")


class Generation:
    """Steps as a generation does: each has a length that the model has no set-up for."""

    def __init__(self, case: Case, threads: int) -> None:
        self.session = weft.Session(case.model, device="embedded", threads=threads, max_setups=1)
        self.cache = self.session.cache()
        self.setups_ms: list[float] = []
        feeds = {case.past: case.feed, case.past + 1: case.step(case.length, case.past + 1)}
        for name in filter(is_cached, case.feed):
            self.cache.write(name, case.feed[name])
        steps = [
            (past, {name: value for name, value in feed.items() if not is_cached(name)})
            for past, feed in feeds.items()
        ]
        self.steps = itertools.cycle(steps if case.past else steps[:1])

    def __call__(self) -> list[Array]:
        past, feed = next(self.steps)
        self.cache.truncate(past)
        logits = self.cache.run(["logits"], feed)
        self.setups_ms.append(self.cache.info().setup_ns / 1e6)
        return logits


def bound_ort(case: Case, expected: Sequence[Array], threads: int) -> Callable[[], list[Array]]:
    """With every tensor bound beforehand, and one buffer for past and present where that works."""
    session = ort.InferenceSession(case.model, ort_options(threads), ["CPUExecutionProvider"])
    feed, binding = dict(case.feed), session.io_binding()
    outputs = {o.name: e.copy() for o, e in zip(session.get_outputs(), expected, strict=True)}
    if case.form in zoo.BUILDS:
        for name in filter(is_cached, list(feed)):
            feed[name] = outputs[present_of(name)]
    values = {
        name: ort.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(value))
        for name, value in (feed | outputs).items()
    }
    for name, value in values.items():
        (binding.bind_ortvalue_input if name in feed else binding.bind_ortvalue_output)(name, value)

    def run() -> list[Array]:
        session.run_with_iobinding(binding)
        # The binding does not keep the tensors alive.
        return [values["logits"].numpy()]

    return run


def time_singly(contenders: Contenders) -> dict[str, Timing]:
    """For runs that take seconds: one to a turn."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _, name in itertools.product(range(PROMPT_RUNS), contenders):
        wait_until_idle()
        start = time.perf_counter()
        contenders[name]()
        times[name].append(time.perf_counter() - start)
    return {name: summarise(seconds) for name, seconds in times.items()}


def bytes_read(case: Case) -> int:
    """The least that a step of GPT-2 must read: its matrices, and the keys and values."""
    width = 64 * zoo.GPT2.heads
    layer = 12 * width * width + 2 * case.past * width
    return 4 * (zoo.GPT2.layers * layer + zoo.GPT2.vocabulary * width)


def measure(label: str, case: Case, expected: Sequence[Array], threads: int) -> None:
    ours = Generation(case, threads)
    tolerance = ROUNDED_TOLERANCE if case.form == "int4" else TOLERANCE
    contenders = ort_contenders(case.model, case.feed, threads)
    contenders["bound"] = bound_ort(case, expected, threads)
    for run in contenders.values():
        assert_close(run()[:1], expected[:1], tolerance)
    logits = ours()
    assert_close(logits, expected[:1], tolerance)

    contenders["weft"] = ours
    ceiling = memory(threads) if case.name == "gpt2" else {}
    timings, most = time_beside(ceiling, contenders) if case.past else (time_singly(contenders), 0)
    step = timings.pop("weft")
    setting, peer = min(timings.items(), key=lambda item: item[1].median_ms)
    setup = f"{statistics.median(ours.setups_ms) / step.median_ms:6.1%}" if case.past else ""
    print(
        f"  {label:18}{threads:7} {step.median_ms:8.2f} {step.spread:6.1%}"
        f" {peer.median_ms:8.2f} {peer.spread:6.1%} {setting:8}"
        f" {peer.median_ms / step.median_ms:5.2f} {relative_l2(logits[0], expected[0]):9.1e}"
        f" {setup}",
        flush=True,
    )
    if most:
        rate = bytes_read(case) / step.median_ms / 1e6
        print(f"  {'':25} {rate:.1f} GB/s, {rate / most:.1%} of the memory's {most:.1f}")
    ours.session.close()


def compare(label: str, case: Case) -> None:
    """Prints a row per thread count. Weft's time includes its set-up."""
    print(f"  {'':18}threads  Weft ms spread   ORT ms spread setting  x ORT  L2 error set-up")
    expected = run_ort(case.model, case.feed)
    for threads in THREADS:
        measure(label, case, expected, threads)


FORMS = {"plain": "dynamo", "fused": "fused", "int4": "int4"}
CASES = {
    **{
        f"decode-{label}-{past}": Case("smollm2", form, past)
        for label, form in FORMS.items()
        for past in (16, 2048)
    },
    "decode-gpt2": Case("gpt2", "dynamo", 16),
    **{f"prompt-{label}": Case("smollm2", form, 0, 512) for label, form in FORMS.items()},
}
BENCHMARKS: dict[str, Callable[[], None]] = {
    label: partial(compare, label, case) for label, case in CASES.items()
}
