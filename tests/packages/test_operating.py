# SPDX-License-Identifier: MIT
"""weft doctor, the CDI spec and Prometheus's figures, all from one guest."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from harness import BUILD, ROOT, TIMEOUT_S, assert_close, load_outputs, weft
from tiny import make_model, save, value

HERE = Path(__file__).parent
X = np.arange(6, dtype="f4").reshape(2, 3)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operate")
    image = folder / "image"
    (image / "other").mkdir(parents=True)
    for file in (BUILD / "weft", BUILD / "libweft.so.0", HERE / "contain"):
        shutil.copy(file, image)
    version = weft("--version").stdout.split()[1].encode()
    library = (BUILD / "libweft.so.0").read_bytes()
    other = library.replace(version + b"\0", b"9" * len(version) + b"\0")
    (image / "other/libweft.so.0").write_bytes(other)
    save(make_model([helper.make_node("Mul", ["x", "x"], ["y"])], [value("x")], ["y"]), image)
    np.save(image / "x.npy", X)

    options = ["--link", "local", "--share", folder, "--timeout", str(TIMEOUT_S)]
    env = {name: text for name, text in os.environ.items() if name != "WEFT_DEVICE"}
    command = [ROOT / "tests/vm/run", *options, HERE / "operate", folder]
    subprocess.run(command, env=env | {"O": str(BUILD)}, check=True)
    return folder


def outcome(results, name):
    return int((results / f"{name}.status").read_text()), (results / f"{name}.out").read_text()


def findings(text, status):
    return [check for check in json.loads(text)["checks"] if check["status"] == status]


@pytest.mark.guest
def test_doctor_on_a_healthy_host(results):
    status, text = outcome(results, "healthy")
    assert (status, findings(text, "warning")) == (0, [])
    assert [check["check"] for check in findings(text, "ok")] == ["versions", "embedded", "accel0"]


@pytest.mark.guest
def test_doctor_warns_of_mixed_versions(results):
    status, text = outcome(results, "versions")
    warnings = " ".join(check["finding"] for check in findings(text, "warning"))
    assert status == 0
    assert re.search("has loaded libweft 999.*accel0 has weftd", warnings)


@pytest.mark.guest
@pytest.mark.parametrize(
    ("fault", "subject", "fix"),
    [
        ("no-rule", "accel0", "udev rule"),
        ("no-group", "accel0", "usermod -aG users nobody"),
        ("no-node", "nodes", "--cdi"),
        ("no-weftd", "weftd", "systemctl start weftd"),
        ("no-module", "module", "modprobe weft"),
        ("old-kernel", "kernel", "linux-image-6.12"),
    ],
)
def test_doctor_finds_the_one_fault(results, fault, subject, fix):
    status, text = outcome(results, fault)
    [problem] = findings(text, "problem")
    assert (status, problem["check"]) == (1, subject)
    assert fix in problem["fix"]


def test_doctor_on_a_wrong_variable():
    result = weft("doctor", env=os.environ | {"WEFT_DEVICE": "gpu\033"})
    assert result.returncode == 1
    assert re.search(r"^ok +embedded +ran a job", result.stdout, re.MULTILINE)
    assert re.search(
        r"^problem +gpu\\x1b .*\n +Fix: unset WEFT_DEVICE", result.stdout, re.MULTILINE
    )


@pytest.mark.guest
def test_cdi_spec(results):
    """Runtimes refuse a member that they do not know, so this is the whole of it."""
    node = {"path": "/dev/accel/accel0", "type": "c", "major": 261, "minor": 0}
    node |= {"fileMode": 0o666, "permissions": "rw"}
    edits = {"env": ["WEFT_DEVICE=accel0"], "deviceNodes": [node]}
    assert json.loads(outcome(results, "cdi")[1]) == {
        "cdiVersion": "0.5.0",
        "kind": "weft.local/accel",
        "devices": [{"name": name, "containerEdits": edits} for name in ("accel0", "all")],
    }
    assert outcome(results, "no-cdi") == (1, "")


@pytest.mark.guest
def test_a_container_needs_only_the_spec(results):
    status, text = outcome(results, "container")
    assert (status, json.loads(text)["device"]["name"]) == (0, "accel0")
    assert_close(load_outputs(results / "out"), [X * X], 0)
    files = "/: bin dev lib lib64 sbin usr work /dev: accel /dev/accel: accel0"
    assert (results / "files").read_text().split() == files.split()


@pytest.mark.guest
def test_prometheus(results):
    status, text = outcome(results, "prometheus")
    types = dict(re.findall(r"^# TYPE (\w+) (counter|gauge)$", text, re.MULTILINE))
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    samples = [re.fullmatch(r"(\w+)\{(.*)\} ([\d.]+)", line).groups() for line in lines]
    assert (status, [name for name, _, _ in samples]) == (0, list(types))
    assert all(name.endswith("_total") == (kind == "counter") for name, kind in types.items())
    assert samples[0] == ("weft_device_ready", 'device="accel0"', "1")
    assert len(samples) == 8
    for _, labels, number in samples[1:]:
        assert labels.startswith(r'device="accel0",name="a\"\\\\x0a\\xff",pid="')
        assert float(number) == 0
