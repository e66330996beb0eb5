# SPDX-License-Identifier: MIT
"""Caches, from Python."""

import signal
import threading

import numpy as np
import pytest

from binding import weft
from harness import assert_close
from samples import ONE, parse, rows

SUMS = parse("""
    g (float[P, 3] past, float[N, 3] x) => (float[T, 3] present, float[1, 3] sum)
    <int64[1] first = {0}>
    { present = Concat<axis = 0>(past, x)  sum = ReduceSum(present, first) }""")


@pytest.fixture(scope="module")
def session():
    return weft.Session(SUMS, threads=1)


@pytest.mark.parametrize("entries", [(), [("past", "present", 0)]])
def test_steps(session, entries):
    cache, x = session.cache(entries=entries), rows(40)
    assert [port.name for port in cache.get_inputs() + cache.get_outputs()] == ["x", "sum"]
    ends = [5, *range(6, 41)]
    sums = [cache.run(None, {"x": x[cache.length : end]})[0] for end in ends]
    assert_close(sums, [x[:end].sum(0, keepdims=True) for end in ends], 0)
    assert (cache.info().nr_entries, cache.info().nr_in_place) == (1, 1)
    cache.truncate(7)
    assert_close([cache.read("past")], [x[:7]], 0)
    cache.write("past", x[::-2])
    [total] = cache.run(["sum"], {"x": weft.Tensor(x[::2], session.device)})
    assert_close([total], [x.sum(0, keepdims=True)], 0)


@pytest.mark.parametrize(
    ("names", "feed", "words"),
    [
        (None, {}, "missing"),
        (None, {"x": rows(1), "past": rows(1)}, "'past' is in the cache"),
        (["present"], {"x": rows(1)}, "'present' is in the cache"),
        (None, {"x": rows(2).T}, '"x"'),
        (None, {"x": ...}, '"x"'),
    ],
)
def test_a_wrong_step_changes_nothing(session, names, feed, words):
    cache = session.cache()
    cache.run(None, {"x": rows(2)})
    with pytest.raises(weft.InvalidArgument, match=words):
        cache.run(names, feed)
    assert np.array_equal(cache.read("past"), rows(2))


def test_an_axis_is_checked(session):
    for axis in (2, -(2**40)):
        with pytest.raises(weft.InvalidArgument, match=f'"past" has no axis {axis}'):
            session.cache(entries=[("past", "present", axis)])


def test_a_cache_shows_its_last_state_until_a_step_has_ended():
    session, seen = weft.Session(SUMS, threads=1), []
    cache = session.cache()
    cache.run(None, {"x": rows(2)})
    before = cache.info()
    with session.listen(lambda _: seen.append(cache.info()), [weft.EventKind.RUN_STARTING]):
        cache.run(None, {"x": rows(before.capacity)})
    assert seen == [before]
    assert cache.info().capacity > before.capacity


def test_a_signal_handler_that_raises_stops_a_step():
    text = """g (float[P, 1] past, int64 turns, float[1] x) => (float[T, 1] present, float[1] y)
        <float[1, 1] more = {1}> {
        y = Loop(turns, , x) <body = b (int64 i, bool going, float[1] v) => (bool on, float[1] w)
            { on = Identity(going)  w = Neg(v) }>
        present = Concat<axis = 0>(past, more) }"""
    session = weft.Session(parse(text), threads=1)
    cache, main = session.cache(), threading.get_ident()
    for _ in range(2):
        cache.run(None, {"turns": 1, "x": ONE})

    def interrupt(event):
        listener.close()
        signal.pthread_kill(main, signal.SIGUSR1)

    listener = session.listen(interrupt, [weft.EventKind.RUN_STARTING])
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            cache.run(None, {"turns": 2**62, "x": ONE})
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert cache.length == 2
    assert cache.run(None, {"turns": 3, "x": ONE}) == [-1]
