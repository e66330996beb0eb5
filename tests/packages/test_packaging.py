# SPDX-License-Identifier: MIT
"""The quick checks of the packages. `make test-packages` tries them on fresh systems."""

import os
import re
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, weft

ENV = {name: text for name, text in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL")}
ENV |= {"O": os.path.relpath(BUILD, ROOT), "WEFT_DEVICE": "embedded"}
VERSION = weft("--version").stdout.split()[1]


def run(*command, cwd=ROOT, **env):
    return subprocess.run(
        command, cwd=cwd, env=ENV | env, capture_output=True, text=True, check=False
    )


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_packages_are_this_releases():
    assert (ROOT / "debian/changelog").read_text().startswith(f"weft ({VERSION}) ")
    for name in (f"libweft-hip-amd{VERSION}", f"libweft-hip-nvidia{VERSION}"):
        assert f"Package: {name}\n" in (ROOT / "debian/control").read_text()
        assert (ROOT / f"debian/{name}.install").exists()


def test_build_depends_has_all_that_the_build_checks():
    checked = re.findall(r"\bneed ([a-z]\S+)", (ROOT / ".ci/check-build-deps").read_text())
    [field] = re.findall(
        r"^Build-Depends:(.*?)^\S", (ROOT / "debian/control").read_text(), re.M | re.S
    )
    assert set(checked) - set(re.findall(r"[\w.+-]+", field)) == {"gcc", "libc6-dev", "make"}


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text.replace("\\-", "-")))


def test_the_manuals_have_every_command_and_option():
    page = (ROOT / "docs/man/weft.1").read_text()
    commands = re.findall(r"^  (\w+) ", weft("--help").stdout, re.MULTILINE)
    section = page[page.index(".SH COMMANDS") : page.index(".SH OPTIONS")]
    assert re.findall(r"^\.BI? (\w+)", section, re.MULTILINE) == commands
    helps = [weft("--help").stdout] + [weft(command, "--help").stdout for command in commands]
    assert options_in(page) == options_in(" ".join(helps))
    page = (ROOT / "docs/man/weftd.8").read_text()
    assert options_in(page) == options_in(output(BUILD / "weftd", "--help"))


def test_the_dkms_source_is_whole(tmp_path):
    output("make", "install-dkms", f"DESTDIR={tmp_path}")
    source = tmp_path / f"usr/src/weft-{VERSION}"
    names = {path.name for path in source.rglob("*")}
    objects = re.findall(r"(\w+)\.o\b", (source / "Kbuild").read_text())
    assert {f"{name}.c" for name in objects} - names == {"weft.c"}
    for path in source.rglob("*.[ch]"):
        assert set(re.findall(r'#include "(.*)"', path.read_text())) <= names


@pytest.mark.parametrize(
    "release", ["6.1.0-40-amd64", "6.11.9", "5.15.0", "6.12.5+deb12", "7.0-rc1"]
)
def test_dkms_passes_over_old_kernels(release):
    script = ". debian/weft-dkms.dkms; [[ $0 =~ $BUILD_EXCLUSIVE_KERNEL ]]"
    assert (run("bash", "-c", script, release).returncode == 0) == release.startswith(("6.12", "7"))


def test_missing_python_headers_are_named():
    result = run("make", "python-stage", "PYTHON_CFLAGS=-isystem /nonexistent")
    assert result.returncode
    assert "apt-get install python3-dev" in result.stderr


def test_the_wheel_works_by_itself(tmp_path):
    pip = [sys.executable, "-m", "pip", "-q"]
    output(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ".")
    [wheel] = tmp_path.glob(f"weft-{VERSION}-cp311-abi3-*.whl")
    output(*pip, "install", "--no-deps", "--no-index", "--target", tmp_path / "site", wheel)
    assert (tmp_path / "site/weft/py.typed").exists()

    elsewhere = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path / "site")}
    script = "import weft; weft.Device(); print(open('/proc/self/maps').read())"
    maps = output(sys.executable, "-c", script, **elsewhere)
    assert set(re.findall(r"\S*libweft\S*", maps)) == {str(tmp_path / "site/weft/libweft.so.0")}
    assert "embedded" in output(tmp_path / "site/bin/weft", "devices", **elsewhere)
