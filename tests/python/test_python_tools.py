# SPDX-License-Identifier: MIT
"""Listeners, the planner and the command, from Python."""

import gc
import re
import sys
import weakref

import pytest

from binding import weft
from harness import ROOT, assert_close
from samples import AFFINE, GATHER, TWO, finish, rows, script

Kind = weft.EventKind
FEED = {"x": rows(4), "scale": TWO}


def test_kinds_are_the_headers():
    header = (ROOT / "libuser/include/weft/event.h").read_text()
    names = re.findall(r"^\tWEFT_EVENT_(\w+),", header, re.MULTILINE)
    assert [(kind.value, kind.name) for kind in Kind] == list(enumerate(names))[1:-1]


def test_a_late_listener_hears_the_setup_and_each_whole_run():
    session, events = weft.Session(AFFINE, threads=1), []
    session.run(None, FEED)
    with session.listen(events.append):
        for count in range(1, 4):
            session.run(None, FEED)
            assert sum(event.kind == Kind.RUN_FINISHED for event in events) == count
    heard = len(events)
    session.run(None, FEED)
    assert len(events) == heard

    assert [e.node.op for e in events if e.kind == Kind.NODE_START] == ["Add", "Mul"]
    [kernels] = [e.kernels for e in events if e.kind == Kind.ORDER_DETERMINED]
    timed = [e for e in events if e.kind == Kind.AFTER_KERNEL]
    assert [e.kernel for e in timed] == list(kernels) * 3
    assert all(0 < e.start_ns <= e.end_ns for e in timed)


def test_taps():
    session, events = weft.Session(AFFINE, threads=1), []

    def listen(event):
        events.append(event)
        if event.kind == Kind.NODE_FINISHED and event.node.op == "Mul":
            event.tap(0)

    session.listen(listen, [Kind.NODE_FINISHED, Kind.TAPPED])
    session.run(None, FEED)
    assert_close([e.data for e in events if e.kind == Kind.TAPPED], [rows(4) * 2], 0)
    with pytest.raises(weft.InvalidArgument, match="during its callback"):
        events[0].tap(0)


def test_a_failure_is_an_event():
    session, events = weft.Session(GATHER, threads=1), []
    session.listen(events.append, [Kind.RUN_FAILED])
    with pytest.raises(weft.Error) as caught:
        session.run(None, {"x": [0, 0, 0, 0], "at": [9]})
    assert [(e.errno, "pick" in e.message) for e in events] == [(caught.value.errno, True)]


def test_a_listener_may_fail_or_close_itself(monkeypatch):
    session, failures = weft.Session(AFFINE, threads=1), []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: failures.append(report.exc_type))

    def listen(event):
        listener.close()
        raise KeyError

    listener = session.listen(listen, [Kind.AFTER_KERNEL])
    assert_close(session.run(["product"], FEED), [rows(4) * 2], 0)
    assert failures == [KeyError]


def test_a_listener_does_not_keep_its_session():
    session = weft.Session(AFFINE, threads=1)
    session.listen(lambda event, own=session: own)
    reference = weakref.ref(session)
    del session
    gc.collect()
    assert reference() is None


def test_plan_by_lifetimes():
    plan = weft.plan([(0, 2, 100), (1, 3, 50), (2, 4, 100)], alignment=10)
    assert plan.arena_bytes == plan.lower_bound_bytes == 150
    assert plan.offsets[0] == plan.offsets[2] != plan.offsets[1]
    assert weft.plan([]).offsets == []


@pytest.mark.parametrize(("waits", "size"), [([], 128), ([0], 64)])
def test_plan_by_steps(waits, size):
    planner = weft.Planner()
    first, second = planner.add_buffer(64), planner.add_buffer(64, 16)
    view = planner.add_alias(second, 16, 8)
    planner.add_step([first])
    planner.add_step([view], stream=1, waits=waits)
    plan = planner.solve(time_limit=1)
    assert (plan.arena_bytes, plan.offsets[view]) == (size, plan.offsets[second] + 16)
    planner.verify(plan.offsets, size)
    with pytest.raises(weft.InvalidArgument):
        planner.verify(plan.offsets, size - 1)


def test_plan_a_group():
    planner = weft.Planner()
    buffers = [planner.add_buffer(size) for size in (3, 5, 7)]
    planner.add_step(buffers)
    planner.add_group(buffers[::-1])
    assert planner.solve().offsets == [12, 7, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda planner: planner.add_buffer(-1),
        lambda planner: planner.add_buffer(1 << 64),
        lambda planner: planner.add_lifetime(1 << 32, 0, 1),
        lambda planner: planner.add_alias(0, 4, 8),
        lambda planner: planner.add_step([1]),
        lambda planner: planner.verify([], 8),
        lambda planner: planner.solve(time_limit=float("nan")),
    ],
)
def test_wrong_plans(call):
    planner = weft.Planner()
    planner.add_buffer(8)
    with pytest.raises(weft.InvalidArgument):
        call(planner)


def test_the_command():
    process = script("from weft.__main__ import main; main()", "--version")
    assert finish(process) == f"weft {weft.__version__}\n"
