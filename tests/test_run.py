# SPDX-License-Identifier: MIT
"""The test driver must never count a broken or empty run as a success."""

import pytest

from run import count_junit, count_tap

GOOD = "TAP version 13\n1..2\n# Starting\nok 1 a\nok 2 b # SKIP no device\n"


@pytest.mark.parametrize(
    ("output", "status", "totals"),
    [
        (GOOD, 0, "1 passed, 0 failed, 1 skipped"),
        ("booting\n" + GOOD + GOOD.replace("\n", "\r\n"), 0, "2 passed, 0 failed, 2 skipped"),
        (GOOD.replace("ok 1", "not ok 1"), 1, "0 passed, 1 failed, 1 skipped"),
        (GOOD, -11, "1 passed, 1 failed, 1 skipped"),
        ("TAP version 13\n1..2\nok 1 a\n" + GOOD, 0, "2 passed, 1 failed, 1 skipped"),
        ("TAP version 13\nok 1 a\n", 0, "1 passed, 1 failed, 0 skipped"),
        (GOOD + "TAP version 13\n1..1\nok 1 a # SKIP\n", 0, "1 passed, 1 failed, 2 skipped"),
        ("TAP version 13\n1..0 # SKIP no device\n", 0, "0 passed, 1 failed, 0 skipped"),
        ("", 0, "0 passed, 1 failed, 0 skipped"),
    ],
    ids=[
        "good",
        "two",
        "failure",
        "crash",
        "short",
        "planless",
        "all-skipped",
        "empty-plan",
        "silent",
    ],
)
def test_tap(output, status, totals):
    assert str(count_tap(output, status)) == totals


@pytest.mark.parametrize(
    ("cases", "status", "totals"),
    [
        (["", "<skipped/>"], 0, "1 passed, 0 failed, 1 skipped"),
        (["", "<failure/>", "<error/>"], 1, "1 passed, 2 failed, 0 skipped"),
        ([""], 2, "1 passed, 1 failed, 0 skipped"),
        (["<skipped/>"], 0, "0 passed, 1 failed, 1 skipped"),
        (None, -11, "0 passed, 1 failed, 0 skipped"),
    ],
    ids=["good", "failures", "interrupted", "all-skipped", "crash"],
)
def test_junit(tmp_path, cases, status, totals):
    report = tmp_path / "report.xml"
    if cases is not None:
        body = "".join(f"<testcase>{case}</testcase>" for case in cases)
        report.write_text(f"<testsuites><testsuite>{body}</testsuite></testsuites>")
    assert str(count_junit(report, status)) == totals
