# SPDX-License-Identifier: MIT
"""What the passes fuse and fold, what they must leave alone, and that the results stay right."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from binding import Session
from harness import assert_close, kernels_of, run_ort, run_weft
from tiny import parse, save


@pytest.fixture
def kernels(tmp_path):
    """Checks a graph in ONNX's text syntax against ONNX Runtime, and lists its kernels.

    Keyword arguments are its constants: a tuple is the shape of random weights.
    """

    def check(signature, body, opset=20, feed=None, tolerance=1e-4, **constants):
        rng = np.random.default_rng(0)
        model = parse(signature, body, opset)
        for name, value in constants.items():
            array = rng.uniform(0.1, 1, value) if isinstance(value, tuple) else np.asarray(value)
            array = array.astype(np.float32) if array.dtype == np.float64 else array
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        inputs, shapes = {}, {}
        for port in model.graph.input:
            tensor = port.type.tensor_type
            shape = [dim.dim_value or 5 for dim in tensor.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            inputs[port.name] = rng.standard_normal(shape).astype(dtype)
            shapes[port.name] = shape
        inputs |= feed or {}
        assert_close(run_weft(model, inputs), run_ort(model, inputs), tolerance)
        return " ".join(kernels_of(save(model, tmp_path), **shapes))

    return check


@pytest.mark.parametrize(("order", "expected"), [("c, d", "conv"), ("d, c", "conv expr")])
def test_only_a_divisor_joins_the_convolution(kernels, order, expected):
    body = f"c = Conv(x, w, b) y = Div({order})"
    constants = {"w": (4, 1, 1), "b": (4,), "d": (4, 1)}
    feed = {"x": np.ones((1, 1, 1), np.float32)}
    assert kernels("(float[1,1,1] x) => (float[1,4,1] y)", body, feed=feed, **constants) == expected


ROWS = "(float[N,8] x) => (float[N,8] y)"
GATE = "d = Div(h, root) e = Erf(d) g = Add(e, one)"
GELU = {"root": 2**0.5, "one": 1.0, "half": 0.5, "w": (8, 8), "b": (8,)}


@pytest.mark.parametrize(
    "tail",
    [
        "p = Mul(h, g) y = Mul(p, half)",
        "p = Mul(half, h) y = Mul(p, g)",
        "p = Mul(g, half) y = Mul(p, h)",
    ],
)
def test_bias_and_gelu_join_the_matmul(kernels, tail):
    assert kernels(ROWS, f"m = MatMul(x, w) h = Add(b, m) {GATE} {tail}", **GELU) == "matmul"


@pytest.mark.parametrize("change", [{"root": 1.41}, {"one": 1.5}, {"half": 0.25}])
def test_what_only_resembles_gelu_is_kept(kernels, change):
    body = f"h = MatMul(x, w) {GATE} p = Mul(h, g) y = Mul(p, half)"
    assert kernels(ROWS, body, **GELU | change) == "matmul expr"


NORM = """m = ReduceMean(x, axes) d = Sub(x, m) s = Pow(d, two) v = ReduceMean(s, axes)
    e = Add(v, epsilon) r = Sqrt(e) n = Div(d, r) t = Mul(n, scale) y = Add(t, bias)"""
NORM_CONSTANTS = {"two": 2.0, "epsilon": 1e-3, "scale": (8,), "bias": (8,)}


def test_layer_norm_is_one_kernel(kernels):
    assert kernels(ROWS, NORM, axes=[-1], **NORM_CONSTANTS) == "norm"


@pytest.mark.parametrize(
    ("inverse", "found"),
    [("Reciprocal(r)", True), ("Div(one, r)", True), ("Div(two, r)", False)],
)
def test_rms_norm_is_one_kernel(kernels, inverse, found):
    body = f"""s = Pow(x, two) v = ReduceMean(s, axes) e = Add(v, epsilon) r = Sqrt(e)
        i = {inverse} n = Mul(x, i) y = Mul(scale, n)"""
    assert (kernels(ROWS, body, axes=[-1], one=1.0, **NORM_CONSTANTS) == "norm") == found


def test_a_norm_of_columns_is_not_taken_for_one_of_rows(kernels):
    square = "(float[8,8] x) => (float[8,8] y)"
    assert "norm" not in kernels(square, NORM, axes=[0], **NORM_CONSTANTS)
    dropped = NORM.replace("ReduceMean", "ReduceMean<keepdims=0>")
    assert "norm" not in kernels(square, dropped, axes=[-1], **NORM_CONSTANTS)


HEADS = "(float[B,2,L,8] q, float[B,2,L,8] k, float[B,1,L,L] mask) => (float[B,2,L,8] y"
SCORES = "t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) d = Div(s, c) m = Add(d, mask)"


def test_attention_is_one_kernel(kernels):
    assert kernels(f"{HEADS})", f"{SCORES} p = Softmax(m) y = MatMul(p, k)", c=3.0) == "attention"


def test_attention_keeps_probabilities_that_are_an_output(kernels):
    signature = f"{HEADS}, float[B,2,L,L] p)"
    assert "attention" not in kernels(signature, f"{SCORES} p = Softmax(m) y = MatMul(p, k)", c=3.0)


def test_attention_zeroes_rows_that_the_graph_zeroes(kernels):
    mask = np.zeros((5, 1, 5, 5), np.float32)
    mask[0, 0, 1], mask[1, 0, 2, :3], mask[2, 0, 3, 4] = -np.inf, -np.inf, np.nan
    body = f"{SCORES} p = Softmax(m) n = IsNaN(p) z = Where(n, zero, p) y = MatMul(z, k)"
    assert kernels(f"{HEADS})", body, feed={"mask": mask}, c=3.0, zero=0.0) == "attention"


def test_batch_norm_residual_and_clip_join_the_convolution(kernels):
    body = """a = Conv<pads=[1,1,1,1]>(x, w) r = Relu(a) c = Conv<pads=[1,1,1,1]>(r, w, v)
        n = BatchNormalization(c, v, v, v, v) s = Add(r, n) l = Clip(s, low, high)
        y = GlobalAveragePool(l)"""
    found = kernels(
        "(float[N,4,H,W] x) => (float[N,4,1,1] y)", body, w=(4, 4, 3, 3), v=(4,), low=1.0, high=60.0
    )
    assert found == "copy conv conv reduce"


@pytest.mark.parametrize(("factor", "found"), [(2.0, "conv"), (np.inf, "conv expr")])
def test_only_a_finite_scale_joins_the_convolution(kernels, factor, found):
    signature = "(float[N,2,1] x) => (float[N,2,1] y)"
    scale = np.array([[1], [factor]])
    assert kernels(signature, "c = Conv(x, w) y = Mul(c, s)", w=(2, 2, 1), s=scale) == found


def test_activations_stay_in_the_layout_that_the_kernels_want(kernels):
    """Only the input is converted, however the operators between two convolutions rearrange."""
    body = """a = Conv(x, w) t = Tanh(a) r = Resize(t, , scales) p = MaxPool<kernel_shape=[2,2]>(r)
        c = Conv(p, w) y = GlobalMaxPool(c)"""
    signature = "(float[1,8,4,4] x) => (float[1,8,1,1] y)"
    found = kernels(signature, body, w=(8, 8, 1, 1), scales=[1.0, 1, 2, 2])
    assert found == "copy conv expr gather pool conv reduce"


def test_a_layout_is_converted_only_for_a_kernel_that_needs_it(kernels):
    signature = "(float[8,8] x) => (float[8,8] y)"
    assert kernels(signature, "t = Transpose(x) y = Tanh(t)") == "expr"
    assert kernels(signature, "t = Transpose(x) y = Softmax(t)") == "copy softmax"
    assert (
        kernels(signature, "t = Transpose(x) s = Softmax<axis=0>(t) y = Neg(s)") == "softmax expr"
    )


def test_the_attention_operator_is_one_kernel_with_shared_heads(kernels):
    signature = "(float[2,4,6,8] q, float[2,2,6,8] k) => (float[2,4,6,8] y)"
    assert kernels(signature, "y = Attention<is_causal=1>(q, k, k)", opset=23) == "attention"


def test_a_sum_after_the_activation_stays_after_it(kernels):
    assert kernels(ROWS, "m = MatMul(x, w) r = Relu(m) y = Add(r, x)", w=(8, 8)) == "matmul expr"


def test_a_product_with_a_second_reader_is_kept(kernels):
    signature = "(float[N,8] x) => (float[N,8] y, float[N,8] m)"
    assert kernels(signature, "m = MatMul(x, w) y = Relu(m)", w=(8, 8)) == "matmul expr"


def test_constants_and_shape_arithmetic_leave_no_kernel(kernels):
    body = """e = Exp(w) t = Transpose(e) f = MatMul(t, w) s = Shape(x) n = Gather(s, zero)
        u = Unsqueeze(n, axes) to = Concat<axis=0>(u, rest) r = Reshape(x, to) y = MatMul(r, f)"""
    signature = "(float[N,2,4] x) => (float[N,8] y)"
    assert kernels(signature, body, w=(8, 8), zero=0, axes=[0], rest=[-1]) == "matmul"


def test_a_long_chain_of_steps_is_cut_into_few_kernels(kernels):
    steps = [f"v{i + 1} = {'Tanh' if i % 2 else 'Neg'}(v{i})" for i in range(60)]
    assert kernels("(float[N] v0) => (float[N] v60)", " ".join(steps)) == "expr expr expr"


def test_constants_build_on_those_of_earlier_batches(kernels):
    steps = [f"c{i + 1} = Add(c{i}, c0) v{i + 1} = Add(v{i}, c{i})" for i in range(600)]
    assert "copy" not in kernels("(float[N,8] v0) => (float[N,8] v600)", " ".join(steps), c0=(8,))


def test_half_precision_products_are_widened(kernels):
    weights = np.linspace(-1, 1, 64, dtype=np.float16).reshape(8, 8)
    signature = "(float16[N,8] x) => (float16[N,8] y)"
    assert kernels(signature, "y = MatMul(x, w)", w=weights) == "expr mixed_matmul expr"


@pytest.mark.parametrize("dtype", [onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16])
@pytest.mark.parametrize("rows", [1, 9])
def test_weights_in_halves_stay_so(dtype, rows, tmp_path):
    model = parse(
        "(float[?,256] x) => (float[?,96] y)",
        "wide = Cast<to = 1>(w) t = Transpose(wide) p = MatMul(x, t) y = Relu(p)",
        24,
    )
    rng = np.random.default_rng(0)
    w = rng.standard_normal((96, 256)).astype(onnx.helper.tensor_dtype_to_np_dtype(dtype))
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    x = rng.standard_normal((rows, 256), np.float32)
    with Session(save(model, tmp_path)) as session:
        assert_close(session.run({"x": x}), [np.maximum(x @ w.astype(np.float32).T, 0)])
        assert session.stats().constant_bytes == w.nbytes


def test_inputs_constants_and_repeats_can_be_outputs(kernels):
    signature = "(float[N] x) => (float[N] a, float[8] b, float[N] c, float[N] d, int64[1] s)"
    body = "a = Identity(x) b = Identity(w) c = Neg(x) d = Neg(x) s = Shape(x)"
    assert kernels(signature, body, w=(8,)) == "copy copy expr copy expr"


def filters(outputs, inputs):
    return np.random.default_rng(1).standard_normal((outputs, inputs, 3, 3)) / inputs


@pytest.mark.parametrize(
    ("image", "outputs", "attributes", "kernel"),
    [
        ("2,40,19,22", 44, "pads = [1, 1, 1, 1]", "winograd"),
        ("N,64,H,W", 64, "pads = [0, 2, 1, 0]", "winograd"),
        ("1,256,7,7", 256, "pads = [1, 1, 1, 1]", "winograd"),
        ("1,64,31,17", 72, "pads = [4, 2, 4, 2], dilations = [4, 2]", "winograd"),
        ("1,64,19,22", 64, "strides = [2, 1]", "conv"),
        ("1,3,19,22", 64, "strides = [1, 1]", "conv"),
        ("1,256,3,3", 256, "strides = [1, 1]", "conv"),
    ],
)
def test_winograd_is_chosen_where_it_pays(kernels, image, outputs, attributes, kernel):
    listed = kernels(
        f"(float[{image}] x) => (float[A,B,C,D] y)",
        f"c = Conv<{attributes}>(x, w, b) y = Relu(c)",
        tolerance=1e-5,
        w=filters(outputs, int(image.split(",")[1])),
        b=(outputs,),
    )
    assert [name for name in listed.split() if name != "copy"] == [kernel]


def test_without_winograd_an_infinity_spoils_only_its_own_windows(tmp_path):
    model = parse("(float[1,64,18,18] x) => (float[1,64,16,16] y)", "y = Conv(x, w)")
    model.graph.initializer.append(numpy_helper.from_array(filters(64, 64).astype("f"), "w"))
    x = np.ones((1, 64, 18, 18), np.float32)
    x[0, 0, 8, 8] = np.inf
    with Session(save(model, tmp_path), winograd=False) as session:
        (y,) = session.run({"x": x})
    assert np.isinf(y[0, :, 6:9, 6:9]).all()
    assert np.isfinite(y).sum() == 64 * (16 * 16 - 9)


CURVES = {"zero": 0.0, "one": 1.0, "half": 0.5, "three": 3.0, "six": 6.0, "quick": 1.702}
CURVES |= {"cube": 0.044715, "slope": (2 / np.pi) ** 0.5, "w": np.eye(8) * 4, "b": (8,)}
TANH_GELU = """c = Pow(h, three) d = Mul(c, cube) s = Add(h, d) u = Mul(s, slope) t = Tanh(u)
    g = Add(t, one) p = Mul(h, half) y = Mul(p, g)"""
GATED = [
    "s = Sigmoid(h) y = Mul(h, s)",
    "q = Mul(quick, h) s = Sigmoid(q) y = Mul(s, h)",
    "y = HardSwish(h)",
    "s = HardSigmoid(h) y = Mul(h, s)",
    "a = Add(h, three) c = Clip(a, zero, six) p = Mul(h, c) y = Div(p, six)",
    "y = LeakyRelu<alpha = 0.1>(h)",
    'y = Gelu<approximate = "tanh">(h)',
    TANH_GELU,
]


@pytest.mark.parametrize("body", GATED)
def test_gated_activations_join_the_matmul(kernels, body):
    assert kernels(ROWS, f"m = MatMul(x, w) h = Add(b, m) {body}", **CURVES) == "matmul"


@pytest.mark.parametrize(
    "body",
    [
        "s = Sigmoid(x) y = Mul(h, s)",
        "a = Add(h, one) s = Sigmoid(a) y = Mul(h, s)",
        "s = Sigmoid(h) p = Mul(h, s) y = Add(p, h)",
        "a = Add(h, three) c = Clip(a, one, six) p = Mul(h, c) y = Div(p, six)",
        "a = Add(h, three) c = Clip(a, zero, six) p = Mul(h, c) y = Mul(p, h)",
        TANH_GELU.replace("cube", "half"),
    ],
)
def test_what_only_resembles_a_gated_activation_is_kept(kernels, body):
    assert kernels(ROWS, f"h = MatMul(x, w) {body}", **CURVES) == "matmul expr"


@pytest.mark.parametrize("body", GATED)
def test_gates_keep_infinities_and_nan(kernels, body):
    x = np.float32([[np.inf], [-np.inf], [np.nan], [-1e30], [-100], [0], [100]])
    signature = "(float[7,1] x) => (float[7,8] y)"
    kernels(signature, f"h = MatMul(x, row) {body}", feed={"x": x}, row=(1, 8), **CURVES)


@pytest.mark.parametrize("gate", ["Sigmoid(c)", "HardSigmoid(c)", "Clip(c, zero, one)"])
def test_a_constant_gate_keeps_an_infinity(kernels, gate):
    kernels(
        "(float[1,1] x) => (float[1,1] y)",
        f"h = MatMul(x, w) g = {gate} y = Mul(h, g)",
        feed={"x": np.float32([[np.inf]])},
        **CURVES | {"w": (1, 1), "c": [[0.0 if gate.startswith("Sigmoid") else 0.5]]},
    )


@pytest.mark.parametrize("wanted", ["h", "q", "s"])
def test_a_gate_s_steps_can_be_outputs(kernels, wanted):
    signature = f"(float[N,8] x) => (float[N,8] y, float[N,8] {wanted})"
    body = "h = MatMul(x, w) q = Mul(quick, h) s = Sigmoid(q) y = Mul(s, h)"
    assert kernels(signature, body, **CURVES).split().count("matmul") == 1


def test_a_gate_s_constant_may_broadcast_the_product(kernels):
    body = "h = MatMul(x, w) q = Mul(h, twos) s = Sigmoid(q) y = Mul(h, s)"
    kernels("(float[N,8] x) => (float[3,N,8] y)", body, w=(8, 8), twos=np.full((3, 1, 1), 2.0))
