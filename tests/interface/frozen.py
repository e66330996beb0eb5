# SPDX-License-Identifier: MIT
"""Records the public interface in frozen.txt, provided that it has only grown."""

import argparse
import importlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import describe
from binding import weft
from describe import Facts
from harness import BUILD, ROOT

RECORD = Path(__file__).with_name("frozen.txt")
HEADING = "# What only grows. `make record-interface` writes this file; see docs/testing.md.\n"

# They count or number what the interface has, so they rise with it.
RISING = {
    "DRM_WEFT_VERSION_MINOR",
    "WEFT_ALL_EVENTS",
    "WEFT_CMD_VERSION",
    "WEFT_LINK_VERSION",
    "WEFT_NR_KERNELS",
    "WEFT_OPSET",
}
# The release, and the constructors that only the package calls.
UNFROZEN = re.compile(r" WEFT_VERSION$| weft\.(Cache|Event|Listener)\.__init__")
IOCTL_SIZE_BITS = 0x3FFF << 16
SPARE = re.compile(r"member \w+\.(reserved|pad)\d*")


def current() -> Facts:
    headers = [*sorted(ROOT.glob("uapi/*.h")), ROOT / "libuser/include/weft/weft.h"]
    flags = subprocess.check_output(["pkg-config", "--cflags", "libdrm"], text=True).split()
    facts = describe.of_c(headers, [f"-I{ROOT}/libuser/include", *flags], BUILD / "libweft.so")
    facts |= describe.of_command(BUILD / "weft")
    for module in (weft, importlib.import_module("weft.ort")):
        facts |= describe.of_python(module)
    return {key: fact for key, fact in facts.items() if not UNFROZEN.search(key)}


def recorded() -> Facts:
    lines = RECORD.read_text().removeprefix(HEADING).splitlines()
    return {key: fact for key, _, fact in (line.partition(": ") for line in lines)}


def _span(member: str) -> tuple[int, int]:
    start, _, end = member.split()[0].partition("..")
    return int(start), int(end)


def _may_become(key: str, now: str | None, old: Facts) -> bool:
    kind, _, name = key.partition(" ")
    if SPARE.fullmatch(key):
        return True
    if now is None or kind not in ("struct", "constant") or int(now) < int(old[key]):
        return False
    if kind == "struct":
        # Its caller states its size: in the struct, in a DRM ioctl's number, or as a stride.
        return old.get(f"member {name}.size") == "0..8 size_t" or name.startswith("drm_weft_")
    if name.startswith("DRM_IOCTL_"):
        return not (int(now) ^ int(old[key])) & ~IOCTL_SIZE_BITS
    return name in RISING


def _has_room(key: str, member: str, old: Facts) -> bool:
    """Old programs have zeros only in spare members. What lies in a hole is anyone's guess."""
    struct = key.removeprefix("member ").partition(".")[0]
    start, end = _span(member)
    spares = (_span(old[k]) for k in old if SPARE.fullmatch(k) and f" {struct}." in k)
    return start >= int(old.get(f"struct {struct}", 0)) or any(
        first <= start and end <= last for first, last in spares
    )


def breaks(old: Facts, new: Facts) -> Iterator[str]:
    """The ways in which `new` fails a program that was written or built for `old`."""
    for key, fact in old.items():
        if new.get(key) != fact and not _may_become(key, new.get(key), old):
            yield f"{key} was {fact}, and is {new.get(key, 'gone')}"
    for key in sorted(new.keys() - old.keys()):
        kind, _, name = key.partition(" ")
        if kind == "member" and not _has_room(key, new[key], old):
            yield f"{key} is new, and neither at the end nor in a spare member's place"
        is_required = kind == "parameter" and not new[key].endswith("optional")
        if is_required and f"python {name.partition('(')[0]}" in old:
            yield f"{key} is new, and has no default"


def _order(line: tuple[str, str]) -> tuple[str, int]:
    """By name, with a struct's members after it in their order."""
    key, fact = line
    kind, _, name = key.partition(" ")
    if kind == "member":
        return f"struct {name.partition('.')[0]}", _span(fact)[0]
    return (f"python {name}" if kind == "parameter" else key), -1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--force", action="store_true", help="also record what breaks programs")
    force = parser.parse_args().force
    facts = current()
    faults = list(breaks(recorded(), facts))
    for fault in faults:
        print(fault, file=sys.stderr)
    if faults and not force:
        return 1
    lines = (f"{key}: {fact}\n" for key, fact in sorted(facts.items(), key=_order))
    RECORD.write_text(HEADING + "".join(lines))
    return 0


if __name__ == "__main__":
    sys.exit(main())
