# SPDX-License-Identifier: MIT
"""Lists what an interface promises, as the compiler, the linker and the programs report it."""

import enum
import inspect
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from elftools.elf.elffile import ELFFile

# From a kind and a name, such as "member weft_job.flags", to what must stay true of it.
Facts = dict[str, str]
Entry = Any  # of DWARF

OURS = re.compile(r"(drm_(ioctl_)?)?weft_", re.IGNORECASE)
# Goes before a name in the probe, which has the compiler evaluate a macro or spell a prototype.
PROBE = "probe_"


def _run(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _name(entry: Entry) -> str:
    name = entry.attributes.get("DW_AT_name")
    return name.value.decode() if name else ""


def _number(entry: Entry, attribute: str) -> int:
    return int(entry.attributes[f"DW_AT_{attribute}"].value)


def _target(entry: Entry) -> Entry:
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def _lengths(array: Entry) -> list[int]:
    bounds = (axis.attributes.get("DW_AT_upper_bound") for axis in array.iter_children())
    return [bound.value + 1 if bound else 0 for bound in bounds]


def _size(entry: Entry) -> int:
    if "DW_AT_byte_size" in entry.attributes:
        return _number(entry, "byte_size")
    size = _size(_target(entry))
    for length in _lengths(entry) if entry.tag == "DW_TAG_array_type" else ():
        size *= length
    return size


def _spell(entry: Entry) -> str:
    """A type, with each qualifier after what it applies to."""
    if entry is None:
        return "void"
    kind = entry.tag.removeprefix("DW_TAG_").removesuffix("_type")
    match kind:
        case "base" | "typedef":
            return _name(entry)
        case "structure" | "union" | "enumeration" if _name(entry):
            return f"{kind.removesuffix('ure').removesuffix('eration')} {_name(entry)}"
        case "pointer":
            return f"{_spell(_target(entry))} *"
        case "const" | "volatile":
            return f"{_spell(_target(entry))} {kind}"
        case "array":
            return _spell(_target(entry)) + "".join(f"[{n}]" for n in _lengths(entry))
        case "subroutine":
            parameters = ", ".join(map(_spell, entry.iter_children()))
            return f"{_spell(_target(entry))} ({parameters})"
        case "formal_parameter":
            return _spell(_target(entry))
        case "unspecified_parameters":
            return "..."
    raise ValueError(f"a public header has a {kind} that cannot be recorded: give it a name")


def _entry_facts(entry: Entry, versions: dict[str, str]) -> Iterator[tuple[str, str]]:
    name = _name(entry)
    if entry.tag == "DW_TAG_enumeration_type":
        for item in entry.iter_children():
            if OURS.match(constant := _name(item).removeprefix(PROBE)):
                yield f"constant {constant}", str(_number(item, "const_value"))
    elif name.startswith(PROBE):
        name = name.removeprefix(PROBE)
        yield f"function {name}", f"{versions[name]} {_spell(_target(_target(entry)))}"
    elif not OURS.match(name) or "DW_AT_declaration" in entry.attributes:
        return
    elif entry.tag == "DW_TAG_typedef":
        yield f"typedef {name}", _spell(_target(entry))
    elif entry.tag in ("DW_TAG_structure_type", "DW_TAG_union_type"):
        yield f"struct {name}", str(_size(entry))
        for member in entry.iter_children():
            in_union = entry.tag == "DW_TAG_union_type"
            start = 0 if in_union else _number(member, "data_member_location")
            place = f"{start}..{start + _size(_target(member))}"
            yield f"member {name}.{_name(member)}", f"{place} {_spell(_target(member))}"


def of_c(headers: Sequence[Path], flags: Sequence[str], library: Path) -> Facts:
    """Constants, types and layouts from `headers`, and the prototypes of what `library` exports."""
    symbols = _run("nm", "--dynamic", "--defined-only", library)
    versions = dict(re.findall(r" T (\w+)@@(\S+)", symbols))
    source = "".join(f'#include "{header}"\n' for header in headers)
    macros = _run("gcc", *flags, "-E", "-dM", "-x", "c", "-", stdin=source)
    facts = {}
    for name, parameters, body in re.findall(r"^#define (\w+)(\S*) (.+)", macros, re.MULTILINE):
        if not OURS.match(name):
            continue
        # Only an integer can be evaluated so, and the others are taken as they are written.
        if parameters or re.match(r'"|\d+\.', body):
            facts[f"macro {name}"] = (parameters + body).replace(" ", "")
        else:
            source += f"enum {{ {PROBE}{name} = {name} }};\n"
    source += "".join(f"__typeof__({name}) *{PROBE}{name};\n" for name in versions)

    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder) / "probe.so"
        debug = ["-g", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib"]
        _run("gcc", *flags, *debug, "-o", probe, "-x", "c", "-", stdin=source)
        with probe.open("rb") as file:
            for unit in ELFFile(file).get_dwarf_info().iter_CUs():
                for entry in unit.get_top_DIE().iter_children():
                    facts.update(_entry_facts(entry, versions))
    return facts


def of_command(program: Path) -> Facts:
    """The commands of `program` and their options, from its help."""
    facts = {}
    for command in re.findall(r"^  (\w+) ", _run(program, "--help"), re.MULTILINE):
        facts[f"command {command}"] = "exists"
        text = _run(program, command, "--help")
        for short, name, value in re.findall(r"^ +(?:(-\w), )?(--\S+) (\S*)", text, re.MULTILINE):
            for spelling in filter(None, (short, name)):
                facts[f"option {command} {spelling}"] = "value" if value else "flag"
    return facts


def _python_facts(path: str, item: Any) -> Iterator[tuple[str, str]]:
    yield f"python {path}", str(item.value) if isinstance(item, enum.Enum) else "exists"
    if inspect.isfunction(item) or inspect.ismethod(item):
        for place, each in enumerate(inspect.signature(item).parameters.values()):
            how = "keyword" if each.kind is each.KEYWORD_ONLY else f"place {place}"
            if each.name != "self":
                optional = "" if each.default is each.empty else ", optional"
                yield f"parameter {path}({each.name})", how + optional
    elif inspect.isclass(item):
        fields = getattr(item, "_fields", ())
        for name in {*vars(item), *vars(item).get("__annotations__", ())}:
            if name in fields:
                yield f"python {path}.{name}", f"place {fields.index(name)}"
            elif name == "__init__" or not name.startswith("_"):
                yield from _python_facts(f"{path}.{name}", getattr(item, name, None))


def of_python(module: ModuleType) -> Facts:
    """The names that `module` exports, with their members and parameters."""
    facts: Facts = {}
    for name in module.__all__:
        facts.update(_python_facts(f"{module.__name__}.{name}", getattr(module, name)))
    return facts
