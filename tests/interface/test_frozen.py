# SPDX-License-Identifier: MIT
"""The public interface only grows, and the check of that tells growth from breakage."""

import subprocess
from types import ModuleType

import pytest

import describe
import frozen


@pytest.fixture(scope="module")
def current():
    return frozen.current()


def test_nothing_is_removed_or_changed(current):
    assert list(frozen.breaks(frozen.recorded(), current)) == []


def test_additions_are_recorded(current):
    assert current == frozen.recorded(), "run `make record-interface`"


SAMPLE = """
#include <linux/ioctl.h>
#include <stddef.h>
#include <stdint.h>
#define WEFT_FLAG (1u << 2)
#define WEFT_OPSET 27
#define WEFT_NAME "weft"
enum weft_kind { WEFT_FIRST, WEFT_SECOND };
struct weft_pair { uint32_t left; uint32_t right; };
struct weft_options { size_t size; uint8_t small; uint32_t reserved; const char *name; };
struct drm_weft_limits { uint64_t most; };
struct drm_weft_wait { struct drm_weft_limits limits; };
#define DRM_IOCTL_WEFT_WAIT _IOW('d', 0x41, struct drm_weft_wait)
typedef void weft_fn(int status);
int weft_open(const struct weft_options *options, uint32_t flags) { return 0; }
void weft_close(void) {}
/* versions */
WEFT_1 { global: weft_open; weft_close; local: *; };
"""


def c_facts(folder, text):
    header, script, library = folder / "sample.h", folder / "sample.map", folder / "sample.so"
    for path, part in zip((header, script), text.split("/* versions */"), strict=True):
        path.write_text(part)
    link = ["-shared", "-nostdlib", f"-Wl,--version-script={script}", "-o", library]
    subprocess.run(["gcc", *link, "-x", "c", header], check=True)
    return describe.of_c([header], [], library)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return c_facts(tmp_path_factory.mktemp("sample"), SAMPLE)


@pytest.mark.parametrize(
    ("before", "after", "blamed"),
    [
        ("weft_close; ", "", "function weft_close"),
        ("WEFT_1", "WEFT_2", "function weft_open"),
        ("uint32_t flags", "uint64_t flags", "function weft_open"),
        ("const struct", "struct", "function weft_open"),
        ("void weft_close(void) {}", "int weft_close(void) { return 0; }", "function weft_close"),
        ("int status", "int status, void *context", "typedef weft_fn"),
        ("1u << 2", "1u << 3", "constant WEFT_FLAG"),
        ("#define WEFT_FLAG", "#define WEFT_OTHER", "constant WEFT_FLAG"),
        ("OPSET 27", "OPSET 26", "constant WEFT_OPSET"),
        ('"weft"', '"warp"', "macro WEFT_NAME"),
        ("WEFT_FIRST,", "WEFT_FIRST, WEFT_BETWEEN,", "constant WEFT_SECOND"),
        ("0x41", "0x42", "constant DRM_IOCTL_WEFT_WAIT"),
        ("_IOW", "_IOWR", "constant DRM_IOCTL_WEFT_WAIT"),
        ("left; uint32_t right", "right; uint32_t left", "member weft_pair.left"),
        ("uint32_t left", "int32_t left", "member weft_pair.left"),
        (" uint32_t right;", "", "member weft_pair.right"),
        ("right;", "right; uint32_t third;", "struct weft_pair"),
        ("small;", "small; uint8_t in_a_hole;", "member weft_options.in_a_hole"),
        ("most;", "most; uint64_t least;", "member drm_weft_wait.limits"),
    ],
)
def test_a_break_is_caught(sample, tmp_path, before, after, blamed):
    found = list(frozen.breaks(sample, c_facts(tmp_path, SAMPLE.replace(before, after))))
    assert any(line.startswith(f"{blamed} ") for line in found), found


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("/* versions */", "void weft_more(void) {} /* versions */ WEFT_2 { weft_more; };"),
        ("WEFT_SECOND", "WEFT_SECOND, WEFT_THIRD"),
        ("OPSET 27", "OPSET 28\n#define WEFT_NEW 1"),
        ("*name;", "*name; uint64_t more;"),
        ("uint32_t reserved", "_Alignas(4) uint16_t more; uint16_t reserved"),
        ("limits limits;", "limits limits; uint64_t more;"),
        ("typedef", "struct weft_new { int first; }; typedef"),
    ],
)
def test_an_addition_is_allowed_and_seen(sample, tmp_path, before, after):
    grown = c_facts(tmp_path, SAMPLE.replace(before, after))
    assert list(frozen.breaks(sample, grown)) == []
    assert grown.keys() - sample.keys()


def test_an_option_may_not_go_or_lose_its_value(current):
    assert current["option run -i"] == current["option bench --runs"] == "value"
    changed = current | {"option bench --runs": "flag", "option run --new": "flag"}
    del changed["option run -i"]
    assert sorted(frozen.breaks(current, changed)) == [
        "option bench --runs was value, and is flag",
        "option run -i was value, and is gone",
    ]


@pytest.mark.parametrize(
    ("function", "allowed"),
    [
        (lambda a, b=0, *, c=0: None, True),
        (lambda a, b=0, *, c: None, False),
        (lambda a, b: None, False),
        (lambda a, c=0, b=0: None, False),
        (lambda a: None, False),
    ],
)
def test_a_python_function_may_gain_only_optional_parameters(function, allowed):
    def facts(run):
        module = ModuleType("sample")
        module.__all__, module.run = ["run"], run
        return describe.of_python(module)

    assert allowed != bool(list(frozen.breaks(facts(lambda a, b=0: None), facts(function))))
