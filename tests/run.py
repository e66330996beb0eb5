# SPDX-License-Identifier: MIT
"""Runs the unit tests, the guest's tests and pytest, and adds up their results."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
SOAK = BUILD / "selftests/soak"
FUZZ = BUILD / "selftests/fuzz"
LINKS = ("local", "pci")
# The harness limits each test; this only catches a hang outside any test.
TIMEOUT_S = 1200
SPENT = threading.local()

TAP_PLAN = re.compile(r"1\.\.(\d+)")
TAP_RESULT = re.compile(r"(ok|not ok) \d+ ?([^#]*)(?:# *(\w+))?")


@dataclass
class Tally:
    passed: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failures)} failed, {self.skipped} skipped"

    def add(self, suite: str, other: "Tally") -> None:
        self.passed += other.passed
        self.skipped += other.skipped
        self.failures += [f"{suite}: {failure}" for failure in other.failures]


Command = Sequence[str | Path]
# Runs some tests, and returns their tally and their output.
Suite = Callable[[], tuple[Tally, str]]


def count_tap(output: str, status: int) -> Tally:
    """Counts one or more programs' TAP. Each must keep to its plan, and pass at least one test."""
    tally = Tally()
    programs = re.split(r"^TAP version \d+\s*$", output, flags=re.MULTILINE)[1:]
    for program in programs:
        lines = program.splitlines()
        plan = next((int(match[1]) for match in map(TAP_PLAN.match, lines) if match), None)
        results = [match.groups() for match in map(TAP_RESULT.match, lines) if match]
        for verdict, name, directive in results:
            if verdict == "not ok":
                tally.failures.append(name.strip())
            elif directive in ("SKIP", "XFAIL"):
                tally.skipped += 1
            else:
                tally.passed += 1
        if len(results) != plan:
            tally.failures.append(f"{len(results)} results for a plan of {plan}")
        elif all(directive in ("SKIP", "XFAIL") for _, _, directive in results):
            tally.failures.append("a program ran no test")
    if not programs:
        tally.failures.append(f"no results, and exit status {status}")
    elif status and not tally.failures:
        tally.failures.append(f"exit status {status}")
    return tally


def count_junit(report: Path, status: int) -> Tally:
    """Counts pytest's report, in which at least one test must have passed."""
    tally = Tally()
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    for case in cases:
        if case.find("failure") is not None or case.find("error") is not None:
            tally.failures.append(f"{case.get('classname')}::{case.get('name')}")
        elif case.find("skipped") is not None:
            tally.skipped += 1
        else:
            tally.passed += 1
    if not tally.failures and (status or not tally.passed):
        tally.failures.append(f"{tally.passed} tests ran, and exit status {status}")
    return tally


def capture(command: Command) -> tuple[int, str]:
    """The status and the output. The processor time is added to this thread's."""
    # timeout(1) asks before it kills, which lets a script take down the guest that it started.
    with subprocess.Popen(
        ["timeout", "--foreground", "--kill-after=10", str(TIMEOUT_S), *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        output = "".join(process.stdout or ())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    SPENT.seconds += usage.ru_utime + usage.ru_stime
    return process.returncode, output


def run_tap(command: Command) -> tuple[Tally, str]:
    status, output = capture(command)
    return count_tap(output, status), output


def run_pytest(markers: str, *paths: str) -> tuple[Tally, str]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        status, output = capture(
            [sys.executable, "-m", "pytest", "-q", "-m", markers, f"--junitxml={report}", *paths]
        )
        return count_junit(report, status), output


def tap(*command: str | Path) -> Suite:
    return partial(run_tap, command)


def selftests(*options: str) -> Iterator[tuple[str, Suite]]:
    for who, link in product(("root", "user"), LINKS):
        command = ["tests/selftests/run", "--built", "--link", link, "--only", who, *options]
        yield f"kselftests as {who}, {link} link", tap(*command)


def in_guest(link: str, *arguments: str | Path) -> Suite:
    return tap("tests/vm/run", "--link", link, "--weftd-arg=--threads=1", *arguments)


def plain_suites(
    unit_tests: list[Path], tsan_tests: list[Path], conformance: list[Path]
) -> Iterator[tuple[str, Suite]]:
    """The longest come first, so that the cores finish together."""
    yield "pytest", partial(run_pytest, "not guest and not zoo and not debug_kernel")
    yield from selftests()
    yield "pytest in the guest", partial(run_pytest, "guest and not zoo")
    for warp in ("32", "64"):
        yield f"the HIP engine, with warps of {warp}", tap("tests/hip/run", warp)
    yield "the HIP engine from the guest", tap("tests/hip/run", "guest")
    script = 'for program; do WEFT_DEVICE=accel0 "$program" || exit; done'
    command: Command = ["--user", "--", "sh", "-c", script, "sh", *conformance]
    for link in LINKS:
        yield f"conformance, {link} link", tap("tests/vm/run", "--link", link, *command)
        yield f"short soak, {link} link", in_guest(link, SOAK, "--jobs=5000", "--kills=3")
    for program in unit_tests:
        yield program.name, tap(program)
    for program in tsan_tests:
        # GCC 12's runtime cannot place its shadow when a recent kernel randomises addresses.
        yield f"{program.name} under TSan", tap("setarch", "-R", program)


def debug_suites() -> Iterator[tuple[str, Suite]]:
    yield from selftests("--stress")
    yield "the kernel's complaints fail a run", partial(run_pytest, "debug_kernel", "tests/vm")
    # Episode 1023 has an injected fault meet a signal's frame.
    script = f"{FUZZ} --seed=1010 --episodes=20 && {SOAK} --jobs=1500 --kills=1"
    for link in LINKS:
        yield f"fuzzer and soak, {link} link", in_guest(link, "--debug", "sh", "-c", script)


def timed(suite: Suite) -> tuple[Tally, str, str]:
    start, SPENT.seconds = time.monotonic(), 0.0
    return *suite(), f"{time.monotonic() - start:.0f} s, {SPENT.seconds:.0f} on a processor"


def run_all(suites: Iterable[tuple[str, Suite]], per_core: int, total: Tally) -> None:
    """Runs some suites at a time for each core, and shows the output of those that fail."""
    pool = ThreadPoolExecutor(per_core * len(os.sched_getaffinity(0)))
    try:
        names = {pool.submit(timed, suite): name for name, suite in suites}
        for future in as_completed(names):
            tally, output, times = future.result()
            if tally.failures:
                print(output)
            verdict = "FAIL" if tally.failures else "PASS"
            print(f"  {verdict:7} {names[future]} ({tally}; {times})", flush=True)
            total.add(names[future], tally)
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unit_tests", nargs="*", type=Path, help="the unit test programs")
    parser.add_argument("--tsan", nargs="+", type=Path, default=[], help="those built for TSan")
    parser.add_argument("--conformance", nargs="+", type=Path, default=[], help="those for guests")
    parser.add_argument("--debug", action="store_true", help="run the debug kernel's tests instead")
    args = parser.parse_args()

    os.chdir(ROOT)
    os.environ["O"] = str(BUILD)
    os.environ.pop("WEFT_DEVICE", None)
    # A file through which several runs add up their totals.
    carried = os.environ.pop("WEFT_TOTALS", None)
    total = Tally()
    if carried and Path(carried).exists():
        total = Tally(**json.loads(Path(carried).read_text()))

    if args.debug:
        # These guests spend half their time waiting, for watchdogs and for leaks to age.
        run_all(debug_suites(), 2, total)
    else:
        run_all(plain_suites(args.unit_tests, args.tsan, args.conformance), 1, total)

    if carried:
        Path(carried).write_text(json.dumps(asdict(total)))
    for failure in total.failures:
        print(f"FAILED {failure}")
    print(total)
    return 1 if total.failures else 0


if __name__ == "__main__":
    sys.exit(main())
