# SPDX-License-Identifier: MIT
"""Writes first inputs for ring_fuzz.c: scripts that leave many jobs unanswered."""

import sys
from pathlib import Path

SERVE, SEND = 6, 10
MAP, LOAD, QUEUE, JOB = 0, 2, 3, 8

SET_UP = [SEND, MAP, 0, 0, SEND, LOAD, 0, 0, SEND, QUEUE, 0, 1]
ADMITTED = [SEND, JOB, 0, 0]
REFUSED = [SEND, JOB, 0, 1]  # there is no buffer 1

for name, job in (("admitted", ADMITTED), ("refused", REFUSED)):
    script = SET_UP + ADMITTED + [*job, SERVE] * 200
    Path(sys.argv[1], name).write_bytes(bytes(script))
