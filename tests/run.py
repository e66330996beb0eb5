# SPDX-License-Identifier: MIT
"""Runs the unit tests, the guest's tests and pytest, and adds up their results."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
# The harness limits each test; this only catches a hang outside any test.
TIMEOUT_S = 1200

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


def run_tap(command: Sequence[str | Path]) -> Tally:
    """Runs a command that prints TAP, and shows its output unless all went well."""
    # timeout(1) asks before it kills, which lets a script take down the guest that it started.
    result = subprocess.run(
        ["timeout", "--foreground", "--kill-after=10", str(TIMEOUT_S), *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    tally = count_tap(result.stdout, result.returncode)
    if tally.failures:
        print(result.stdout)
    return tally


def run_pytest(markers: str) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        command = [sys.executable, "-m", "pytest", "-q", "-m", markers, f"--junitxml={report}"]
        return count_junit(report, subprocess.run(command, check=False).returncode)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unit_tests", nargs="+", type=Path, help="the unit test programs")
    args = parser.parse_args()

    os.chdir(ROOT)
    os.environ["O"] = str(BUILD)
    os.environ.pop("WEFT_DEVICE", None)
    total = Tally()

    def record(suite: str, tally: Tally) -> None:
        print(f"  {'FAIL' if tally.failures else 'PASS':7} {suite} ({tally})", flush=True)
        total.add(suite, tally)

    for program in args.unit_tests:
        record(program.name, run_tap([program]))
    for warp in ("32", "64"):
        record(f"the HIP engine, with warps of {warp}", run_tap(["tests/hip/run", warp]))
    record("pytest", run_pytest("not guest and not zoo"))
    record("kselftests in the guest", run_tap(["tests/selftests/run"]))
    conformance = ["env", "WEFT_DEVICE=accel0", str(BUILD / "tests/device_test")]
    record("device_test in the guest", run_tap(["tests/vm/run", "--user", "--", *conformance]))
    record("the HIP engine from the guest", run_tap(["tests/hip/run", "guest"]))
    record("models in the guest", run_pytest("guest and not zoo"))

    for failure in total.failures:
        print(f"FAILED {failure}")
    print(total)
    return 1 if total.failures else 0


if __name__ == "__main__":
    sys.exit(main())
