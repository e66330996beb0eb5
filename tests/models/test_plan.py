# SPDX-License-Identifier: MIT
"""weft plan: the files that it reads and writes, its verdicts and its messages."""

import csv
import itertools
import json
import random
import xml.etree.ElementTree as ET

import pytest
from onnx.helper import make_node

from harness import assert_refused, weft
from tiny import make_model, save, value

PLAIN = "id,lower,upper,size\nb1,0,3,4\nb2,3,9,4\nb3,0,9,4\nb4,9,21,4\nb5,0,21,4\n"
# No more than 4 bytes are ever alive, but it needs 5.
TIGHT = [(0, 1, 2), (0, 2, 2), (1, 3, 1), (1, 4, 1), (2, 4, 1), (3, 5, 2), (4, 5, 2), (2, 3, 1)]


def table(rows):
    lines = (f"{index},{lower},{upper},{size}\n" for index, (lower, upper, size) in enumerate(rows))
    return "id,lower,upper,size\n" + "".join(lines)


@pytest.fixture
def plan(tmp_path):
    def run(text, *args):
        (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return weft("plan", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *args)

    return run


def read_plan(path):
    """The rows of a plan, after checking that those alive together lie apart."""
    with path.open(newline="") as file:
        rows = [
            {key: text if key == "id" else int(text) for key, text in row.items()}
            for row in csv.DictReader(file)
        ]
    for a, b in itertools.permutations(rows, 2):
        if a["lower"] <= b["lower"] < a["upper"]:
            assert a["offset"] + a["size"] <= b["offset"] or b["offset"] + b["size"] <= a["offset"]
    return rows


def test_a_plan_is_reported_and_written_back(plan, tmp_path):
    report = json.loads(plan(PLAIN, "--json", "--capacity", 12).stdout)
    assert report.pop("plan_ms") > 0
    assert report == {
        "buffers": 5,
        "arena_bytes": 12,
        "lower_bound_bytes": 12,
        "proven_bound_bytes": 12,
        "unshared_bytes": 20,
        "optimal": True,
        "capacity_bytes": 12,
        "fits": True,
    }
    written = (tmp_path / "out.csv").read_text()
    assert [line.rsplit(",", 1)[0] for line in written.splitlines()] == PLAIN.splitlines()
    assert max(row["offset"] for row in read_plan(tmp_path / "out.csv")) == 8
    assert "12 bytes  (optimal)" in plan(written).stdout
    assert (tmp_path / "out.csv").read_text() == written


def test_alignments_are_kept(plan, tmp_path):
    result = plan("id,lower,upper,size,alignment\na,0,2,5,4\nb,0,2,5,6\nc,1,2,1,\n", "--json")
    assert json.loads(result.stdout)["arena_bytes"] == 11
    rows = read_plan(tmp_path / "out.csv")
    assert [(row["alignment"], row["offset"]) for row in rows] == [(4, 0), (6, 6), (1, 5)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",,\n"),
        PLAIN.rstrip(),
        "\t\n" + PLAIN.replace("\n", "\n \t \n"),
        PLAIN.replace("id,lower,upper,size", "ID,Lower,UPPER,Size"),
        "\n,,,\n" + PLAIN.replace("\n", '\n\n"",,,\n'),
        "\ufeff"
        + "".join('"' + '";"'.join(line.split(",")[::-1]) + '"\r\n' for line in PLAIN.split()),
    ],
)
def test_what_spreadsheets_save_gives_the_same_plan(plan, tmp_path, text):
    plan(PLAIN)
    expected = (tmp_path / "out.csv").read_text()
    (tmp_path / "out.csv").unlink()
    assert plan(text).stderr == ""
    assert (tmp_path / "out.csv").read_text() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: there is no header"),
        ("id,lower,size\n", 'line 1: the header has no "upper"'),
        ("id,lower,upper,size,Size\n", 'line 1: there are two "size" columns'),
        ("id,lower,upper,size,gaps\n", 'line 1: "gaps" is not a column'),
        (PLAIN + "x,0,1\n", 'line 7: the row has no "size"'),
        (PLAIN + "x,0,1,1,024\n", 'line 7: field 5, "024", has no column'),
        (PLAIN + '"x\ny",0,1,1\r\n\r\nz,0,1,1.2E+09\n', 'line 10: size "1.2E+09" is not a whole'),
        (PLAIN + "x,0,1,-4\n", "line 7: size -4 is less than 0"),
        (PLAIN + "x,5,1,4\n", "line 7: upper 1 is less than lower 5"),
        (PLAIN + f"x,0,{2**63},4\n", f"line 7: upper {2**63} does not fit"),
        (PLAIN + f"x,0,1,{2**60}\n", "line 7: the buffers' sizes add up to more than 2^60"),
        (PLAIN + "b2,0,1,4\n", 'line 7: id "b2" is already on line 3'),
        (PLAIN + 'x"y,0,1,4\n', "line 7: a quote is out of place"),
        (PLAIN + '"x,0,1,4\n', "line 7: a quote is not closed"),
        pytest.param(PLAIN + "x" * 99999, "line 7: a field passes 65536 bytes", id="long"),
        (PLAIN + "x,0,1,\x1b[2J\n", 'line 7: size "?[2J" is not'),
        (PLAIN.encode("utf-16"), "line 1: it has a zero byte"),
    ],
)
def test_anything_else_gives_the_line_and_the_cause(plan, tmp_path, text, message):
    (tmp_path / "out.csv").write_text("kept")
    result = plan(text)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert (tmp_path / "out.csv").read_text() == "kept"


def test_a_capacity_that_is_missed_is_proven_or_out_of_time(plan, tmp_path):
    for capacity, needed in (3, 4), (4, 5):
        result = plan(table(TIGHT), "--capacity", capacity)
        assert result.returncode == 1
        assert f"it is proven that at least {needed} are needed" in result.stderr

    rng = random.Random(1)
    rows = [(t, t + rng.randint(1, 60), rng.randint(1, 999)) for t in range(500)]
    bound = json.loads(plan(table(rows), "--json", "--time-limit", 0).stdout)["lower_bound_bytes"]
    (tmp_path / "out.csv").unlink()
    result = plan(table(rows), "--capacity", bound, "--time-limit", 0)
    assert result.returncode == 1
    assert "time ran out" in result.stderr
    assert not (tmp_path / "out.csv").exists()


def test_ids_stay_text(plan, tmp_path):
    ids = ["=1+1", "@x", "-2+3", "-7", 'a,"b"', " c;\nd", "<script>&]]>", "\x1b[2J\uffff", "é"]
    quoted = (each.replace('"', '""') for each in ids)
    text = "id,lower,upper,size\n" + "".join(f'"{each}",0,1,8\n' for each in quoted)
    assert plan(text, "--svg", tmp_path / "plan.svg").returncode == 0
    written = [row["id"] for row in read_plan(tmp_path / "out.csv")]
    assert written == ["'" + each for each in ids[:3]] + ids[3:]
    titles = [each.text for each in ET.parse(tmp_path / "plan.svg").findall(".//{*}title")]
    assert len(titles) == len(ids)
    assert titles[6].startswith("<script>&]]>: 8 bytes at ")
    assert titles[7].startswith("\\x1b[2J\\xef\\xbf\\xbf")


def test_the_picture_has_offsets_against_time(plan, tmp_path):
    plan(PLAIN, "--svg", tmp_path / "plan.svg")
    boxes = [each.attrib for each in ET.parse(tmp_path / "plan.svg").findall(".//{*}rect")]
    for row, box in zip(read_plan(tmp_path / "out.csv"), boxes, strict=True):
        assert float(box["x"]) == pytest.approx(100 + 40 * row["lower"])
        assert float(box["width"]) == pytest.approx(40 * (row["upper"] - row["lower"]))
        assert float(box["y"]) == pytest.approx(440 - (row["offset"] + 4) * 400 / 12, abs=0.01)


@pytest.mark.parametrize(
    "args", [("--capacity", "0"), ("--capacity", "1k"), ("--time-limit", "nan"), ("--streams", "2")]
)
def test_wrong_calls(plan, args):
    assert plan(PLAIN, *args).returncode == 2


def test_a_file_that_cannot_be_written_is_named(plan, tmp_path):
    for path in tmp_path / "none/plan.svg", "/dev/full":
        result = plan(PLAIN, "--svg", path)
        assert result.returncode == 1
        assert str(path) in result.stderr


@pytest.fixture
def model(tmp_path):
    """Two branches of two products each, and their product."""
    nodes = [
        make_node("MatMul", ["x", "x"], ["a"], "=<a>"),
        make_node("MatMul", ["a", "x"], ["b"], "b"),
        make_node("MatMul", ["y", "y"], ["c"], "c"),
        make_node("MatMul", ["c", "y"], ["d"], "d"),
        make_node("MatMul", ["b", "d"], ["z"], "z"),
    ]
    return save(make_model(nodes, [value("x", ["n", "n"]), value("y", [8, 8])], ["z"]), tmp_path)


def test_a_model_is_reported_written_and_drawn(model, tmp_path):
    out, svg = tmp_path / "out.csv", tmp_path / "out.svg"
    report = json.loads(
        weft("plan", model, "--shape", "x=8x8", "--json", "-o", out, "--svg", svg).stdout
    )
    sizes = [report[f"{name}_bytes"] for name in ("arena", "lower_bound", "unshared")]
    assert sizes == [3 * 256, 3 * 256, 4 * 256]
    assert 0 < report["plan_ms"] < report["load_ms"]
    assert [row["id"] for row in read_plan(out)] == ["'=<a>#0", "b#1", "c#2", "d#3"]
    assert ET.parse(svg).find(".//{*}title").text.startswith("=<a>#0: 256 bytes")
    assert json.loads(weft("plan", out, "--json").stdout)["lower_bound_bytes"] == 3 * 256


def test_a_time_limit_is_refused_for_a_model(model):
    assert_refused(weft("plan", model, "--time-limit", 1), "is for a CSV file", status=2)


def test_a_capacity_costs_a_model_its_streams_and_then_fails(model):
    def arena(*args):
        result = weft("plan", model, "--shape", "x=8x8", "--streams", 2, "--json", *args)
        return result.stderr or json.loads(result.stdout)["arena_bytes"]

    assert arena() == 4 * 256
    assert arena("--capacity", 1000) == 3 * 256
    assert "it is proven that no plan" in arena("--capacity", 700)
