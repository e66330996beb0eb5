# SPDX-License-Identifier: MIT
"""The ONNX importer: the forms that files take, and one clear message for each that is wrong."""

import json
import os
import random
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from binding import Session
from harness import ROOT, assert_refused, run_weft, weft
from tiny import make_model, save, value

X = np.array([[1, -2, 3], [-4, 5, -6]], "f4")
W = np.array([10, 20, 30], "f4")
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


def add_model(weight=None, **fields):
    weight = weight or numpy_helper.from_array(W, "w")
    nodes = [make_node("Add", ["x", "w"], ["y"], "add")]
    return make_model(nodes, [value("x")], initializers=[weight], **fields)


def assert_gives(model, expected):
    np.testing.assert_array_equal(run_weft(model, {"x": X})[0], expected, strict=True)


@pytest.fixture
def refuses(tmp_path):
    def check(model, *words):
        path = save(model, tmp_path) if isinstance(model, onnx.ModelProto) else model
        result = weft("run", path, "--random")
        assert_refused(result, path, *words)
        return result.stderr

    return check


@pytest.mark.parametrize("dtype", [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16])
@pytest.mark.parametrize("raw", [False, True])
def test_initializers_of_every_type(dtype, raw):
    kind = helper.tensor_dtype_to_np_dtype(dtype)
    values = [np.iinfo(kind).min, np.iinfo(kind).max, 1] if kind.kind in "iu" else [-1.5, 0, 256]
    array = np.array(values, kind)
    tensor = helper.make_tensor("w", dtype, [3], array.tobytes() if raw else array, raw)
    model = make_model([make_node("Identity", ["w"], ["y"])], initializers=[tensor])
    expected = array.astype("f4") if dtype == TensorProto.BFLOAT16 else array
    np.testing.assert_array_equal(run_weft(model, {})[0], expected, strict=True)


@pytest.mark.parametrize(
    ("form", "given", "expected"),
    [
        ("value", numpy_helper.from_array(X), X),
        ("value", numpy_helper.from_array(X[:0]), X[:0]),
        ("value_int", -(1 << 40), np.int64(-(1 << 40))),
        ("value_ints", [3], np.array([3], "i8")),
        ("value_float", 0.5, np.float32(0.5)),
        ("value_floats", [1.5, 2.5], np.array([1.5, 2.5], "f4")),
    ],
)
def test_constant_nodes(form, given, expected):
    model = make_model([make_node("Constant", [], ["y"], **{form: given})])
    np.testing.assert_array_equal(run_weft(model, {})[0], expected, strict=True)


def test_initializer_listed_as_input_is_a_constant():
    model = add_model(ir_version=3)
    model.graph.input.insert(0, value("w", [3]))
    assert_gives(model, X + W)


def test_initializer_listed_as_input_can_be_given(tmp_path):
    model = add_model()
    assert_refused(weft("run", save(model, tmp_path), "-i", "w=w.npy"), 'no input "w"')
    model.graph.input.insert(0, value("w", ["n"]))
    np.testing.assert_array_equal(run_weft(model, {"x": X, "w": -W[:1]})[0], X - W[0])
    output = weft("run", save(model, tmp_path), "--random", "--json").stdout
    assert json.loads(output)["outputs"][0]["min"] > W.min()


def test_any_byte_but_zero_is_true():
    tensor = TensorProto(
        name="w", data_type=TensorProto.BOOL, dims=[999], raw_data=b"\0\2\xff" * 333
    )
    model = make_model([make_node("Identity", ["w"], ["y"])], initializers=[tensor])
    assert run_weft(model, {})[0].tobytes() == b"\0\1\1" * 333


def test_inputs_and_initializers_as_outputs():
    model = add_model()
    model.graph.output.extend([value("x"), value("w", [3]), value("y")])
    for got, want in zip(run_weft(model, {"x": X}), [X + W, X, W, X + W], strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("shape", [None, ["n", "n"], [None, 3], [-1, 3]])
def test_open_shapes(shape):
    model = make_model([make_node("Relu", ["x"], ["y"])], [value("x", shape)])
    assert_gives(model, np.maximum(X, 0))


@pytest.mark.parametrize(("imported", "used"), [("ai.onnx", ""), ("", "ai.onnx")])
def test_default_domain_has_two_names(imported, used):
    model = add_model(opsets=[("ai.onnx.ml", 3), (imported, 13), ("com.microsoft", 1)])
    model.graph.node[0].domain = used
    assert_gives(model, X + W)


@pytest.mark.parametrize(("opset", "axes"), [(11, (1, 2)), (13, (2,))])
def test_opset_decides_the_meaning(opset, axes):
    x = np.arange(24, dtype="f4").reshape(2, 3, 4) / 8
    nodes = [make_node("Softmax", ["x"], ["y"])]
    model = make_model(nodes, [value("x", x.shape)], opsets=[("", 7), ("", opset)])
    expected = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
    np.testing.assert_allclose(run_weft(model, {"x": x})[0], expected, rtol=1e-5)


def test_optional_inputs_left_out():
    nodes = [make_node("Clip", ["x", "", "top"], ["a"]), make_node("Clip", ["a", "", ""], ["y"])]
    top = numpy_helper.from_array(np.float32(2), "top")
    assert_gives(make_model(nodes, [value("x")], initializers=[top]), np.minimum(X, 2))


@pytest.mark.parametrize("spare", ["", "unread"])
@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Dropout", ["x"], {}),
        ("MaxPool", ["x"], {"kernel_shape": [2]}),
        ("LayerNormalization", ["x", "w"], {}),
    ],
)
def test_spare_outputs_are_dropped(op, inputs, attributes, spare):
    def run(outputs):
        nodes = [make_node(op, inputs, outputs, **attributes)]
        weights = [numpy_helper.from_array(W, "w")]
        model = make_model(nodes, [value("x", [1, 2, 3])], initializers=weights)
        return run_weft(model, {"x": X[None]})[0]

    np.testing.assert_array_equal(run(["y", spare]), run(["y"]))


@pytest.mark.parametrize("spare", ["", "unread"])
def test_unread_outputs_of_split_still_count(spare):
    nodes = [make_node("Split", ["x"], ["y", spare])]
    assert_gives(make_model(nodes, [value("x")], opsets=[("", 13)]), X[:1])


def test_nodes_in_any_order():
    nodes = [make_node("Add", [f"t{i}", f"t{i // 2}"], [f"t{i + 1}"]) for i in range(12)]
    nodes.append(make_node("Identity", ["x"], ["t0"]))
    random.Random(1).shuffle(nodes)
    values = [X]
    for i in range(12):
        values.append(values[i] + values[i // 2])
    assert_gives(make_model(nodes, [value("x")], ["t12"]), values[12])


def test_long_chain_backwards(refuses):
    count = 100_000
    nodes = [make_node("Relu", [f"t{i}"], [f"t{i + 1}"]) for i in reversed(range(count))]
    nodes.append(make_node("Unheard", ["x"], ["t0"]))
    refuses(make_model(nodes, [value("x")], [f"t{count}"]), f"Unheard#{count}")


def test_model_from_a_pipe(tmp_path):
    weight = numpy_helper.from_array(np.ones((9999, 1, 3), "f4"), "w")
    path = save(add_model(weight), tmp_path)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert "float32[9999,2,3]" in weft("run", "/dev/stdin", "--random", stdin=cat.stdout).stdout


def relu(source, target, name=""):
    return make_node("Relu", [source], [target], name)


MALFORMED = {
    "cycle": ([relu("b", "y"), relu("a", "b", "one"), relu("b", "a", "two")], '"two"', "cycle"),
    "self loop": ([relu("y", "y")], "Relu#0", "cycle"),
    "undefined input": ([relu("ghost", "y", "n")], 'node "n"', '"ghost"'),
    "undefined output": ([relu("x", "z")], 'output "y"'),
    "written twice": ([relu("x", "y"), relu("x", "y")], '"y"', "twice"),
    "input overwritten": ([relu("x", "y"), relu("y", "x", "n")], 'node "n"', '"x"', "twice"),
    "no operator": ([make_node("", ["x"], ["y"], "n")], 'node "n"', "no operator"),
    "no output": ([relu("x", "y"), make_node("Relu", ["x"], [], "n")], 'node "n"', "no output"),
    "too few inputs": ([make_node("Add", ["x"], ["y"], "n")], '"n"', "input"),
    "bare constant": ([make_node("Constant", [], ["y"], "n")], 'node "n"', "one attribute"),
    "odd constant": ([make_node("Constant", [], ["y"], "n", value=1)], 'node "n"', '"value"'),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_graphs(refuses, case):
    nodes, *words = MALFORMED[case]
    refuses(make_model(nodes, [value("x")]), *words)


@pytest.mark.parametrize("field", ["input", "initializer"])
def test_names_defined_twice(refuses, field):
    model = add_model()
    entries = getattr(model.graph, field)
    entries.append(entries[0])
    refuses(model, f'"{entries[0].name}" is defined twice')


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [3], "raw_data": bytes(11)}, "11 bytes, but float32[3] needs 12"),
        ({"dims": [3], "raw_data": bytes(16)}, "16 bytes, but float32[3] needs 12"),
        ({"dims": [3], "float_data": [1, 2]}, "2 elements, but float32[3] needs 3"),
        ({"dims": [3], "int64_data": [1, 2, 3]}, "0 elements"),
        ({"dims": [-3]}, "length -3"),
        ({"dims": [1 << 30] * 4}, "past the limit"),
        ({"dims": [1] * 9, "float_data": [1]}, "rank 9"),
    ],
)
def test_malformed_initializers(refuses, fields, cause):
    refuses(add_model(TensorProto(name="w", data_type=1, **fields)), 'initialiser "w"', cause)


def test_missing_model(refuses, tmp_path):
    refuses(tmp_path / "absent.onnx", "No such file")
    refuses(tmp_path, "is a directory")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (struct.pack("<Q", 8) + b'{"w":{}}', "safetensors"),
        (b"PK\3\4" + bytes(30), "PyTorch checkpoint"),
        (b"<!DOCTYPE html><html>Not Found</html>", "not an ONNX model"),
    ],
)
def test_other_kinds_of_file(refuses, tmp_path, contents, cause):
    (tmp_path / "model.onnx").write_bytes(contents)
    refuses(tmp_path / "model.onnx", cause)


def test_oversized_file(refuses, tmp_path):
    path = save(add_model(), tmp_path)
    os.truncate(path, 1 << 31)
    refuses(path, "2 GiB")
    path.unlink()


def test_truncated_at_every_offset(refuses, tmp_path):
    contents = add_model(opsets=[("other", 1), ("", 18)], producer_name="p").SerializeToString()
    for size in range(1, len(contents)):
        (tmp_path / "model.onnx").write_bytes(contents[:size])
        refuses(tmp_path / "model.onnx", "is truncated")


def test_damaged_files_never_crash(tmp_path):
    rng = random.Random(1)
    for _ in range(150):
        contents = bytearray(add_model().SerializeToString())
        contents[rng.randrange(len(contents))] = rng.choice([0, 1, 2, 8, 10, 18, 127, 255])
        (tmp_path / "model.onnx").write_bytes(contents)
        result = weft("inspect", tmp_path / "model.onnx", "--json")
        if result.returncode:
            assert_refused(result)


def test_deep_nesting_is_not_followed(refuses, tmp_path):
    def head(tag, size):
        return bytes([tag, *(size >> n & 127 | 128 for n in (0, 7, 14)), size >> 21])

    # Each level is a graph, its node, and the node's attribute. The next level ends it.
    graph = onnx.GraphProto(output=[onnx.ValueInfoProto(name="y")]).SerializeToString()
    node = make_node("If", [], ["y"]).SerializeToString()
    attribute = onnx.AttributeProto(name="g", type=onnx.AttributeProto.GRAPH).SerializeToString()
    parts, size = [], 0
    for _ in range(100_000):
        for fields, tag in (attribute, 0x32), (node, 0x2A), (graph, 0x0A):
            parts.append(fields + head(tag, size))
            size += len(parts[-1])
    model = make_model([])
    model.ClearField("graph")
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString() + head(0x3A, size) + b"".join(reversed(parts)))
    refuses(path, "nested past the limit")


def test_too_many_nodes(refuses, tmp_path):
    # Graphs that follow one another in a file are merged.
    more = onnx.GraphProto.FromString(b"\x0a\0" * 1_000_000)
    path = save(add_model(), tmp_path)
    path.write_bytes(path.read_bytes() + onnx.ModelProto(graph=more).SerializeToString())
    refuses(path, "number of nodes", "limit of 1000000")


def test_subgraphs_share_the_memory_for_parsing(refuses, tmp_path):
    def field(tag, body):
        return bytes([tag, *(len(body) >> n & 127 | 128 for n in (0, 7)), len(body) >> 14]) + body

    # A tensor that comes in parts is merged, and each part copies the axes so far: 0.6 GiB in all.
    costly = onnx.AttributeProto(name="value", type=onnx.AttributeProto.TENSOR).SerializeToString()
    costly += field(0x2A, TensorProto(dims=[1]).SerializeToString()) * 12_500
    constant = make_node("Constant", [], ["y"]).SerializeToString() + field(0x2A, costly)
    branch = onnx.GraphProto(output=[value("y")]).SerializeToString() + field(0x0A, constant)
    node = make_node("If", ["x"], ["z"]).SerializeToString()
    model = make_model([], [value("x", [], TensorProto.BOOL)], ["z"]).SerializeToString()
    for name, cause in ("then_branch", "no element type"), ("else_branch", "1 GiB of memory"):
        attribute = onnx.AttributeProto(name=name, type=onnx.AttributeProto.GRAPH)
        node += field(0x2A, attribute.SerializeToString() + field(0x32, branch))
        (tmp_path / "model.onnx").write_bytes(model + field(0x3A, field(0x0A, node)))
        refuses(tmp_path / "model.onnx", cause)


def test_the_schema_has_the_numbers_and_types_of_onnx(tmp_path):
    folder = ROOT / "libuser/onnx"
    subprocess.run(["protoc-c", "-I", folder, "-o", tmp_path / "set", "schema.proto"], check=True)
    (schema,) = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    pool = DescriptorPool()
    pool.Add(schema)

    def compare(ours, theirs):
        for field in ours.fields:
            other = theirs.fields_by_number[field.number]
            assert (field.name, field.is_repeated) == (other.name, other.is_repeated)
            # A message may be left as its bytes.
            assert field.type == other.type or (
                field.type == field.TYPE_BYTES and other.message_type
            )
            for item in field.enum_type.values if field.enum_type else ():
                assert other.enum_type.values_by_number[item.number].name.startswith(item.name)
            if field.message_type:
                compare(field.message_type, other.message_type)

    compare(pool.FindMessageTypeByName("onnx.Model"), onnx.ModelProto.DESCRIPTOR)


def test_a_constant_that_would_fold_to_a_terabyte(refuses):
    nodes = [make_node("Range", ["zero", "end", "one"], ["row"]), make_node("Sin", ["row"], ["a"])]
    nodes += [make_node("Expand", ["a", "shape"], ["b"]), make_node("Softmax", ["b"], ["c"])]
    nodes.append(make_node("MatMul", ["x", "c"], ["y"]))
    constants = {"zero": 0, "one": 1, "end": 1 << 19}
    weights = [numpy_helper.from_array(np.float32(n), name) for name, n in constants.items()]
    weights.append(numpy_helper.from_array(np.array([1 << 19, 1 << 19]), "shape"))
    refuses(make_model(nodes, [value("x", [1, 1 << 19])], initializers=weights), "limit")


def test_one_message_lists_all_that_is_unsupported(refuses, tmp_path):
    body = helper.make_graph([relu("x", "z")], "body", [], [value("z")])
    nodes = [
        make_node("Unheard", ["x"], ["a"], "first"),
        relu("a", "b"),
        make_node("Unheard", ["b"], ["c"], "second"),
        make_node("Relu", ["c"], ["d"], domain="com.example"),
        make_node("Cast", ["d"], ["e"], "cast", to=TensorProto.STRING),
        make_node("Branch", ["e"], ["f"], "fork", body=body),
        make_node("Constant", [], ["g"], "text", value_string="hello"),
        make_node("Add", ["f", "w"], ["y"], "add"),
    ]
    opsets = [("", 18), ("com.example", 1)]
    inputs = [value("x"), value("words", [1], TensorProto.STRING)]
    inputs.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    weights = [helper.make_tensor("w", TensorProto.INT2, [2], [1, 2])]
    model = make_model(nodes, inputs, ["y"], weights, opsets)
    message = refuses(
        model,
        'Unheard (2 nodes, first "first"',
        'com.example::Relu (1 node, "Relu#3"',
        'Cast (1 node, "cast"',
        'Branch (1 node, "fork"',
        'Constant (1 node, "text": element type string',
        'Add (1 node, "add": initialiser "w": element type int2',
        '1 input, "words": element type string',
        '1 input, "list": a sequence',
    )
    assert "Relu#1" not in message

    result = weft("inspect", tmp_path / "model.onnx", "--json")
    assert_refused(result, "unsupported")
    names = [item["name"] for item in json.loads(result.stdout)["unsupported"]]
    assert names == ["words", "list", "first", "second", "Relu#3", "cast", "fork", "text", "add"]
    text = weft("inspect", tmp_path / "model.onnx").stdout
    assert all(name in text for name in names)


@pytest.mark.parametrize(
    ("count", "last"), [(50, 'Op49 (1 node, "Op49#49")'), (99, "Op98 (1 node)"), (900, " more ")]
)
def test_many_unsupported_operators(refuses, count, last):
    nodes = [make_node(f"Op{i}", ["x"], [f"t{i}"]) for i in range(count)]
    refuses(make_model(nodes, [value("x")], ["t0"]), "Op0 (1 node", last)


def test_unsupported_opsets_and_types(refuses):
    assert "Add" not in refuses(add_model(opsets=[("", 99)]), "opset 99")
    refuses(add_model(opsets=[("", 0)]), "opset 0")
    sequence = helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, None)
    refuses(make_model([relu("x", "y")], [sequence]), 'input, "x"', "sequence")


def external_model(location, **entries):
    weight = TensorProto(name="w", data_type=1, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, text in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(text))
    return add_model(weight)


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_onnx_saves_it(tmp_path, one_file):
    model = add_model()
    model.graph.node[0].output[0] = "a"
    model.graph.node.append(make_node("Constant", [], ["c"], value=numpy_helper.from_array(X, "c")))
    model.graph.node.append(make_node("Mul", ["a", "c"], ["y"]))
    onnx.save(
        model,
        tmp_path / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        convert_attribute=True,
    )
    assert len(list(tmp_path.iterdir())) == (2 if one_file else 3)
    assert_gives(tmp_path / "model.onnx", (X + W) * X)
    assert weft("run", "model.onnx", "--random", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("location", ["sub/w..bin", "./sub//w..bin", "link"])
def test_external_data_unaligned_and_in_a_subfolder(tmp_path, location):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/w..bin").write_bytes(b"\1" + W.tobytes() + b"\2")
    (tmp_path / "link").symlink_to("sub/w..bin")
    assert_gives(save(external_model(location, offset=1), tmp_path), X + W)


@pytest.mark.parametrize("op", ["Add", "MatMul"])
def test_external_data_is_resident_once_and_can_be_read_again(tmp_path, op):
    """Add copies its weights as they are, and MatMul packs them. Another rank compiles again."""
    weights = np.random.default_rng(0).integers(-9, 9, (1100, 1100)).astype("f4")
    (tmp_path / "data").write_bytes(b"\1" + weights.tobytes())
    model = external_model("data", offset=1)
    model.graph.initializer[0].dims[:] = weights.shape
    model.graph.node[0].op_type = op
    model.graph.input[0].CopyFrom(value("x", None))
    with Session(save(model, tmp_path), 1) as session:
        for shape in (1, 1100), (1100,):
            x = np.ones(shape, "f4")
            (got,) = session.run({"x": x})
            np.testing.assert_array_equal(got, x + weights if op == "Add" else x @ weights)
            mapping = Path("/proc/self/smaps").read_text().split(str(tmp_path / "data"))[1]
            assert int(mapping.split("Rss:")[1].split()[0]) * 1024 < weights.nbytes / 2


@pytest.mark.parametrize("rows", [3, pytest.param((1 << 19) + 1, marks=pytest.mark.zoo)])
def test_model_over_2_gib(tmp_path, rows):
    """The data file is nearly all a hole. The table starts past 4 GiB, and may itself be over 2."""
    start = (1 << 32) + 4
    model = external_model("data", offset=start)
    model.graph.initializer[0].dims[:] = [rows, 1024]
    model.graph.node[0].CopyFrom(make_node("Gather", ["w", "x"], ["y"]))
    model.graph.input[0].CopyFrom(value("x", [2], TensorProto.INT64))
    expected = np.arange(2048, dtype="f4").reshape(2, 1024)
    with (tmp_path / "data").open("wb") as file:
        for row, values in zip([0, rows - 1], expected, strict=True):
            file.seek(start + row * values.nbytes)
            file.write(values.tobytes())
    (got,) = run_weft(save(model, tmp_path), {"x": np.array([0, rows - 1])})
    (tmp_path / "data").unlink()
    np.testing.assert_array_equal(got, expected)


def test_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/1234/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save(external_model("model.onnx_data"), blobs, "aa")
    (blobs / "bb").write_bytes(W.tobytes())
    (snapshot / "model.onnx").symlink_to("../../../blobs/aa")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/bb")
    assert_gives(snapshot / "model.onnx", X + W)


@pytest.mark.parametrize(
    "location", ["{}/model-2/w", "{}/model/w", "../model-2/w", "../model/w", "link", "door/w"]
)
def test_external_data_stays_in_the_folder(refuses, tmp_path, location):
    for folder in "model", "model-2":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "w").write_bytes(W.tobytes())
    (tmp_path / "model/link").symlink_to("../model-2/w")
    (tmp_path / "model/door").symlink_to("../model-2")
    path = save(external_model(location.format(tmp_path)), tmp_path / "model")
    refuses(path, 'initialiser "w"', "outside the model's folder")


@pytest.mark.parametrize(
    ("location", "entries", "cause"),
    [
        ("absent", {}, "No such file"),
        ("", {}, "no location"),
        ("folder", {}, "not a regular file"),
        ("fifo", {}, "not a regular file"),
        ("pointer", {}, "Git LFS pointer"),
        ("empty", {}, "is truncated"),
        ("w", {"offset": 1}, "is truncated"),
        ("w", {"offset": (1 << 64) - 4}, "is truncated"),
        ("w", {"offset": 1 << 64}, "not a number"),
        ("w", {"offset": -4}, "not a number"),
        ("w", {"length": "12 bytes"}, "not a number"),
        ("w", {"length": 8}, "the length is 8"),
    ],
)
def test_wrong_external_data(refuses, tmp_path, location, entries, cause):
    (tmp_path / "w").write_bytes(W.tobytes())
    (tmp_path / "pointer").write_bytes(LFS_POINTER)
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "fifo")
    refuses(external_model(location, **entries), 'initialiser "w"', location, cause)
