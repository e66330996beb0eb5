# SPDX-License-Identifier: MIT
"""ONNX Runtime's own operators and 4-bit tensors agree with it, or are refused by name."""

import os
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from binding import Session
from contrib_cases import CASES, INT4, LOWEST, OPSETS, UINT4, Case, Constant, angles, codes, scales
from harness import assert_close, run_ort
from tiny import make_model, save

COUNT = int(os.environ.get("WEFT_CONTRIB_CASES", "25"))
# float16 has 11 bits, and the two runtimes round at different steps.
TOLERANCES = {np.float32: 1e-5, np.float16: 2e-3}


def make_case(op, seed):
    rng = np.random.default_rng([seed, *op.encode()])
    case = Case(rng, np.float16 if seed % 4 == 3 else np.float32)
    CASES[op](case)
    return case


def compare(case, ours, theirs):
    if case.padding is not None:
        assert np.isfinite(ours[0]).all()
        ours[0][case.padding] = theirs[0][case.padding] = 0
    assert_close(ours, theirs, TOLERANCES[case.dtype] * case.slack)


@pytest.fixture
def run(tmp_path):
    def call(model, feed):
        with Session(save(model, tmp_path), 1) as session:
            return session.run(feed)

    return call


@pytest.mark.parametrize("op", CASES)
def test_random_nodes(op, run):
    for seed in range(COUNT):
        case = make_case(op, seed)
        model, feed = case.model()
        try:
            compare(case, run(model, feed), run_ort(model, feed))
        except Exception as error:
            error.add_note(f"seed {seed}: {case.nodes}")
            raise


def test_a_float16_bias_may_be_an_input(run):
    """ONNX Runtime misreads such a bias, so it is given a constant."""
    results = []
    for wrap, runtime in (np.asarray, run), (Constant, run_ort):
        c = Case(np.random.default_rng(0), np.float16)
        inputs = [c.floats(3, 32), codes(c, np.uint8, 8, 1, 16), scales(c, 8), None, None]
        c.add("MatMulNBits", [*inputs, wrap(c.floats(8))], K=32, N=8, block_size=32)
        results.append(runtime(*c.model()))
    assert_close(*results, TOLERANCES[np.float16])


def test_each_row_of_zero_points_starts_with_a_byte(run):
    """As the quantiser writes them. ONNX Runtime 1.26 reads on from the middle of the byte."""
    c = Case(np.random.default_rng(0))
    data, scale, zeros = codes(c, np.uint8, 5, 24), scales(c, 5, 3), codes(c, np.uint8, 5, 2)
    c.add("GatherBlockQuantized", [data, np.arange(5), scale, zeros], block_size=16)
    data, zeros = (np.stack([x.array & 15, x.array >> 4], 2).reshape(5, -1) for x in (data, zeros))
    expected = (data.reshape(5, 3, 16).astype("f4") - zeros[:, :3, None]) * scale.array[..., None]
    assert_close(run(*c.model()), [expected.reshape(5, 48)], 0)


@pytest.mark.parametrize("first", [0, 1], ids=["qkv", "kv"])
def test_packed_heads_and_offsets_equal_the_plain_forms(run, first):
    """ONNX Runtime has them only on a GPU."""
    plain, packed = (Case(np.random.default_rng(0)) for _ in range(2))
    parts, bias = list(plain.floats(3, 2, 5, 12)), plain.floats(36)
    ends, offsets = np.int32([5, 3]), np.int32([0, 5, 10, 0, 5, 10])
    plain.add("MultiHeadAttention", [*parts, bias, ends], num_heads=3)
    together = np.stack([x.reshape(2, 5, 3, 4) for x in parts[first:]], 3)
    inputs = [*parts[:first], together, *[None] * (2 - first), bias, np.append(ends, offsets)]
    packed.add("MultiHeadAttention", inputs, num_heads=3)
    assert_close(run(*packed.model()), run_ort(*plain.model()), 1e-5)


@pytest.mark.parametrize("penalty", [None, LOWEST, -np.inf])
@pytest.mark.parametrize("op", ["Attention", "MultiHeadAttention"])
def test_a_causal_row_may_start_with_padding(run, op, penalty):
    c, mask = Case(np.random.default_rng(0)), np.int32([[1] * 6, [0, 0, 1, 1, 1, 0]])
    projected = [c.floats(2, 6, 8), c.floats(8, 24, scale=0.3), c.floats(24)]
    inputs = projected if op == "Attention" else [*c.floats(3, 2, 6, 8), None]
    c.add(op, [*inputs, mask], num_heads=2, unidirectional=1, mask_filter_value=penalty)
    ours = run(*c.model())
    assert np.isfinite(ours[0]).all()
    assert_close(ours, run_ort(*c.model()))


def grouped_step(c, past, last, total, bias=None, heads=4, **attributes):
    """One new token for each row of `past`, which has 2 heads of 16."""
    new = [c.floats(len(last), 1, 16 * count) for count in (heads, 2, 2)]
    inputs = [*new, past, past, np.int32(last), np.int32(total), None, None, None, bias]
    c.add("GroupQueryAttention", inputs, [True] * 3, num_heads=heads, kv_num_heads=2, **attributes)


@pytest.mark.parametrize("softcap", [None, 2.0])
def test_what_lies_past_a_row_of_a_cache_does_not_count(run, softcap):
    c = Case(np.random.default_rng(0))
    past = c.floats(2, 2, 9, 16)
    past[0, :, 6:] = past[1, :, 2:] = np.nan
    grouped_step(c, past, [6, 2], 7, softcap=softcap)
    assert_close(run(*c.model()), run_ort(*c.model()), 1e-5)


MISTAKES = {
    "index 6 is out of range": lambda c: grouped_step(c, c.floats(1, 2, 9, 16), [6], 5),
    "3 heads of queries cannot share 2": lambda c: grouped_step(
        c, c.floats(1, 2, 4, 16), [4], 5, heads=3
    ),
    "input 10 is float32[1,1,1,9], but the scores": lambda c: grouped_step(
        c, c.floats(1, 2, 9, 16), [4], 5, c.floats(1, 1, 1, 9)
    ),
    "input 4 is int32[2,5], but the scores": lambda c: c.add(
        "MultiHeadAttention", [*c.floats(3, 2, 3, 8), None, np.ones((2, 5), "i4")], num_heads=4
    ),
    "input 1 is int64[1,1], but should be int64[1,3]": lambda c: c.add(
        "RotaryEmbedding", [c.floats(1, 3, 8), np.int64([[2]]), *angles(c, 9, 4)]
    ),
    "cannot rotate 16 values of a head by 4 angles": lambda c: c.add(
        "RotaryEmbedding", [c.floats(1, 3, 32), np.int64([0]), *angles(c, 9, 4)], num_heads=2
    ),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(run, words):
    c = Case(np.random.default_rng(0))
    MISTAKES[words](c)
    with pytest.raises(OSError, match=re.escape(words)):
        run(*c.model())


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_a_skip_norm_gives_its_statistics(run, op):
    """ONNX Runtime leaves them unwritten."""
    c = Case(np.random.default_rng(0))
    x, skip = c.floats(2, 2, 3, 9)
    c.add(op, [x, skip, c.floats(9)], [True] * 3)
    mean = (x + skip).mean(2, keepdims=True) * ("Simplified" not in op)
    inverse = ((x + skip - mean) ** 2).mean(2, keepdims=True) ** -0.5
    assert_close(run(*c.model())[1:], [mean, inverse], 1e-5)


@pytest.mark.parametrize("dtype", [INT4, UINT4, np.int8, np.uint8], ids=str)
@pytest.mark.parametrize("block", [0, 64])
@pytest.mark.parametrize("op", ["MatMul", "Gemm", "Gather"])
def test_dequantised_weights_stay_quantised(tmp_path, op, block, dtype):
    c, side, axis = Case(np.random.default_rng(0)), 512, int(op != "MatMul")
    each = [side // block if i == axis else side for i in range(2)] if block else [side]
    inputs = [codes(c, dtype, side, side), scales(c, *each), codes(c, dtype, *each)]
    w = c.add("DequantizeLinear", inputs, domain="", axis=axis ^ (not block), block_size=block)
    inputs = [w, np.int64([3, -1])] if op == "Gather" else [c.floats(2, side), w]
    c.add(op, inputs, domain="", transB=1 if op == "Gemm" else None)
    model, feed = c.model()
    with Session(save(model, tmp_path), 1) as session:
        assert_close(session.run(feed), run_ort(model, feed), 1e-5)
        bits = 8 * session.stats().constant_bytes / side**2
    assert bits < (6 if dtype in (INT4, UINT4) else 10)


def test_a_scaled_float16_product_keeps_its_weights_quantised(tmp_path):
    c, side = Case(np.random.default_rng(0), np.float16), 512
    w = c.add("DequantizeLinear", [codes(c, INT4, side, side), scales(c, side)], domain="")
    c.add("FusedMatMul", [c.floats(2, side), w], alpha=0.5)
    model, feed = c.model()
    with Session(save(model, tmp_path), 1) as session:
        assert_close(session.run(feed), run_ort(model, feed), TOLERANCES[np.float16])
        assert 8 * session.stats().constant_bytes / side**2 < 6


def test_4_bit_constants_may_be_typed_fields_or_external(tmp_path, check_model):
    numbers = [-8, 7, 0, -1, 3]
    nodes = [helper.make_node("Cast", ["w"], ["y"], to=TensorProto.INT32)]
    weights = helper.make_tensor("w", TensorProto.INT4, [5], numbers)
    assert weights.int32_data
    assert check_model(make_model(nodes, [], ["y"], [weights], OPSETS), {})[0].tolist() == numbers

    weights = numpy_helper.from_array(np.array(numbers).astype(INT4), "w")
    model, path = make_model(nodes, [], ["y"], [weights], OPSETS), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    assert check_model(path, {})[0].tolist() == numbers


@pytest.mark.parametrize(
    ("op", "attributes", "words"),
    [
        ("Identity", {}, r"int4\[1\] is not supported as a result"),
        ("Neg", {}, r"input 0 is int4\[1\], but should be"),
        ("Cast", {"to": TensorProto.UINT4}, "type 21 is not supported"),
        ("ConstantOfShape", {"value": helper.make_tensor("", 22, [1], [1])}, "a 4-bit type is not"),
    ],
)
def test_what_cannot_be_done_with_4_bits_is_refused(run, op, attributes, words):
    c = Case(np.random.default_rng(0))
    c.add(op, [codes(c, INT4, 1)], domain="", **attributes)
    with pytest.raises(OSError, match=words):
        run(*c.model())


def change(node, name, setting):
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, setting)])


@pytest.mark.parametrize(
    ("op", "name", "setting"),
    [
        ("Attention", "do_rotary", 1),
        ("Attention", "past_present_share_buffer", 1),
        ("GatherBlockQuantized", "bits", 2),
        ("GatherBlockQuantized", "block_size", 8),
        ("GroupQueryAttention", "k_quant_type", "PER_TENSOR"),
        ("GroupQueryAttention", "v_quant_type", "PER_CHANNEL"),
        ("GroupQueryAttention", "kv_cache_bit_width", 4),
        ("GroupQueryAttention", "local_window_size", 0),
        ("GroupQueryAttention", "qk_output", 1),
        ("GroupQueryAttention", "sliding_window_cache", 1),
        ("MatMulNBits", "bits", 2),
        ("MatMulNBits", "block_size", 24),
        ("MatMulNBits", "weight_prepacked", 1),
        ("RotaryEmbedding", "is_packed_batching", 1),
    ],
)
def test_an_unsupported_attribute_is_refused_by_name(run, op, name, setting):
    case = make_case(op, 0)
    change(case.nodes[-1], name, setting)
    with pytest.raises(OSError, match=rf"{op}.*{name}.* not supported"):
        run(*case.model())


@pytest.mark.parametrize(
    ("op", "name", "index"),
    [
        ("Attention", "past_sequence_length", 6),
        ("GroupQueryAttention", "k_scale", 12),
        ("GroupQueryAttention", "v_scale", 13),
        ("MatMulNBits", "g_idx", 4),
        ("MultiHeadAttention", "past_sequence_length", 8),
        ("MultiHeadAttention", "cache_indirection", 9),
    ],
)
def test_an_unsupported_input_is_refused_by_name_at_load(tmp_path, op, name, index):
    case = make_case(op, 0)
    inputs = case.nodes[-1].input
    inputs.extend([""] * (index + 1 - len(inputs)))
    inputs[index] = case.name(np.int32([0]))
    with pytest.raises(OSError, match=rf"{op}.*input {index}, {name}, is not supported"):
        Session(save(case.model()[0], tmp_path))


def test_a_mask_of_4_axes_is_refused(run):
    c = Case(np.random.default_rng(0))
    inputs = [c.floats(1, 2, 4), c.floats(4, 12), c.floats(12), np.ones((1, 1, 8, 8), "i4")]
    c.add("Attention", inputs, num_heads=1)
    with pytest.raises(OSError, match="a mask of 4 axes is not supported"):
        run(*c.model())


def spoil(c):
    """Changes one thing: an input's shape or values, an attribute, or which inputs are there."""
    node, number = c.pick(*c.nodes), c.pick(-(2**63), -1, 0, 1, 2, 3, 16, 2**31 - 1, 2**63 - 1)
    way, name = c.count(0, 4), c.pick(*c.feed) if c.feed else None
    if way == 0:
        node.input[c.count(0, len(node.input) - 1)] = ""
    elif way == 1 and node.attribute:
        change(node, c.pick(*node.attribute).name, number)
    elif way == 2 and name:
        c.feed[name] = np.full_like(c.feed[name], np.array(number).astype(c.feed[name].dtype))
    else:
        tensor = c.pick(*c.constants) if c.constants and (c.flip() or not name) else None
        x = c.feed[name] if tensor is None else numpy_helper.to_array(tensor)
        shape = [c.count(0, 3) if c.flip(0.4) else n for n in (*x.shape, 1)]
        x = np.resize(x, shape[: c.pick(x.ndim, c.count(0, len(shape)))])
        if tensor is None:
            c.feed[name] = x
        else:
            tensor.CopyFrom(numpy_helper.from_array(x, tensor.name))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("op", CASES)
def test_a_spoilt_node_runs_or_is_refused_with_a_message(op, run):
    for seed in range(COUNT):
        case = make_case(op, seed)
        for _ in range(case.count(1, 2)):
            spoil(case)
        model, feed = case.model()
        try:
            assert len(run(model, feed)) == len(model.graph.output)
        except OSError as error:
            assert re.search(r'node,? "|input "', str(error)), f"seed {seed}"
