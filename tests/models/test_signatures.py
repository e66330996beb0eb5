# SPDX-License-Identifier: MIT
"""The operators' tables: they cover ONNX's, every type in them works, and nothing else passes."""

import functools
import os
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, defs, helper, numpy_helper

from binding import Session
from harness import assert_close
from node_cases import SUITES
from signatures import MANUAL, OPTIONAL, SETS, VARIADIC, operators, updated_manual
from tiny import save

OPERATORS = {name: op for name, op in operators().items() if defs.has(name)}
LEFT_OUT = (
    "Constant|Optional|ImageDecoder|TfIdfVectorizer|Bernoulli|Multinomial|RegexFullMatch"
    "|.*(Random|String).*|Sequence.*|.*(From|To)Sequence"
)
TYPES = {f"tensor({TensorProto.DataType.Name(dtype).lower()})": dtype for dtype in SETS["any"]}


def one_node(op, inputs, nr_outputs=1, opset=27, **attributes):
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    feed = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    outputs = [f"y{i}" for i in range(nr_outputs)]
    return with_feed([helper.make_node(op, names, outputs, **attributes)], feed, opset), feed


def with_feed(nodes, feed, opset):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output if name]
    graph = helper.make_graph(nodes, "g", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


@pytest.fixture
def run(tmp_path):
    def call(*args, **options):
        model, feed = one_node(*args, **options)
        with Session(save(model, tmp_path), 1) as session:
            return session.run(feed)[0]

    return call


def test_the_manual_has_the_tables():
    assert MANUAL.read_text() == updated_manual(), "run tests/models/signatures.py"


def test_every_operator_of_onnx_is_there_or_left_out_by_design():
    names = {schema.name for schema in defs.get_all_schemas() if not schema.domain}
    assert set(OPERATORS) == {name for name in names if not re.fullmatch(LEFT_OUT, name)}


@pytest.mark.parametrize("name", OPERATORS)
def test_a_table_covers_its_schema(name):
    op = OPERATORS[name]
    # ONNX Runtime has a LayerNormalization from before ONNX's.
    for opset in op.opsets[16:] if name == "LayerNormalization" else op.opsets:
        schema = defs.get_schema(name, opset)
        allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
        columns = list(zip(*op.rows, strict=True))
        for ports, ours in (
            (schema.inputs, columns[: op.nr_inputs]),
            (schema.outputs, columns[op.nr_inputs :]),
        ):
            # Its further outputs are for training.
            assert len(ports) <= len(ours) or name == "BatchNormalization"
            for port, column in zip(ports, ours, strict=False):
                wanted = {TYPES.get(each) for each in allowed.get(port.type_str, [port.type_str])}
                assert wanted - {None} <= set().union(*(cell.dtypes() for cell in column)), (
                    port.name
                )
                variadic = port.option == defs.OpSchema.FormalParameterOption.Variadic
                assert variadic == bool(column[0].flags & VARIADIC)
                if port.option == defs.OpSchema.FormalParameterOption.Optional:
                    assert column[0].flags & OPTIONAL or column is columns[op.nr_inputs], port.name


@functools.cache
def single_nodes():
    """ONNX's cases that are just one node, by operator, as (node, opset, feed)."""
    found = {}
    for folder in sorted(SUITES["onnx"].iterdir()):
        if "expanded" in folder.name or "training" in folder.name:
            continue
        model = onnx.load(folder / "model.onnx")
        node, *others = model.graph.node
        types = {port.type.tensor_type.elem_type for port in model.graph.input}
        nested = any(attribute.g.node for attribute in node.attribute)
        if (
            node.op_type in OPERATORS
            and types
            and types <= SETS["any"]
            and not others
            and not nested
        ):
            paths = sorted(folder.glob("test_data_set_0/input_*.pb"))
            feed = {t.name: numpy_helper.to_array(t) for t in map(onnx.load_tensor, paths)}
            found.setdefault(node.op_type, []).append((node, model.opset_import[0].version, feed))
    return found


def fullest_cases():
    """For each operator that has several outputs, the case with the most."""
    found = {
        name: max(cases, key=lambda case: len(case[0].output))
        for name, cases in single_nodes().items()
    }
    return {name: case for name, case in found.items() if case[0].output[1:] and name != "Split"}


@pytest.mark.parametrize("name", fullest_cases())
def test_any_last_outputs_may_be_left_out(name, tmp_path):
    node, opset, feed = fullest_cases()[name]
    model, results = with_feed([node], feed, opset), []
    for count in range(len(node.output), 0, -1):
        del model.graph.node[0].output[count:]
        del model.graph.output[len(list(filter(None, node.output[:count]))) :]
        if model.graph.output:
            with Session(save(model, tmp_path), 1) as session:
                results.append(session.run(feed))
            assert_close(results[-1], results[0][: len(results[-1])], 1e-6)


def float_cases():
    conversions = {"BitCast", "Cast", "CastLike", "QuantizeLinear", "DynamicQuantizeLinear"}
    found = {
        name: [case for case in cases if case[2][case[0].input[0]].dtype == "f4"][-2:]
        for name, cases in single_nodes().items()
    }
    return {name: cases for name, cases in found.items() if cases and name not in conversions}


@pytest.mark.parametrize("name", float_cases())
def test_every_float_type_agrees_with_float32(name, tmp_path):
    """Inputs are rounded to the type first, so only the rounding of results may differ."""
    op = OPERATORS[name]
    row = op.rows[0]
    for node, opset, feed in float_cases()[name]:
        cells = {port: row[min(i, op.nr_inputs - 1)] for i, port in enumerate(node.input)}
        for dtype, tolerance in (10, 2**-9), (16, 2**-6), (11, 1e-5):
            kind = helper.tensor_dtype_to_np_dtype(dtype)
            changed = [k for k, x in feed.items() if x.dtype == "f4" and dtype in cells[k].dtypes()]
            typed = feed | {k: feed[k].astype(kind) for k in changed}
            results = []
            for each in typed, feed | {k: typed[k].astype("f4") for k in changed}:
                with Session(save(with_feed([node], each, opset), tmp_path), 1) as session:
                    results.append(session.run(each))
            for actual, expected in zip(*results, strict=True):
                wanted = expected.astype(actual.dtype).astype("f8")
                scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                np.testing.assert_allclose(actual.astype("f8"), wanted, 0, tolerance * scale)


def spoil(rng, node, opset, feed):
    """Changes one thing: an input's shape or values, an attribute, or the number of ports."""
    numbers = [-(2**63), -9, -1, 0, 0, 1, 2, 3, 9, 2**62, 2**63 - 1]
    name, way = rng.choice(list(feed)), rng.integers(6)
    x = feed[name]
    if way == 0:
        feed[name] = np.resize(x, rng.integers(0, 4, rng.integers(7)))
    elif way == 1 and x.ndim:
        shape = list(x.shape)
        shape[rng.integers(x.ndim)] = rng.integers(4)
        feed[name] = np.resize(x, shape)
    elif way == 2 and x.size:
        feed[name] = x.copy()
        feed[name].flat[rng.integers(x.size)] = np.array(rng.choice(numbers)).astype(x.dtype)
    elif way == 3:
        node.input[rng.integers(len(node.input))] = ""
    elif attributes := sorted(defs.get_schema(node.op_type, opset).attributes):
        key = rng.choice(attributes)
        kept = [attribute for attribute in node.attribute if attribute.name != key]
        del node.attribute[:]
        node.attribute.extend(kept)
        if count := rng.choice([0, 1, 1, 1, 2, 2, 4]):
            node.attribute.append(helper.make_attribute(key, rng.choice(numbers, count).tolist()))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", sorted(single_nodes()))
def test_a_spoilt_node_runs_or_is_refused_with_a_message(name, tmp_path):
    rng, cases = np.random.default_rng(list(name.encode())), single_nodes()[name]
    for _ in range(int(os.environ.get("WEFT_SPOILT_NODES", "8"))):
        original, opset, given = cases[rng.integers(len(cases))]
        node, feed = onnx.NodeProto.FromString(original.SerializeToString()), dict(given)
        for _ in range(rng.integers(1, 3)):
            spoil(rng, node, opset, feed)
        try:
            with Session(save(with_feed([node], feed, opset), tmp_path), 1) as session:
                assert len(session.run(feed)) == len(list(filter(None, node.output)))
        except OSError as error:
            assert re.search(rf"{name}|input \"", str(error))


FLOATS, INTS = np.ones((2, 2), "f4"), np.ones((2, 2), "i4")


@pytest.mark.parametrize(
    ("op", "inputs", "words"),
    [
        ("Sqrt", [INTS], r"input 0 is int32\[2,2\], but should be float32, float16, float64 or bf"),
        ("Gather", [FLOATS, FLOATS], r"input 1 is float32\[2,2\], but should be int32 or int64"),
        (
            "Add",
            [FLOATS, INTS],
            r"input 1: float32\[2,2\] and int32\[2,2\] should have one element type",
        ),
        ("Where", [FLOATS > 0, FLOATS, INTS], "input 2: .* should have one element type"),
        ("Max", [FLOATS, FLOATS, FLOATS, INTS], "input 3: .* should have one element type"),
        ("Clip", [FLOATS, None, np.int32(1)], "input 2: .* should have one element type"),
    ],
)
def test_tensors_must_match_a_row(run, op, inputs, words):
    with pytest.raises(OSError, match=rf"\({op}\): {words}"):
        run(op, inputs)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "words"),
    [
        ("Gelu", [FLOATS], {"opset": 19}, "opset 19 is not supported, only 20 to 27"),
        ("Upsample", [FLOATS], {"opset": 10}, "only 7 to 9"),
        ("Add", [FLOATS, FLOATS], {"axis": 0}, 'no longer has attribute "axis"'),
        ("Cast", [FLOATS], {"to": TensorProto.STRING}, "not supported"),
        ("BatchNormalization", [FLOATS] * 5, {"training_mode": 1}, "training_mode = 1"),
        ("RandomUniformLike", [FLOATS], {}, "random numbers"),
        ("Add", [FLOATS], {}, "takes at least 2"),
        ("Relu", [FLOATS, FLOATS], {}, "takes at most 1"),
        ("Gemm", [FLOATS, None, FLOATS], {}, "input 1 is missing"),
    ],
)
def test_what_no_tensor_could_mend_is_refused_at_once(tmp_path, op, inputs, options, words):
    with pytest.raises(OSError, match=words):
        Session(save(one_node(op, inputs, **options)[0], tmp_path))


def test_absent_scalar_and_empty_tensors_differ(run):
    x, none = np.arange(6, dtype="f4").reshape(1, 2, 3), np.zeros(0, "i8")
    assert run("Clip", [x, None, np.float32(3)]).max() == 3
    assert run("Clip", [x, np.float32(1), None]).max() == 5
    with pytest.raises(OSError, match=r"float32\[0\], but should be one value"):
        run("Clip", [x, None, np.zeros(0, "f4")])

    assert [run("Gather", [x, i], axis=2).shape for i in (0, [0], none)] == [
        (1, 2),
        (1, 2, 1),
        (1, 2, 0),
    ]
    assert [run("Squeeze", [x, axes]).shape for axes in (None, none)] == [(2, 3), (1, 2, 3)]
    assert run("Reshape", [x[:, :1, :1], none]).shape == ()
    assert run("ConstantOfShape", [none]).shape == ()
    assert run("ConstantOfShape", [[0]]).shape == (0,)
    assert [run("OptionalHasElement", [y]) for y in (np.float32(0), none)] == [True, True]
    assert [run("Size", [y]) for y in (np.float32(0), none)] == [1, 0]

    weights = np.ones((1, 2, 1), "f4")
    np.testing.assert_array_equal(run("Conv", [x, weights, None]), x.sum(1, keepdims=True))
    for bias in np.float32(0), np.zeros(0, "f4"):
        with pytest.raises(OSError, match="does not fit"):
            run("Conv", [x, weights, bias])
