# SPDX-License-Identifier: MIT
"""Steps with a cache give what ONNX Runtime gives when its outputs are fed back."""

import numpy as np
import onnx
import pytest

import tiny
from binding import weft
from harness import assert_close, ort_session

WIDTH, HEADS, SHARED, SIZE = 32, 4, 2, 8
CACHE = f"float[B,{SHARED},P,{SIZE}]"
WEIGHTS = {"wq": (WIDTH, WIDTH), "wk": (WIDTH, SHARED * SIZE), "wv": (WIDTH, SHARED * SIZE)}


def parse(signature, body, weights=()):
    model = tiny.parse(signature, body, 24)
    rng = np.random.default_rng(0)
    for name in weights:
        value = rng.standard_normal(WEIGHTS[name], np.float32) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>()"


def attention(tag, past):
    """As PyTorch exports it, with the shared heads repeated. `tag` ends every name."""
    lines = [ints("split#", 0, 0, -1, SIZE), ints("two#", 2), ints("group#", 1, 1, 2, 1, 1)]
    lines += [ints("heads#", 0, HEADS, -1, SIZE), ints("whole#", 0, 0, WIDTH)]
    for x in "qkv":
        lines += [f"{x}0# = MatMul(x, w{x})", f"{x}1# = Reshape({x}0#, split#)"]
        lines += [f"{x}2# = Transpose<perm = [0, 2, 1, 3]>({x}1#)"]
    for x in "kv":
        joined = f"Concat<axis = 2>(past_{x}, {x}2#)" if past else f"Identity({x}2#)"
        lines += [f"present_{x}# = {joined}", f"{x}3# = Unsqueeze(present_{x}#, two#)"]
        lines += [f"{x}4# = Expand({x}3#, group#)", f"{x}5# = Reshape({x}4#, heads#)"]
    lines += ["kt# = Transpose<perm = [0, 1, 3, 2]>(k5#)", "s0# = MatMul(q2#, kt#)"]
    lines += ["s1# = Add(s0#, mask)", "p# = Softmax(s1#)", "y0# = MatMul(p#, v5#)"]
    lines += ["y1# = Transpose<perm = [0, 2, 1, 3]>(y0#)", "y# = Reshape(y1#, whole#)"]
    return "\n".join(lines).replace("#", tag)


def results(tag):
    return f"(float[B,S,{WIDTH}] y#, float[B,?,?,?] present_k#, float[B,?,?,?] present_v#)".replace(
        "#", tag
    )


INPUTS = f"float[B,S,{WIDTH}] x, float[B,1,S,T] mask, {CACHE} past_k, {CACHE} past_v"
PLAIN = parse(f"({INPUTS}) => {results('')}", attention("", True), WEIGHTS)
MERGED = parse(
    f"({INPUTS}, bool[1] use_cache_branch) => {results('')}",
    f"""y, present_k, present_v = If(use_cache_branch) <
        then_branch = a () => {results("_a")} {{ {attention("_a", True)} }},
        else_branch = b () => {results("_b")} {{ {attention("_b", False)} }}>""",
    WEIGHTS,
)


class Twins:
    """A cache, and ONNX Runtime with its outputs fed back."""

    def __init__(self, model, batch=1, **options):
        self.session = weft.Session(model.SerializeToString(), device="embedded", **options)
        self.cache, self.peer = self.session.cache(batch=batch), ort_session(model)
        self.names = [port.name for port in self.peer.get_inputs() if port.name.startswith("past")]
        self.past = {name: self.cache.read(name).copy() for name in self.names}
        self.rng = np.random.default_rng(1)

    def noise(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def step(self, feed, whole_cache=True):
        expected = self.peer.run(None, feed | self.past)
        count = len(expected) - len(self.names)
        assert_close(self.cache.run(None, feed), expected[:count])
        self.past = dict(zip(self.names, expected[count:], strict=True))
        if whole_cache:
            assert_close([self.cache.read(name) for name in self.names], expected[count:])
        return self.cache.info()

    def tokens(self, batch, length):
        total = self.cache.length + length
        return {"x": self.noise(batch, length, WIDTH), "mask": self.noise(batch, 1, length, total)}


@pytest.mark.parametrize("fusion", [True, False])
@pytest.mark.parametrize("batch", [1, 3])
def test_a_plain_export_appends_in_place(batch, fusion):
    twins = Twins(PLAIN, batch, fusion=fusion)
    for length in (5, 1, 1, 248, 1, 1, 300, 1):
        assert twins.step(twins.tokens(batch, length)).nr_in_place == 2
    assert (twins.cache.length, twins.cache.info().capacity) == (558, 1024)
    assert twins.session.stats().nr_compiles <= 3


def test_repeated_heads_take_no_memory():
    session = weft.Session(PLAIN.SerializeToString(), device="embedded")
    past = (1, SHARED, 4000, SIZE)
    shapes = {"x": (1, 1, WIDTH), "mask": (1, 1, 1, 4001), "past_k": past, "past_v": past}
    assert session.setup(shapes).workspace_bytes < 4 * np.prod(past)


def test_a_merged_decoder_holds_its_weights_once():
    twins = Twins(MERGED)
    # How much packing pads them depends on the processor.
    plain = Twins(PLAIN)
    plain.step(plain.tokens(1, 4))
    weights = plain.session.stats().constant_bytes
    assert weights >= 4 * sum(rows * columns for rows, columns in WEIGHTS.values())
    for length in (4, 1, 1):
        feed = twins.tokens(1, length) | {"use_cache_branch": np.array([length == 1])}
        # Without a cache the If is a host stage, with each branch compiled by itself.
        expected = twins.peer.run(None, feed | twins.past)
        assert_close(twins.session.run(None, feed | twins.past), expected)
        assert twins.step(feed).nr_in_place == (2 if length == 1 else 0)
        assert twins.session.stats().constant_bytes == weights


GROUPED = parse(
    f"""(float[B,S,{WIDTH}] x, int32[B] last, int32 total, {CACHE} past_k, {CACHE} past_v)
        => {results("")}""",
    f"""q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)
        y, present_k, present_v = com.microsoft.GroupQueryAttention
            <num_heads = {HEADS}, kv_num_heads = {SHARED}, local_window_size = 6>
            (q, k, v, past_k, past_v, last, total)""",
    WEIGHTS,
)


def test_rows_of_a_batch_append_at_their_own_lengths():
    twins = Twins(GROUPED, batch=3)
    for name in twins.names:
        twins.past[name] = twins.noise(3, SHARED, 253, SIZE)
        twins.cache.write(name, twins.past[name])
    for total in range(254, 260):
        feed = {"x": twins.noise(3, 1, WIDTH), "total": np.array(total, np.int32)}
        feed["last"] = np.array([1, 100, 250], np.int32) * -1 + total
        # ONNX Runtime clears what lies past the end of a row, and a cache does not.
        assert twins.step(feed, whole_cache=False).nr_in_place == 2
    with pytest.raises(weft.Error, match="out of range"):
        twins.cache.run(None, feed | {"last": np.array([258, 259, 0], np.int32)})
    assert twins.cache.length == 259


def test_a_cache_of_halves_agrees_with_plain_runs():
    halves = CACHE.replace("float", "float16")
    model = parse(
        f"""(float16[B,S,{WIDTH}] q, float16[B,S,{SHARED * SIZE}] k, int32[B] last, int32 total,
            {halves} past_k, {halves} past_v) => {results("").replace("float", "float16")}""",
        f"""y, present_k, present_v = com.microsoft.GroupQueryAttention
            <num_heads = {HEADS}, kv_num_heads = {SHARED}>(q, k, k, past_k, past_v, last, total)""",
    )
    twins = Twins(model)
    for length in (255, 1, 1):
        total = twins.cache.length + length
        feed = {"last": np.array([total - 1], np.int32), "total": np.array(total, np.int32)}
        for name, width in (("q", WIDTH), ("k", SHARED * SIZE)):
            feed[name] = twins.noise(1, length, width).astype(np.float16)
        past = {name: twins.cache.read(name) for name in twins.names}
        assert_close(twins.cache.run(None, feed), twins.session.run(["y"], feed | past), 0)
        assert twins.cache.info().nr_in_place == 2


def small(body, past="float[B,P,2] past", present="float[B,?,2] present"):
    constants = "\n".join([ints("one", 1), ints("back", -3), ints("far", 1 << 30)])
    return parse(
        f"(float[1,S,2] x, int64[1] at, {past}) => (float[?,?,?] y, {present})",
        f"{constants}\n{body}",
    )


JOIN = "Concat<axis = 1>"
FIXED = "float[1,9,2] past"
# Each with the number of entries that it updates in place.
ODD_MODELS = {
    "the past is read too": (small(f"present = {JOIN}(past, x, x) y = {JOIN}(x, past)"), 1),
    "the present is a result": (small(f"present = {JOIN}(past, x) y = Identity(present)"), 1),
    "it joins itself": (small(f"present = {JOIN}(past, x, past) y = Neg(present)"), 1),
    "it never changes": (small(f"present = Identity(past) y = {JOIN}(past, x)"), 1),
    "it grows at the front": (small(f"present = {JOIN}(x, past) y = {JOIN}(past, x)"), 0),
    "it is replaced": (small(f"present = Neg(x) y = {JOIN}(past, x)"), 0),
    "a sliding window": (
        small(f"y = {JOIN}(past, x) present = Slice(y, back, far, one)"),
        0,
    ),
    "a fixed length": (
        small("present = TensorScatter<axis = 1>(past, x, at) y = Neg(present)", FIXED),
        1,
    ),
    "a fixed length that is read too": (
        small("present = TensorScatter<axis = 1>(past, x, at) y = Sub(past, present)", FIXED),
        0,
    ),
    "host stages": (
        small(
            f"""present = {JOIN}(past, x) n = NonZero(present) f = Cast<to = 1>(n)
                y = Unsqueeze(f, one)"""
        ),
        0,
    ),
}


@pytest.mark.parametrize("name", ODD_MODELS)
def test_any_model_works(name):
    model, nr_in_place = ODD_MODELS[name]
    twins = Twins(model)
    for at, length in enumerate((2, 1, 3, 0, 1)):
        info = twins.step({"x": twins.noise(1, length, 2), "at": np.array([at])})
        assert info.nr_in_place == nr_in_place


# Entries a and b, where what comes out for one is made of what went in for the other.
CROSSED = {
    "one output serves both": "a = @(past_a, x) b = Identity(a) y = @(past_b, x)",
    "they swap": "a = @(past_b, x) b = Identity(past_a) y = @(past_b, x, past_a)",
    "one follows the other": "a = Identity(x) b = Identity(past_a) y = @(past_b, x)",
    "one gathers the other": "a = @(past_a, x) b = @(past_b, a) y = Neg(b)",
    "one is overwritten": "n = Neg(x) a = @(n, past_a) b = @(past_b, past_a) y = Identity(b)",
}


@pytest.mark.parametrize("name", CROSSED)
def test_entries_may_read_each_other(name):
    ports = "float[1,S,2] x, float[1,P,2] past_a, float[1,Q,2] past_b"
    outputs = "float[?,?,?] y, float[?,?,?] present_a, float[?,?,?] present_b"
    body = CROSSED[name].replace("@", JOIN) + " present_a = Identity(a) present_b = Identity(b)"
    twins = Twins(parse(f"({ports}) => ({outputs})", body))
    for length in (2, 1, 0, 300, 1):
        twins.step({"x": twins.noise(1, length, 2)})


@pytest.mark.parametrize("length", [1, 40])
def test_what_was_truncated_spoils_nothing(length):
    twins = Twins(PLAIN)
    twins.step(twins.tokens(1, 3))
    twins.cache.run(None, twins.tokens(1, 60) | {"x": np.full((1, 60, WIDTH), np.nan, "f4")})
    twins.cache.truncate(3)
    twins.step(twins.tokens(1, length))


def test_an_output_that_cannot_follow_its_input_is_refused():
    twins = Twins(
        small("present = Transpose<perm = [0, 2, 1]>(x) y = Neg(x)", present="float[?,?,?] present")
    )
    twins.cache.write("past", twins.noise(1, 2, 2))
    with pytest.raises(weft.Error, match=r'"present".* cannot follow .*"past"'):
        twins.cache.run(None, {"x": twins.noise(1, 5, 2), "at": np.array([0])})
