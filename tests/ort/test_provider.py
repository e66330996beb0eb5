# SPDX-License-Identifier: MIT
"""ONNX Runtime with Weft as its provider: the results, and which of the two ran each node."""

import importlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import node_cases
import zoo
from binding import weft
from harness import BUILD, assert_close, run_ort
from resnet import resnet50
from tiny import parse

provider = importlib.import_module("weft.ort")
# Asking the package instead would skip these tests if it could not find a provider that is there.
pytestmark = pytest.mark.skipif(
    not (BUILD / "libweft-ort.so").exists(), reason="the provider is not built: run `make ort`"
)
WEFT, CPU = provider.PROVIDER, "CPUExecutionProvider"
NEWEST_OPSET = 26  # that ONNX Runtime 1.26 loads
RNG = np.random.default_rng(0)


def session_of(model, options=None, **settings):
    source = model if isinstance(model, Path) else model.SerializeToString()
    return ort.InferenceSession(
        source, provider.select(options, **{"device": "embedded"} | settings)
    )


@pytest.fixture
def check(tmp_path):
    """Compares each feed's results. Returns each provider's operators, and who ran each kernel."""

    def run(model, *feeds):
        options = ort.SessionOptions()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        options.enable_profiling = True
        options.profile_file_prefix = str(tmp_path / "profile")
        session = session_of(model, options)
        for feed in feeds:
            assert_close(session.run(None, feed), run_ort(model, feed))
        assigned = {WEFT: [], CPU: []}
        for part in session.get_provider_graph_assignment_info():
            assigned[part.ep_name] += [node.op_type for node in part.get_nodes()]
        events = json.loads(Path(session.end_profiling()).read_text())
        ran = [e["args"]["provider"] for e in events if e["name"].endswith("_kernel_time")]
        return {name: sorted(ops) for name, ops in assigned.items()}, ran

    return run


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


def test_minilm_is_one_partition_at_any_length(check):
    assigned, ran = check(zoo.minilm(), zoo.typed_tokens(1, 16), zoo.typed_tokens(3, 37))
    assert assigned[WEFT].count("Softmax") == 6
    assert not assigned[CPU]
    assert ran == [WEFT, WEFT]


def test_resnet50_is_one_partition(check):
    model = resnet50()
    assigned, ran = check(model, {model.graph.input[0].name: floats(1, 3, 224, 224)})
    assert assigned[WEFT].count("Conv") == 53
    assert not assigned[CPU]
    assert ran == [WEFT]


def suits_onnx_runtime(case):
    """It loads no opset that is newer than itself, and its binding has no arrays of bfloat16."""
    types = {port.type.tensor_type.elem_type for port in [*case.graph.input, *case.graph.output]}
    return case.opset <= NEWEST_OPSET and onnx.TensorProto.BFLOAT16 not in types


def test_onnx_s_cases_give_their_own_expected_outputs():
    """Those are the judge, since ONNX Runtime's CPU provider misses about twenty of them."""
    cases = map(node_cases.Case, node_cases.names("onnx"))
    cases = [case for case in cases if not case.refusal() and suits_onnx_runtime(case)]
    assert len(cases) > 1400
    for case in cases:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            session = session_of(case.model, options)
            session.disable_fallback()
            case.check(session.run(None, case.feed()))
        except Exception as error:
            error.add_note(case.name)
            raise


def test_an_unsupported_node_stays_with_onnx_runtime(check):
    model = parse(
        "(float[N,8] x) => (float[N,8] y)",
        """a = Tanh(x) n = ai.onnx.ml.Normalizer<norm = "L1">(a) b = Exp(a) y = Add(n, b)""",
    )
    assigned, ran = check(model, {"x": floats(3, 8)})
    assert assigned == {WEFT: ["Add", "Exp", "Tanh"], CPU: ["Normalizer"]}
    assert ran == [WEFT, CPU, WEFT]


def test_strings_and_sequences_stay_with_onnx_runtime(check):
    model = parse(
        "(float[4] x, string[4] s) => (float[8] y)",
        """f = Cast<to = 1>(s) a = Add(x, f) q = SequenceConstruct(a, x)
        c = ConcatFromSequence<axis = 0>(q) y = Neg(c)""",
    )
    assigned, _ = check(model, {"x": floats(4), "s": np.array(["1", "2.5", "-3", "0"], object)})
    assert assigned == {
        WEFT: ["Add", "Neg"],
        CPU: ["Cast", "ConcatFromSequence", "SequenceConstruct"],
    }


def test_branches_run_on_weft_and_read_what_it_made_before(check):
    model = parse(
        "(float[4] x, bool c) => (float[4] y)",
        """k = Constant<value = float[4] {1, 2, 3, 4}>() a = Exp(x)
        r = If(c) <then_branch = t () => (float[4] p) { p = Mul(a, k) },
                   else_branch = e () => (float[4] m) { m = Sub(k, a) }>
        y = Add(r, a)""",
    )
    assigned, ran = check(model, *({"x": floats(4), "c": np.array(c)} for c in (True, False)))
    assert assigned == {WEFT: ["Add", "Exp", "Mul", "Sub"], CPU: ["If"]}
    assert ran.count(WEFT) == 6


def test_values_and_data_may_decide_shapes(check):
    model = parse(
        "(float[N] x, int64[2] s) => (float[A,B] y, int64[1,M] z)",
        "y = Reshape(x, s) r = Relu(x) z = NonZero(r)",
    )
    feeds = [{"x": floats(a * b), "s": np.array([a, b])} for a, b in ((2, 6), (4, 3))]
    assigned, _ = check(model, *feeds, {"x": -np.ones(4, "f"), "s": np.array([2, 2])})
    assert not assigned[CPU]


def test_every_kind_of_attribute_arrives(check):
    model = parse(
        "(float[3,1,2] x, float[1,4,2] w, float[1,4,4] r) => (float[3,1,1,4] y, float[1,1,4] z)",
        """y, h = RNN<hidden_size = 4, activations = ["LeakyRelu"], activation_alpha = [0.3],
                      direction = "reverse", clip = 2.0>(x, w, r)
        t = Transpose<perm = [1, 0, 2]>(h) z = Tanh(t)""",
    )
    fill = parse("(int64[1] s) => (float[N] y)", "y = ConstantOfShape<value = float[1] {2.5}>(s)")
    feed = {"x": floats(3, 1, 2), "w": floats(1, 4, 2), "r": floats(1, 4, 4)}
    assert not check(model, feed)[0][CPU]
    assert not check(fill, {"s": np.array([3])}, {"s": np.array([0])})[0][CPU]


def test_an_initialiser_that_is_an_input_can_be_overridden(check):
    model = parse("(float[2] x, float[2] w) => (float[2] y) <float[2] w = {3, 4}>", "y = Mul(x, w)")
    assert not check(model, {"x": floats(2)}, {"x": floats(2), "w": floats(2)})[0][CPU]


def test_a_node_that_nothing_reads_does_no_harm(check):
    model = parse(
        "(float[1,8] x) => (float[1,8] y)",
        "y = ai.onnx.ml.Normalizer(x) unused = Exp(y)",
    )
    assert WEFT not in check(model, {"x": floats(1, 8)})[1]


def test_threads_share_a_session_and_arrays_need_no_alignment():
    session = session_of(parse("(float[N] x) => (float[N] y)", "y = Neg(x)"))
    arrays = [floats(1000 + i)[i % 4 :] for i in range(64)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: session.run(None, {"x": x})[0], arrays)
    assert all(np.array_equal(y, -x) for x, y in zip(arrays, results, strict=True))


def test_a_failure_names_its_node_and_the_session_goes_on():
    session = session_of(
        parse("(float[3] x, int64[1] i) => (float[1] y)", "[pick] y = Gather(x, i)")
    )
    session.disable_fallback()
    x = floats(3)
    with pytest.raises(Exception, match=r"Weft: .*pick"):
        session.run(None, {"x": x, "i": np.array([3])})
    assert session.run(None, {"x": x, "i": np.array([2])})[0] == x[2]


def test_a_device_that_is_named_never_falls_back():
    with pytest.raises(weft.NoSuchFile, match="accel999"):
        provider.select(device="accel999")


@pytest.mark.parametrize("settings", [{"priority": "urgent"}, {"max_setups": -1}])
def test_select_refuses_what_would_make_a_session_go_on_without_weft(settings):
    with pytest.raises(weft.InvalidArgument, match=next(iter(settings))):
        provider.select(**settings)


def test_float64_is_narrowed_only_if_that_is_allowed():
    model = parse("(double[1,2,5,8] x) => (double[1,2,5,8] y)", "y = Attention(x, x, x)", 23)
    feed = {"x": RNG.standard_normal((1, 2, 5, 8))}
    [wide], [narrow] = (session_of(model, allow_narrowing=a).run(None, feed) for a in (False, True))
    assert not np.array_equal(wide, wide.astype("f4"))
    assert np.array_equal(narrow, narrow.astype("f4"))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"threads": "-1"}, 'option "threads" is "-1"'),
        ({"priority": "urgent"}, "low, normal or high"),
        ({"winograd": "yes"}, "0 or 1"),
        ({"thread": "1"}, 'no option "thread"'),
    ],
)
def test_a_wrong_option_is_refused_by_name(settings, reason):
    provider.select(device="embedded")
    options = ort.SessionOptions()
    options.add_provider_for_devices(
        [d for d in ort.get_ep_devices() if d.ep_name == WEFT], settings
    )
    model = parse("(float[1] x) => (float[1] y)", "y = Neg(x)").SerializeToString()
    with pytest.raises(Exception, match=reason):
        ort.InferenceSession(model, options, enable_fallback=0)
