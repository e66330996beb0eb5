# SPDX-License-Identifier: MIT
"""Whole networks agree with ONNX Runtime, on the embedded device and from inside a guest."""

import re
from collections import Counter
from subprocess import check_output

import numpy as np
import onnx
import pytest
from onnx.helper import make_empty_tensor_value_info, np_dtype_to_tensor_dtype

import light
import zoo
from binding import Session
from guest import boot, run_in_guest, weft_command
from harness import (
    ROOT,
    TOLERANCE,
    assert_close,
    relative_l2,
    run_ort,
    run_weft,
)
from resnet import resnet50
from tiny import value

MINILM_SHAPES = [(1, 16), (1, 128), (4, 16), (4, 128)]


@pytest.fixture(scope="module")
def minilm():
    return zoo.minilm()


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    path = tmp_path_factory.mktemp("resnet") / "model.onnx"
    onnx.save(resnet50(), path)
    yield path
    path.unlink()


def check_packed_once(model, feeds):
    """Runs every feed, twice over, on one load of the model."""
    expected = [run_ort(model, feed) for feed in feeds]
    with Session(model) as session:
        session.run(feeds[0])
        first = session.stats()
        for _ in range(2):
            for feed, outputs in zip(feeds, expected, strict=True):
                assert_close(session.run(feed), outputs)
        last = session.stats()
    assert last.nr_compiles == 1
    assert first.constant_bytes > 0
    assert (last.nr_constants, last.constant_bytes) == (first.nr_constants, first.constant_bytes)
    assert (last.setup_misses, last.setup_hits) == (len(feeds), len(feeds))


def check_in_guest(model, feeds, share):
    """The same engine computes on either side of the link, so not a bit may differ."""
    for feed, outputs in zip(feeds, run_in_guest(model, feeds, share), strict=True):
        assert_close(outputs, run_ort(model, feed))
        assert_close(outputs, run_weft(model, feed), tolerance=0)


@pytest.mark.parametrize("shapes", [MINILM_SHAPES, MINILM_SHAPES[::-1]], ids=["up", "down"])
def test_minilm_is_packed_once(minilm, shapes):
    check_packed_once(minilm, [zoo.typed_tokens(*shape) for shape in shapes])


@pytest.mark.parametrize("shape", [(1, 1), (3, 37), (1, 512)], ids=str)
def test_minilm_at_odd_lengths(check_model, minilm, shape):
    check_model(minilm, zoo.typed_tokens(*shape))


def test_minilm_replays_with_new_inputs(minilm):
    feed = zoo.typed_tokens(4, 16)
    other = {name: array[::-1].copy() for name, array in feed.items()}
    with Session(minilm) as session:
        before = session.run(feed)
        assert_close(session.run(other), run_ort(minilm, other))
        assert_close(session.run(feed), before, tolerance=0)


@pytest.mark.parametrize("shape", [(1, 16), (3, 37), (1, 128)], ids=str)
def test_minilm_int8(minilm, shape):
    """The tolerance is the error that quantising has already brought.

    A difference in a float's last bit can move a rounded activation by a whole step, and later
    layers spread that. ONNX Runtime with and without its own rewrites differs by up to 5e-2.
    """
    model, feed = zoo.minilm("model_quantized"), zoo.typed_tokens(*shape)
    (ours,), (theirs,), (exact,) = (
        run_weft(model, feed),
        run_ort(model, feed),
        run_ort(minilm, feed),
    )
    loss = relative_l2(theirs, exact)
    assert relative_l2(ours, theirs) <= loss
    assert relative_l2(ours, exact) <= 1.1 * loss


def test_minilm_int8_between_roundings(check_model):
    """Given the same rounded activations, every stretch of the model meets float32's tolerance."""
    model, feed = onnx.load(zoo.minilm("model_quantized")), zoo.typed_tokens(3, 37)
    graph, untyped = model.graph, make_empty_tensor_value_info
    roundings = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    names = [name for node in roundings for name in node.output]
    graph.output.extend(map(untyped, names))
    rounded = dict(zip(names, run_ort(model, feed)[1:], strict=True))

    del graph.output[1:], graph.value_info[:]
    for node in roundings:
        graph.output.append(untyped(node.input[0]))
        graph.node.remove(node)
    for name, array in rounded.items():
        graph.input.append(value(name, array.shape, np_dtype_to_tensor_dtype(array.dtype)))
    assert len(check_model(model, feed | rounded)) == 25


def test_resnet_is_packed_once(resnet):
    check_packed_once(resnet, [zoo.images(1), zoo.images(3), zoo.images(2, 97)])


def test_outputs_do_not_depend_on_threads(minilm, resnet):
    for model, feed in (minilm, zoo.typed_tokens(4, 16)), (resnet, zoo.images(1)):
        alone = run_weft(model, feed, "--threads", 1)
        assert_close(run_weft(model, feed, "--threads", 3), alone, tolerance=0)


@pytest.mark.guest
def test_minilm_in_a_guest(minilm, tmp_path):
    check_in_guest(minilm, [zoo.typed_tokens(*shape) for shape in MINILM_SHAPES], tmp_path)


@pytest.mark.guest
def test_resnet_in_a_guest(resnet, tmp_path):
    check_in_guest(resnet, [zoo.images(1)], tmp_path)


def ioctl_number(name, folder):
    source = f"""
        #include <stdio.h>
        #include "weft_accel.h"
        int main(void) {{ printf("%#lx", (unsigned long)DRM_IOCTL_WEFT_{name}); }}
    """
    flags = check_output(["pkg-config", "--cflags", "libdrm"], text=True).split()
    command = ["gcc", "-I", ROOT / "uapi", *flags, "-o", folder / name, "-x", "c", "-"]
    check_output(command, input=source, text=True)
    return check_output(folder / name, text=True)


def count_ioctls(trace):
    return Counter(re.findall(r"ioctl\(0x\w+, (0x\w+),", trace.read_text()))


@pytest.mark.guest
def test_a_replay_is_one_submit_ioctl(minilm, tmp_path):
    """Loading costs the same however many runs follow, so the difference is the replays' cost."""
    bench = weft_command("bench", minilm, zoo.typed_tokens(1, 128), tmp_path / "in")
    strace = ["strace", "-f", "-e", "trace=ioctl", "-e", "raw=ioctl", "-o"]
    boot(tmp_path, [[*strace, tmp_path / f"trace{n}", *bench, "--runs", n] for n in (2, 12)])
    replays = count_ioctls(tmp_path / "trace12") - count_ioctls(tmp_path / "trace2")
    assert replays.pop(ioctl_number("SUBMIT", tmp_path)) == 10
    assert replays.pop(ioctl_number("WAIT", tmp_path), 0) <= 10
    assert not replays


@pytest.mark.zoo
@pytest.mark.parametrize("exporter", zoo.EXPORTERS)
@pytest.mark.parametrize("name", zoo.ZOO)
class TestZoo:
    def test_embedded(self, name, exporter):
        entry = zoo.ZOO[name]
        check_packed_once(zoo.exported(name, exporter), [entry.feed(*s) for s in entry.shapes])

    @pytest.mark.guest
    def test_guest(self, name, exporter, tmp_path):
        entry = zoo.ZOO[name]
        check_in_guest(zoo.exported(name, exporter), [entry.feed(*entry.shapes[0])], tmp_path)


@pytest.mark.zoo
@pytest.mark.parametrize("name", light.NAMES)
def test_light_networks(check_model, name, tmp_path):
    model, path = light.network(name), tmp_path / "model.onnx"
    onnx.save(model, path)
    feeds = [{light.input_name(model): x[None]} for x in zoo.images(2)["pixel_values"]]
    try:
        (first,), (second,) = (check_model(path, feed) for feed in feeds)
    finally:
        path.unlink()
    assert np.isfinite(first).all()
    assert relative_l2(first, second) > 10 * TOLERANCE, "the logits hardly depend on the image"
