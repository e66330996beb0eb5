# SPDX-License-Identifier: MIT
"""Tensor files: what numpy and ONNX write comes back unchanged, and the rest is refused."""

import io
import random
import struct
import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import assert_refused, weft
from tiny import echo_model, make_model, save

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def sample(dtype, shape):
    return np.asarray(np.random.default_rng(1).uniform(-9, 99, shape).astype(int)).astype(dtype)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def run_on(folder, contents, dtype=TensorProto.FLOAT, name="x.npy"):
    (folder / name).write_bytes(contents)
    model = save(echo_model(dtype), folder)
    return weft("run", model, "-i", f"x={folder / name}", "-o", folder / "out")


def assert_echoes(folder, contents, array, name="x.npy"):
    native = array.astype(array.dtype.newbyteorder("="), order="C")
    result = run_on(folder, contents, helper.np_dtype_to_tensor_dtype(native.dtype), name)
    assert (result.returncode, result.stderr) == (0, "")
    path = folder / "out/0.npy"
    np.testing.assert_array_equal(np.load(path), native, strict=True)
    assert (path.stat().st_size - native.nbytes) % 64 == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("endian", "order"), ["<C", "<F", ">C", ">F"])
def test_every_type_in_every_layout(tmp_path, dtype, endian, order):
    array = np.asarray(sample(endian + dtype, (2, 3, 4)), order=order)
    assert_echoes(tmp_path, npy_bytes(array), array)


@pytest.mark.parametrize(
    "shape", [(), (1,), (5,), (0,), (2, 0, 3), (2, 1, 3) * 2 + (1, 2), (900, 999)]
)
@pytest.mark.parametrize("order", "CF")
def test_shapes(tmp_path, shape, order):
    array = np.asarray(sample("f4", shape), order=order)
    assert_echoes(tmp_path, npy_bytes(array), array)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_versions(tmp_path, version):
    array = sample("f4", (2, 3))
    assert_echoes(tmp_path, npy_bytes(array, (version, 0)), array)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        '{"shape":(2,3,),"fortran_order":False,"descr":"f4"}',
        "{ 'descr' : '=f4' , 'fortran_order' : False , 'shape' : ( 2 , 3 ) }  \r\n",
    ],
)
def test_headers_of_other_writers(tmp_path, header):
    array = sample("f4", (2, 3))
    assert_echoes(tmp_path, with_header(header, array.tobytes()), array)


def test_any_byte_but_zero_is_true(tmp_path):
    array = np.array([0, 1, 2, 255], "u1").view(bool)
    assert run_on(tmp_path, npy_bytes(array), TensorProto.BOOL).returncode == 0
    assert np.load(tmp_path / "out/0.npy").view("u1").tolist() == [0, 1, 1, 1]


def test_pipe(tmp_path):
    array = sample("f4", (700, 1000))
    args = ["run", save(echo_model(), tmp_path), "-i", "x=/dev/stdin", "-o", tmp_path]
    np.save(tmp_path / "x.npy", array)
    with subprocess.Popen(["cat", tmp_path / "x.npy"], stdout=subprocess.PIPE) as cat:
        assert weft(*args, stdin=cat.stdout).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), array)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_onnx_tensors(tmp_path, dtype, shape):
    array = sample(dtype, shape)
    assert_echoes(tmp_path, numpy_helper.from_array(array).SerializeToString(), array, "x.pb")


def test_bfloat16_is_widened(tmp_path):
    values = [1.5, -(2.0**100), np.inf, 0]
    tensor = helper.make_tensor("x", TensorProto.BFLOAT16, [4], values)
    assert run_on(tmp_path, tensor.SerializeToString(), tensor.data_type, "x.pb").returncode == 0
    got = np.load(tmp_path / "out/0.npy")
    np.testing.assert_array_equal(got, np.array(values, "f4"), strict=True)


def test_truncated_npy(tmp_path):
    contents = npy_bytes(sample("f4", (2, 3)))
    for size in [*range(1, 12), *range(12, len(contents), 7), len(contents) - 1]:
        assert_refused(run_on(tmp_path, contents[:size]), 'input "x"', "x.npy", "is truncated")
    assert not (tmp_path / "out").exists()


def test_truncated_onnx_tensor(tmp_path):
    contents = numpy_helper.from_array(sample("f4", (2, 3)), "x").SerializeToString()
    for size in range(1, len(contents)):
        assert_refused(run_on(tmp_path, contents[:size], name="x.pb"), "x.pb", "is truncated")


def shaped(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", bytes(4))


def npz_bytes():
    file = io.BytesIO()
    np.savez(file, x=np.zeros(3))
    return file.getvalue()


REFUSED = {
    "empty": (b"", "is empty"),
    "text": (b"1,2,3\n4,5,6\n", "is not a .npy file"),
    "npz": (npz_bytes(), ".npz"),
    "objects": (npy_bytes(np.array([{}, 1])), "objects"),
    "structured": (npy_bytes(np.zeros(2, [("a", "f4"), ("b", "i4")])), "structured"),
    "strings": (npy_bytes(np.array(["a"])), "strings"),
    "complex": (npy_bytes(np.zeros(2, "c8")), "complex"),
    "dates": (npy_bytes(np.zeros(2, "M8[s]")), '"<M8[s]"'),
    "two arrays": (npy_bytes(np.zeros(2, "f4")) * 2, "more after its array"),
    "version 4": (b"\x93NUMPY\4\0" + bytes(99), "version 4.0"),
    "huge header": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "limit of 1 MiB"),
    "nine axes": (shaped((1,) * 9), "limit of 8"),
    "product overflows": (shaped((1 << 30,) * 4), "past the limit"),
    "axis overflows": (shaped(((1 << 64) + 1,)), "past the limit"),
    "claims 512 GiB": (shaped((1 << 20, 1 << 17)), "is truncated"),
    "negative axis": (shaped((-1,)), "malformed"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}", bytes(4)), "malformed"),
    "open string": (with_header("{'descr': '<f4"), "malformed"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused(tmp_path, case):
    contents, cause = REFUSED[case]
    assert_refused(run_on(tmp_path, contents), 'input "x"', tmp_path / "x.npy", cause)


def test_misnamed_files(tmp_path):
    assert_refused(run_on(tmp_path, npy_bytes(np.zeros(3)), name="x.pb"), "is a .npy file")
    model = make_model([]).SerializeToString()
    assert_refused(run_on(tmp_path, model, name="x.pb"), "x.pb", "not an ONNX tensor")


def test_damaged_headers_never_crash(tmp_path):
    rng = random.Random(1)
    for _ in range(60):
        contents = bytearray(npy_bytes(sample("f4", (2, 3))))
        contents[rng.randrange(8, 72)] = rng.choice(b"\0\xff'\"(){},:09 ")
        result = run_on(tmp_path, contents)
        if result.returncode:
            assert_refused(result, "x.npy")
