# SPDX-License-Identifier: MIT
"""Threads, forks, futures and Ctrl-C. A job that is not stopped would run past the time limit."""

import asyncio
import concurrent.futures
import os
import pickle
import signal
import threading

import numpy as np
import pytest

from binding import weft
from harness import TIMEOUT_S, assert_close
from samples import AFFINE, FOR_EVER, FOR_LONG, LOOP, ONE, POWERS, TWO, finish, rows, script

STARTING = [weft.EventKind.RUN_STARTING]
ENDLESS = {
    "loop": (LOOP, FOR_EVER, {"turns": 2, "x": ONE}, ONE),
    "job": (POWERS, FOR_LONG, {"p0": ONE[None]}, ONE[None]),
}


def check(session, seed):
    x = rows(1 + seed % 7, seed)
    assert_close(session.run(["product"], {"x": x, "scale": TWO}), [x * 2], 0)


def test_threads_share_a_session():
    session = weft.Session(AFFINE, threads=2)
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(check, [session] * 600, range(600)))
    assert session.stats().nr_compiles == 1


def test_a_session_works_on_both_sides_of_a_fork():
    session = weft.Session(AFFINE, threads=2)
    feed = {"x": rows(2), "scale": TWO}
    [tensor] = session.run_async(["product"], feed, on_device=True).result()
    child = os.fork()
    if not child:
        status = 1
        try:
            check(session, 1)
            assert_close(session.run_async(["product"], feed).result(TIMEOUT_S), [rows(2) * 2], 0)
            with pytest.raises(weft.Error, match="fork"):
                tensor.numpy()
            session.close()
            del tensor
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    check(session, 2)
    assert_close([tensor.numpy()], [rows(2) * 2], 0)


def test_futures_copy_their_arrays_and_can_be_awaited():
    session = weft.Session(AFFINE, threads=1)

    async def main():
        x, futures = np.empty((2, 3), "f4"), []
        for seed in range(20):
            x[...] = rows(2, seed)
            futures.append(session.run_async(["product"], {"x": x, "scale": TWO}))
        with pytest.raises(weft.InvalidArgument, match='"x"'):
            await session.run_async(None, {"x": x.T, "scale": TWO})
        return await asyncio.gather(*futures)

    results = [y for [y] in asyncio.run(main())]
    assert_close(results, [rows(2, seed) * 2 for seed in range(20)], 0)


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_future_cancels_its_job(kind):
    model, endless, short, expected = ENDLESS[kind]
    session, started = weft.Session(model, threads=1), threading.Event()
    with session.listen(lambda event: started.set(), STARTING):
        first, second = session.run_async(None, endless), session.run_async(None, endless)
        # This thread runs, so the other has let go of the GIL.
        assert started.wait(TIMEOUT_S)
    assert first.running()
    assert second.cancel()

    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(first, 0.01)

    asyncio.run(give_up())
    assert first.cancelled()
    assert_close(session.run_async(None, short).result(30), [expected], 0)
    assert not concurrent.futures.wait([first, second], 30).not_done


INTERRUPTED = """
import pickle, sys, threading, time, traceback, weft
model, endless, short, expected = pickle.load(open(sys.argv[1], "rb"))
session = weft.Session(model, threads=1)
run = session.run if sys.argv[2] == "run" else lambda *args: session.run_async(*args).result()
for _ in range(2):
    run(None, short)
def tell(event):
    main = threading.main_thread().ident
    stack = lambda: [frame.name for frame in traceback.extract_stack(sys._current_frames()[main])]
    while sys.argv[2] == "future" and "exception" not in stack():
        time.sleep(0.01)
    print("go", flush=True)
listener = session.listen(tell, [weft.EventKind.RUN_STARTING])
try:
    run(None, endless)
except KeyboardInterrupt:
    listener.close()
    print(run(None, short)[0] == expected)
"""


@pytest.mark.parametrize("how", ["run", "future"])
@pytest.mark.parametrize("kind", ENDLESS)
def test_ctrl_c_cancels_the_job(kind, how, tmp_path):
    (tmp_path / "case").write_bytes(pickle.dumps(ENDLESS[kind]))
    # A shell's background jobs ignore the signal, and then so does Python.
    prologue = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = script(prologue + INTERRUPTED, tmp_path / "case", how)
    assert process.stdout.readline() == "go\n"
    process.send_signal(signal.SIGINT)
    assert "True" in finish(process, 30)


def test_the_interpreter_ends_with_work_under_way(tmp_path):
    (tmp_path / "m.onnx").write_bytes(LOOP)
    source = """
import sys, threading, weft
session = weft.Session(sys.argv[1], threads=1)
feed, heard = {"turns": 3, "x": [1]}, threading.Event()
session.listen(lambda event: heard.set())
def work():
    while True:
        session.run(None, feed)
threading.Thread(target=work, daemon=True).start()
heard.wait()
future = session.run_async(None, feed | {"turns": 2**62})
future.add_done_callback(lambda future: print(future.cancelled()))
"""
    assert finish(script(source, tmp_path / "m.onnx"), 60) == "True\n"
