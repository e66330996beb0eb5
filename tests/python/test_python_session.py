# SPDX-License-Identifier: MIT
"""weft.Session beside ONNX Runtime's: what it takes, what it gives and what it refuses."""

import errno
import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest

from binding import weft
from harness import assert_close, ort_session
from samples import AFFINE, GATHER, LOOP, ONE, TWO, parse, rows
from tiny import echo_model

X = rows(4)


@pytest.fixture(scope="module")
def session():
    return weft.Session(AFFINE, threads=1)


@pytest.fixture(scope="module")
def peer():
    return ort_session(onnx.load_from_string(AFFINE))


@pytest.mark.parametrize("method", ["get_inputs", "get_outputs", "get_overridable_initializers"])
def test_ports(session, peer, method):
    ours, theirs = (
        [(arg.name, arg.type, arg.shape) for arg in getattr(each, method)()]
        for each in (session, peer)
    )
    assert ours == theirs != []


@pytest.mark.parametrize("names", [None, [], ["product"], ("product", "sum", "product")])
@pytest.mark.parametrize("extra", [{}, {"bias": np.array([7, 8, 9], "f4")}])
def test_outputs_by_name(session, peer, names, extra):
    feed = {"scale": TWO, "x": X} | extra
    assert_close(session.run(names, feed), peer.run(names, feed), 0)


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X[::-1],
        rows(8)[::2],
        X[1:],
        X[:0],
        np.broadcast_to(X[0], (5, 3)),
        misaligned(X),
        X.astype(">f4"),
        np.ma.masked_array(X),
        X.tolist(),
        [[1, 2, 3]],
    ],
)
def test_any_layout(session, x):
    expected = np.array(x, "f4") * 2
    for scale in (TWO, np.float32(2), 2.0, 2, OnlyDLPack(TWO)):
        assert_close(session.run(["product"], {"x": x, "scale": scale}), [expected], 0)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLqQefd", ml_dtypes.bfloat16])
def test_every_element_type(dtype):
    x = np.arange(6).astype(dtype).reshape(2, 3)
    code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    model = echo_model(code, (2, 3))
    session = weft.Session(model.SerializeToString(), threads=1)
    [port] = session.get_inputs()
    assert port.type == ort_session(model).get_inputs()[0].type
    for given in (x, x.T.copy().T, weft.Tensor(x, session.device)):
        [y] = session.run(None, {port.name: given})
        assert (y.dtype, y.tobytes()) == (x.dtype, x.tobytes())


@pytest.mark.parametrize(
    ("feed", "words"),
    [
        ({}, r"Required inputs \(\['x', 'scale'\]\) are missing"),
        ({"x": X, "Scale": TWO}, r"\['scale'\].*'Scale'"),
        ({"x": X, "scale": TWO, "z": X}, "Invalid input name: 'z'; the model has 'x', 'scale'"),
        ({"x": X.astype("f8"), "scale": TWO}, r'"x".*float32.*float64'),
        ({"x": X, "scale": np.float64(2)}, r'"scale".*float32.*float64'),
        ({"x": X[0], "scale": TWO}, r'"x".*\[\?,3\].*\[3\]'),
        ({"x": X.T, "scale": TWO}, r'"x".*\[\?,3\].*\[3,4\]'),
        ({"x": X.astype("c8"), "scale": TWO}, '"x" has element type complex64'),
        ({"x": X.astype(str), "scale": TWO}, '"x" has element type <U'),
        ({"x": X.astype("M8[s]"), "scale": TWO}, '"x" has element type datetime'),
        ({"x": np.zeros((1,) * 9, "f4"), "scale": TWO}, '"x" has 9 axes'),
        ({"x": [[1, 2, 3], [4]], "scale": TWO}, '"x"'),
        ({"x": [["1", "2", "3"]], "scale": TWO}, '"x".*other than numbers'),
        ({"x": None, "scale": TWO}, '"x" is None'),
    ],
)
def test_wrong_inputs(session, feed, words):
    with pytest.raises(weft.InvalidArgument, match=words) as caught:
        session.run(None, feed)
    assert isinstance(caught.value, ValueError)
    assert caught.value.errno == errno.EINVAL
    assert_close(session.run(["product"], {"x": X, "scale": TWO}), [X * 2], 0)


def test_wrong_outputs(session):
    with pytest.raises(weft.InvalidArgument, match="Invalid output name: 'y'; the model has 'sum'"):
        session.run(["y"], {"x": X, "scale": TWO})
    with pytest.raises(TypeError, match="list of names"):
        session.run("sum", {"x": X, "scale": TWO})


def test_a_failed_job_names_its_node():
    session, x = weft.Session(GATHER, threads=1), np.arange(4, dtype="f4")
    for _ in range(2):
        with pytest.raises(weft.InvalidArgument, match="pick"):
            session.run(None, {"x": x, "at": [4]})
        assert session.run(None, {"x": x, "at": [3]})[0] == 3
    with pytest.raises(weft.InvalidArgument, match="int64 cannot"):
        session.run(None, {"x": x, "at": [1.5]})


def test_wrong_models(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        weft.Session(tmp_path / "absent.onnx")
    for data in (b"", b"not a model"):
        with pytest.raises(weft.InvalidArgument):
            weft.Session(data)
    with pytest.raises(weft.Unsupported, match="Frobnicate"):
        weft.Session(parse("g (float[1] x) => (float[1] y) { y = Frobnicate(x) }"))


@pytest.mark.parametrize(
    "options",
    [{"device": "gpu"}, {"threads": -1}, {"priority": "top"}, {"donated": ["y"]}, {"engine": "x"}],
)
def test_wrong_options(options):
    with pytest.raises(weft.InvalidArgument):
        weft.Session(AFFINE, **options)


def test_outputs_are_the_callers(tmp_path):
    (tmp_path / "m.onnx").write_bytes(AFFINE)
    with weft.Session(str(tmp_path / "m.onnx"), threads=1) as session:
        results = [session.run(None, {"x": rows(4, i), "scale": TWO})[1] for i in range(3)]
    with pytest.raises(ValueError, match="closed"):
        session.get_inputs()
    assert all(y.flags.owndata and y.flags.writeable for y in results)
    assert_close(results, [rows(4, i) * 2 for i in range(3)], 0)


def test_shapes_that_values_or_data_decide():
    text = """g (float[N, 3] x, int64[2] to) => (float[?, ?] y, int64[2, ?] at)
              { y = Reshape(x, to)  at = NonZero(y) }"""
    session = weft.Session(parse(text), threads=1)
    for seed, to in enumerate([(2, 6), (6, 2), (6, 2), (12, 1)]):
        y = rows(4, seed).reshape(to)
        for given in (to, weft.Tensor(np.array(to), session.device)):
            outputs = session.run(None, {"x": rows(4, seed), "to": given})
            assert_close(outputs, [y, np.array(y.nonzero())], 0)


def test_control_flow():
    session = weft.Session(LOOP, threads=1)
    results = [session.run(None, {"turns": turns, "x": ONE})[0] for turns in range(4)]
    assert_close(results, [ONE, -ONE, ONE, -ONE], 0)


def test_setup_is_what_a_run_would_do():
    session = weft.Session(AFFINE, threads=1)
    assert session.setup({"x": (4, 3)}).output_shapes == [(4, 3), (4, 3)]
    session.run(None, {"x": X, "scale": TWO})
    assert session.stats().setup_misses == 1


def test_arrays_are_not_copied(session):
    x = np.zeros((1 << 18, 3), "f4")
    tracemalloc.start()
    try:
        session.run(["sum"], {"x": x, "scale": TWO})
        assert tracemalloc.get_traced_memory()[1] < 1.1 * x.nbytes
    finally:
        tracemalloc.stop()

    # What is written once the run has begun reaches a job that reads the array itself.
    def change(event):
        x[0] = 5

    with session.listen(change, [weft.EventKind.RUN_STARTING]):
        [y] = session.run(["product"], {"x": x, "scale": TWO})
    assert y[0].tolist() == [10, 10, 10]


def test_nothing_leaks(session):
    def work():
        for x in (X, X[::-1], X.tolist(), weft.Tensor(X, session.device)):
            session.run(None, {"x": x, "scale": TWO})
            session.run_on_device(None, {"x": x, "scale": TWO})[0].numpy()
            session.run_async(None, {"x": x, "scale": TWO}).result()
        with pytest.raises(ValueError, match="x"):
            session.run(None, {"x": X.T, "scale": TWO})
        with weft.Session(AFFINE, threads=1) as other, other.listen(lambda event: None):
            other.run(None, {"x": X, "scale": TWO})

    def count(turns):
        for _ in range(turns):
            work()
        gc.collect()
        return np.array([sys.getallocatedblocks(), sys.getrefcount(X), sys.getrefcount(TWO)])

    before = count(100)
    assert (count(200) - before < 100).all()
