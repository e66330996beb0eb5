# SPDX-License-Identifier: MIT
"""Has make build the library, the command and the extension module for a wheel."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Make(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("In place of an editable install: make python, and PYTHONPATH=build/python")
        headers = shlex.join(["-isystem", sysconfig.get_path("include")])
        if not shutil.which("make"):
            check = [".ci/check-build-deps", "--python", headers, os.environ.get("CC", "cc")]
            sys.exit(subprocess.call(check, cwd=self.root))

        folder = os.environ.get("O", "build")
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        command = ["make", jobs, f"O={folder}", f"PYTHON_CFLAGS={headers}", "python-stage"]
        # make has said why, and a traceback would only bury that.
        if status := subprocess.call(command, cwd=self.root):
            sys.exit(status)
        for file in Path(self.root, folder, "stage").iterdir():
            build_data["force_include"][str(file)] = f"weft/{file.name}"
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")
