# SPDX-License-Identifier: MIT
"""Device tensors, donation and DLPack."""

import gc

import numpy as np
import pytest

from binding import weft
from harness import assert_close
from samples import AFFINE, TWO, parse, rows

X = rows(4)


@pytest.fixture(scope="module")
def session():
    return weft.Session(AFFINE, threads=1)


def test_devices(session):
    assert weft.devices()[0] == "embedded"
    info = session.device.info()
    assert (info.name, info.state, info.engine, info.units) == ("embedded", "ready", "cpu", 1)


def test_outputs_feed_the_next_run_and_another_session(session):
    other = weft.Session(AFFINE, device=session.device)
    steps = [weft.Tensor(X, session.device)]
    for each in (session, other, session):
        steps += each.run_on_device(["product"], {"x": steps[-1], "scale": TWO})
    assert (steps[-1].shape, steps[-1].dtype) == (X.shape, X.dtype)
    assert_close([np.asarray(step) for step in steps], [X, X * 2, X * 4, X * 8], 0)


def test_a_tensor_of_another_device_is_refused(session):
    with pytest.raises(weft.InvalidArgument, match='"x" is on another Device'):
        session.run(None, {"x": weft.Tensor(X, weft.Device(threads=1)), "scale": TWO})


def test_outputs_into_given_tensors(session):
    target = weft.Tensor.zeros(X.shape, "f4", session.device)
    [given] = session.run_on_device(["product"], {"x": X, "scale": TWO}, out={"product": target})
    assert_close([target.numpy(), given.numpy()], [X * 2, X * 2], 0)
    assert np.shares_memory(given.numpy(), target.numpy())
    with pytest.raises(weft.InvalidArgument, match="product"):
        session.run_on_device(None, {"x": X[:2], "scale": TWO}, out={"product": target})
    with pytest.raises(weft.InvalidArgument, match="overlaps"):
        session.run_on_device(None, {"x": target, "scale": TWO}, out={"product": target})


def test_donation_spares_arrays():
    text = "g (float[N, 3] x) => (float[N, N] y) { e = Neg(x)  t = Transpose(e)  y = MatMul(e, t) }"
    session = weft.Session(parse(text), threads=1, donated=["x"])
    array, tensor = X.copy(), weft.Tensor(X, session.device)
    for x in (array, tensor):
        assert_close(session.run(None, {"x": x}), [X @ X.T], 0)
    assert (array == X).all()
    assert (tensor.numpy() == -X).all()


def test_a_view_outlives_everything_else():
    with weft.Session(AFFINE, threads=1) as session:
        view = session.run_on_device(["product"], {"x": rows(1 << 16), "scale": TWO})[0].numpy()
    del session
    gc.collect()
    assert_close([view], [rows(1 << 16) * 2], 0)


@pytest.mark.parametrize("array", [X, X > 0, X.astype("f2"), TWO, X[:0]])
def test_dlpack_out(session, array):
    tensor = weft.Tensor(array, session.device)
    shared = np.from_dlpack(tensor)
    assert_close([shared], [array], 0)
    assert np.shares_memory(shared, tensor.numpy()) or not array.size
    assert not np.shares_memory(np.array(tensor), shared)


def test_dlpack_in(session):
    source = X.copy()
    shared = weft.Tensor.from_dlpack(source, session.device, copy=False)
    copies = [
        weft.Tensor.from_dlpack(source, session.device, copy=True),
        weft.Tensor.from_dlpack(source.T, session.device),
        weft.Tensor.from_dlpack(source[1:], session.device),
    ]
    for part in (source.T, source[1:]):
        with pytest.raises(BufferError, match="cannot be shared"):
            weft.Tensor.from_dlpack(part, session.device, copy=False)
    source += 1
    del source, part
    assert_close(session.run(["product"], {"x": shared, "scale": TWO}), [(X + 1) * 2], 0)
    assert_close([each.numpy() for each in copies], [X, X.T, X[1:]], 0)


def test_read_only_memory_stays_so(session):
    source = X.copy()
    source.flags.writeable = False
    tensor = weft.Tensor.from_dlpack(source, session.device, copy=False)
    assert not tensor.numpy().flags.writeable
    with pytest.raises(weft.Error, match="read-only"):
        session.run_on_device(None, {"x": X, "scale": TWO}, out={"sum": tensor})


@pytest.mark.parametrize("shape", [(-1,), (1 << 31,), (1 << 30, 1 << 30), (1,) * 9])
def test_impossible_shapes(session, shape):
    with pytest.raises(weft.InvalidArgument):
        weft.Tensor.zeros(shape, "f4", session.device)
