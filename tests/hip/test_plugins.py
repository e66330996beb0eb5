# SPDX-License-Identifier: MIT
"""The plug-ins as they ship, on the real runtimes, and what their loading says without a GPU."""

import os
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, ROOT, TIMEOUT_S
from tiny import parse, save

# The low byte of a code object's ELF flags.
MACHINES = {"gfx908": 0x30, "gfx90a": 0x3F, "gfx942": 0x4C, "gfx1030": 0x36, "gfx1100": 0x41}
EM_AMDGPU = 224
FAMILIES = [path.stem for path in ROOT.glob("firmware/hip/kernels/*.hip")]
NO_GPU = {name: value for name, value in os.environ.items() if name != "WEFT_ENGINE_DIR"} | {
    "HIP_VISIBLE_DEVICES": "-1",
    "CUDA_VISIBLE_DEVICES": "-1",
}


def plugin(make):
    [path] = BUILD.glob(f"libweft-hip-{make}.so.*")
    return path


def needed(path):
    return subprocess.check_output(["readelf", "-d", path], text=True)


def weftd_refusal(folder, weftd=BUILD / "weftd", **env):
    command = [weftd, "--engine", "hip", "--socket", folder / "socket"]
    result = subprocess.run(
        command, env=NO_GPU | env, capture_output=True, text=True, timeout=TIMEOUT_S, check=False
    )
    assert result.returncode == 1
    assert not (folder / "socket").exists()
    return result.stderr


@pytest.mark.parametrize(("target", "machine"), MACHINES.items())
def test_the_amd_plugin_holds_every_code_object(target, machine):
    whole = plugin("amd").read_bytes()
    assert FAMILIES
    for family in FAMILIES:
        code = (BUILD / "gpu-code" / target / f"{family}.co").read_bytes()
        assert struct.unpack_from("<H", code, 18) == (EM_AMDGPU,)
        assert code[48] == machine
        assert code in whole


def test_only_the_plugins_need_a_runtime():
    assert "libamdhip64.so" in needed(plugin("amd"))
    if shutil.which("nvcc"):
        assert "libcuda.so.1" in needed(plugin("nvidia"))
    for name in ("libweft.so", "weft", "weftd"):
        assert "hip" not in needed(BUILD / name)
        assert "cuda" not in needed(BUILD / name)


def test_no_gpu(tmp_path):
    assert "the hip engine cannot start. AMD: no GPU found." in weftd_refusal(tmp_path)


def test_no_rocm(tmp_path):
    code = plugin("amd").read_bytes().replace(b"libamdhip64.so", b"libnothing6.so")
    (tmp_path / plugin("amd").name).write_bytes(code)
    message = weftd_refusal(tmp_path, WEFT_ENGINE_DIR=tmp_path)
    assert "AMD: ROCm is not installed (no libnothing6.so." in message
    assert "NVIDIA: not in this build" in message


def test_a_damaged_plugin_is_named(tmp_path):
    (tmp_path / plugin("amd").name).write_text("not a library")
    message = weftd_refusal(tmp_path, WEFT_ENGINE_DIR=tmp_path)
    assert f"{plugin('amd').name}: file too short" in message


def test_installed_programs_find_the_plugin(tmp_path):
    env = {name: value for name, value in NO_GPU.items() if not name.startswith("MAKE")}
    places = [f"DESTDIR={tmp_path}", "PREFIX=/opt", "LIBDIR=/opt/lib/triplet"]
    command = ["make", f"O={os.path.relpath(BUILD, ROOT)}", "install", *places]
    subprocess.run(command, env=env, cwd=ROOT, capture_output=True, check=True)
    assert "AMD: no GPU found" in weftd_refusal(tmp_path, tmp_path / "opt/bin/weftd")

    model = save(parse("(float x) => (float y)", "y = Neg(x)"), tmp_path)
    command = [tmp_path / "opt/bin/weft", "run", model, "--engine", "hip", "--random"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "AMD: no GPU found" in result.stderr


def test_only_weftds_worker_opens_the_gpu(tmp_path):
    socket = tmp_path / "socket"
    command = [BUILD / "asan/weftd", "--engine", "hip", "--socket", socket]
    env = NO_GPU | {"WEFT_ENGINE_DIR": BUILD / "asan/hip-double"}
    with subprocess.Popen(command, env=env) as weftd:
        try:
            while not socket.exists():
                assert weftd.poll() is None
                time.sleep(0.02)
            worker = int(subprocess.check_output(["pgrep", "-P", str(weftd.pid)]))
            assert "libweft-hip" in Path(f"/proc/{worker}/maps").read_text()
            assert "libweft-hip" not in Path(f"/proc/{weftd.pid}/maps").read_text()
        finally:
            weftd.terminate()
    assert weftd.returncode == 0
