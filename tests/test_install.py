# SPDX-License-Identifier: MIT
"""What `make install` gives a user, and what plain `make` says when a dependency is missing."""

import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT

# A space, and a library folder that is not the default, as in Debian's multiarch layout.
STAGE = "the stage"
PREFIX = "opt/weft"
LIBDIR = f"{PREFIX}/lib/triplet"
HEADERS = sorted(
    path.name for folder in ("libuser/include/weft", "uapi") for path in (ROOT / folder).glob("*.h")
)
ENV = {
    name: value
    for name, value in os.environ.items()
    if name not in ("MAKEFLAGS", "MAKELEVEL", "LD_LIBRARY_PATH")
} | {"WEFT_DEVICE": "embedded"}


def run(*command, stdin=None, **env):
    result = subprocess.run(
        command, input=stdin, env=ENV | env, cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Installed in one place and then moved, as a package is."""
    folder = tmp_path_factory.mktemp("install")
    places = [f"DESTDIR={folder / STAGE}", f"PREFIX=/{PREFIX}", f"LIBDIR=/{LIBDIR}"]
    run("make", f"O={os.path.relpath(BUILD, ROOT)}", "install", *places)
    return (folder / STAGE).rename(folder / "root")


def pkg_config(root, *args):
    where = {"PKG_CONFIG_PATH": root / LIBDIR / "pkgconfig", "PKG_CONFIG_SYSROOT_DIR": root}
    return run("pkg-config", *args, "weft", **where).split()


def test_files(root):
    [version] = pkg_config(root, "--modversion")
    libraries = ["libweft.so", "libweft.so.0", f"libweft.so.{version}", "pkgconfig/weft.pc"]
    libraries += [path.name for path in BUILD.glob(f"libweft-hip-*.so.{version}")]
    assert {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} == {
        f"{PREFIX}/bin/weft",
        f"{PREFIX}/bin/weftd",
        f"{PREFIX}/share/man/man1/weft.1",
        f"{PREFIX}/share/man/man8/weftd.8",
        *(f"{PREFIX}/include/weft/{name}" for name in HEADERS),
        *(f"{LIBDIR}/{name}" for name in libraries),
    }
    assert "soname: [libweft.so.0]" in run("readelf", "-d", root / LIBDIR / "libweft.so", LANG="C")


def test_programs_run_from_any_prefix(root):
    weft = root / PREFIX / "bin/weft"
    [library] = re.findall(r"libweft\.so\.0 => (\S+)", run("ldd", weft))
    assert os.path.samefile(library, root / LIBDIR / "libweft.so.0")
    assert "embedded" in run(weft, "devices")
    assert "weftd" in run(root / PREFIX / "bin/weftd", "--help")


def test_examples_build_through_pkg_config(root, tmp_path):
    sources = list(ROOT.glob("libuser/examples/*.c"))
    assert sources
    for source in sources:
        program = tmp_path / source.stem
        run("gcc", "-o", program, source, *pkg_config(root, "--cflags", "--libs"))
        output = run(program, LD_LIBRARY_PATH=root / LIBDIR)
        assert output
        assert output == run(BUILD / f"example-{source.stem}")


@pytest.mark.parametrize(("compiler", "language"), [("gcc", "c"), ("g++", "c++")])
@pytest.mark.parametrize("header", HEADERS)
def test_header_compiles_alone(root, header, compiler, language):
    flags = [f"-std={language}11", "-Wall", "-Wextra", "-Werror", *pkg_config(root, "--cflags")]
    if header == "weft_accel.h":
        flags += run("pkg-config", "--cflags", "libdrm").split()
    source = f"#include <weft/{header}>\n" * 2
    run(compiler, *flags, "-fsyntax-only", "-x", language, "-", stdin=source)


def test_exports_are_what_the_headers_declare(root, tmp_path):
    source = "".join(f"#include <weft/{h.name}>\n" for h in ROOT.glob("libuser/include/weft/*.h"))
    listing = tmp_path / "prototypes"
    flags = ["-fsyntax-only", "-aux-info", listing, *pkg_config(root, "--cflags")]
    run("gcc", *flags, "-x", "c", "-", stdin=source)
    declared = set(re.findall(r"/include/weft/.*? extern [^(]*?(\w+) \(", listing.read_text()))

    table = run("nm", "-D", "--defined-only", root / LIBDIR / "libweft.so")
    symbols = [line.split() for line in table.splitlines()]
    exported = [name.partition("@@") for _, kind, name in symbols if kind != "A"]
    assert {name for name, _, _ in exported} == declared
    assert all(version.startswith("WEFT_") for _, _, version in exported)


def test_make_names_a_missing_dependency(tmp_path):
    env = ENV | {"PKG_CONFIG_LIBDIR": tmp_path, "PKG_CONFIG_PATH": ""}
    command = ["make", f"O={tmp_path}", "-j2"]
    result = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode
    assert "apt-get install libdrm-dev" in result.stderr
    assert not list(tmp_path.rglob("*.o"))
