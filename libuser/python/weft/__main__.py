# SPDX-License-Identifier: MIT
"""Becomes the `weft` command, which the package carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores it, and so would the command.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("weft"), ["weft", *sys.argv[1:]])


if __name__ == "__main__":
    main()
