# SPDX-License-Identifier: MIT
"""What tests/vm/run promises to the command that it runs, and to its caller."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

RUN = Path(__file__).resolve().with_name("run")


def run(*arguments, **options):
    return subprocess.run([RUN, *arguments], capture_output=True, check=False, **options)


@pytest.mark.guest
def test_passes_everything_through_unchanged(tmp_path):
    folder = tmp_path / "it's a, folder"
    share = folder / "out,put"
    share.mkdir(parents=True)
    data = bytes(range(256)) * 4096
    (tmp_path / "blob").write_bytes(data)
    (folder / "link").symlink_to("../blob")
    words = ["", "two  words", "'\"\\", "$HOME `id` *", "line\nbreak\n", "--", "é"]
    script = """
        cat link
        printf '%s|' "$PWD" "$WORD" "$@" >/dev/stderr
        cp link out,put/copy
        touch outside 2>/dev/null || exit 42
    """
    command = ["sh", "-c", script, "sh", *words]
    environment = {**os.environ, "WORD": "a 'b'"}

    result = run("--link", "pci", "--share", "out,put", "--", *command, cwd=folder, env=environment)

    assert result.stderr.decode() == "|".join([str(folder), "a 'b'", *words, ""])
    assert result.stdout == data
    assert result.returncode == 42
    assert (share / "copy").read_bytes() == data
    assert not (folder / "outside").exists()


@pytest.mark.guest
def test_a_kernel_crash_fails_the_run():
    result = run("--", "sh", "-c", "echo c >/proc/sysrq-trigger")
    assert result.returncode == 125
    assert b"Kernel panic" in result.stderr


@pytest.mark.debug_kernel
@pytest.mark.parametrize(
    ("mistakes", "reports"),
    [
        (["warn"], [b"WARNING: CPU"]),
        (["use_after_free"], [b"KASAN: slab-use-after-free"]),
        (["lock_order", "leak"], [b"circular locking", b"the kernel leaked memory"]),
    ],
)
def test_a_complaint_of_the_debug_kernel_fails_the_run(mistakes, reports):
    module = BUILD / "guest-debug/faulty/faulty.ko"
    result = run("--debug", "--link", "local", "--", "/bin/busybox", "insmod", module, *mistakes)
    assert result.returncode == 125
    for report in [*reports, b"kernel complained"]:
        assert report in result.stderr


@pytest.mark.guest
def test_the_time_limit_ends_the_guest():
    result = run("--timeout", "1", "--", "sleep", "1000")
    assert result.returncode == 124
    assert b"still running" in result.stderr


@pytest.mark.guest
def test_shows_why_weftd_failed():
    result = run("--weftd-arg=--engine=abacus", "--", "true")
    assert result.returncode == 125
    assert b"abacus" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--link", "usb", "--", "true"], b"pci or local"),
        (["--share", __file__, "--", "true"], b"is not a folder"),
        (["--timeout", "soon", "--", "true"], b"positive number"),
        (["--share"], b"needs a value"),
        (["--"], b"no command"),
    ],
)
def test_refuses_a_wrong_call(arguments, cause):
    result = run(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr
