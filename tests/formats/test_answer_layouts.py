"""Answers as a table of stages, as a grid, and as `solve` prints them."""

import io
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from exactdp import MDP, InputError, save, verify
from exactdp.formats.answers import read_answer
from tests.cli.conftest import command  # noqa: F401
from tests.cli.test_options import run  # noqa: F401
from tests.verification.test_criteria import CLINIC, STAGES

PLAN = [["strong", "wait"], ["strong", "wait"], ["mild", "wait"]]
SWING = MDP({"a": {"go": [(1, "b", 3)]}, "b": {"go": [(1, "a", 1)]}}).with_average()


def yard():
    """Five cells around a wall at (1, 1). The way leads clockwise to an exit that pays 16."""
    way = {(1, 0): ("up", (0, 0)), (0, 0): ("right", (0, 1)), (0, 1): ("right", (0, 2))}
    way |= {(0, 2): ("down", (1, 2))}
    table = {s: {"left": [(1, s, 0)], a: [(1, t, 0)]} for s, (a, t) in way.items()}
    return MDP(table | {(1, 2): {"right": [(1, (1, 2), 16, True)]}}, 0.5)


LINE = MDP([[[(1, s, 0)], [(1, s + 1, int(s == 4))]] for s in range(5)] + [[]], 0.5)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.fixture
def judged(tmp_path):
    def judged(mdp, part, content):
        file = tmp_path / "answer"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return verify(mdp, **{part: read_answer(mdp, file, part)})

    return judged


@pytest.mark.parametrize(
    ("part", "content"),
    [
        ("values", "state,value\nwell,2.8\nill,0.75"),
        ("values", str(STAGES)),
        ("values", str(np.array(STAGES))),
        ("values", npy(STAGES)),
        ("values", "2.8 0.75\n1.9 0.5\n1 0.25\n0 0"),
        ("values", "2,8;0,75\n1,9;0,5\n1;0,25\n0;0"),
        ("values", "time,ill,well\n0,0.75,2.8\n1,0.5,1.9\n2,0.25,1\n3,0,0"),
        ("values", "ill,note,t,well\n0.75,a,0.0,2.8\n0.5,b,1.0,1.9\n0.25,c,2.0,1\n0,d,3.0,0"),
        ("values", ",0,1\n0,2.8,0.75\n1,1.9,0.5\n2,1,0.25\n3,0,0"),
        (
            "values",
            "state,time,value\nwell,0,2.8\nwell,1,1.9\nwell,2,1\nwell,3,0\n"
            "ill,0,0.75\nill,1,0.5\nill,2,0.25\nill,3,0",
        ),
        ("policies", str(PLAN)),
        ("policies", "strong,wait\nstrong,wait\nmild,wait"),
        ("policies", "1 0\n1 0\n0 0"),
        ("policies", npy([[1, 0], [1, 0], [0, 0]])),
        ("policies", "ill well\nwait strong\nwait strong\nwait mild"),
        ("policies", '{"policies": [[1, 0], {"well": "strong", "ill": "wait"}, ["mild", "wait"]]}'),
    ],
)
def test_stages(judged, part, content):
    assert judged(CLINIC, part, content).ok


def shuttle(first, horizon):
    """The first state pays 1 and the second 3. It is worth crossing unless time is nearly up."""
    a, b = first, first + 1
    table = {a: [[(1, a, 1)], [(1, b, 0)]], b: [[(1, b, 3)], [(1, a, 0)]]}
    return MDP(table, 1).with_horizon(horizon)


@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.to_json(),
        lambda frame: frame.to_json(orient="index"),
        lambda frame: frame.to_json(orient="split"),
        lambda frame: frame.to_csv(),
        lambda frame: frame.to_csv(index=False),
        lambda frame: frame.rename_axis("time").to_csv(),
        lambda frame: frame.iloc[:, ::-1].to_csv(),
    ],
)
def test_stages_from_pandas_with_numbered_states(judged, write):
    values = pd.DataFrame([[6, 9], [3, 6], [1, 3], [0, 0]], columns=[5, 6])
    assert judged(shuttle(5, 3), "values", write(values)).ok
    assert judged(shuttle(5, 3), "values", write(values.replace(1, 2))).wrong_values[0].time == 2
    plan = pd.DataFrame([[1, 0], [1, 0], [0, 0]], columns=[5, 6])
    assert judged(shuttle(5, 3), "policies", write(plan)).ok
    assert judged(shuttle(5, 3), "policies", write(0 * plan)).kind == "policy"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(pd.DataFrame([[1, 1], [0, 0]]).to_json(), "two ways"), ("1,0\n1,0\n0,0", "policy too many")],
)
def test_stages_that_can_be_read_two_ways_are_refused(judged, content, cause):
    with pytest.raises(InputError, match=cause):
        judged(shuttle(0, 2), "policies", content)


def test_an_array_with_one_decision(judged):
    assert judged(shuttle(0, 1), "policies", npy([[0, 0]])).ok


def test_a_wrong_table_of_stages_is_judged(judged):
    assert judged(CLINIC, "values", "2.8 0.75\n1.9 0.5\n1 0.25").kind == "shape"
    assert judged(CLINIC, "values", "2.8 0.75\n1.9 0.5\n1 0.5\n0 0").wrong_values[0].time == 2
    assert judged(CLINIC, "policies", "mild,wait\nstrong,wait\nmild,wait").kind == "policy"


@pytest.mark.parametrize(
    ("part", "content"),
    [
        ("values", "2"),
        ("values", '{"gain": 2}'),
        ("values", '{"gain": 2.0, "bias": [1, 0]}'),
        ("bias", '{"values": [2, 2], "bias": [1, 0]}'),
        ("values", "state,gain,bias\na,2,7\nb,2,6"),
        ("bias", "state,value,bias\na,2,7\nb,2,6"),
        ("bias", "state,value\na,7\nb,6"),
    ],
)
def test_gain_and_bias(judged, part, content):
    assert judged(SWING, part, content).ok


@pytest.mark.parametrize(
    ("mdp", "part", "content"),
    [
        (yard(), "values", "2.0000   4.0000      8.0000\n1.0000   __________  16.0000"),
        (yard(), "values", "Values:\n+---+---+\n| 2 | 4 | 8 |\n|---|---|\n| 1 | # | 16 |\n+---+"),
        (yard(), "values", "2,4,8\n1,,16"),
        (yard(), "values", "[[ 2.  4.  8.]\n [ 1. nan 16.]]"),
        (yard(), "values", npy([[2, 4, 8], [1, 0, 16]])),
        (yard(), "policy", "→ → ↓\n↑ # →"),
        (yard(), "policy", "> > v\n^ X >"),
        (yard(), "policy", "right right down\nup wall right"),
        (LINE, "values", "0.0625 0.125 0.25\n0.5 1 0"),
        (LINE, "values", "[[0.0625, 0.125], [0.25, 0.5], [1, 0]]"),
        (LINE, "policy", "1 1 1\n1 1 G"),
    ],
)
def test_grids(judged, mdp, part, content):
    assert judged(mdp, part, content).ok


def test_a_grid_that_is_upside_down_is_refused(judged):
    with pytest.raises(InputError, match=r"at \(1, 1\), which is no state"):
        judged(yard(), "values", "1 # 16\n2 4 8")


ODD = {
    "east wing": {"go, fast": [(1, (0, 1), 3)], (1, 2): [(1, (0, 1), 3)], "rest": [(1, "東京", 0)]},
    (0, 1): {"1": [(F(1, 7), "東京", 1), (F(6, 7), "east wing", F(1, 10**20 + 1))]},
    "東京": {"stay": [(1, "東京", 1)], "pay": [(1, "東京", 2)], "out": [(1, "end", 5)]},
    "end": {},
}


@pytest.mark.parametrize("form", ["", "--json", "--digits 9", "--digits 9 --json"])
@pytest.mark.parametrize(
    "question", ["--discount 0.9", "--discount 1", "--horizon 3", "--reach end", "--average"]
)
def test_verify_reads_whatever_solve_prints(run, question, form):  # noqa: F811
    save(MDP(ODD, 1), "odd.json")
    status, page, _ = run(f"solve odd.json {question} --q {form}")
    Path("page").write_text(page, encoding="utf-8")
    parts = ["values", "q"] + ["bias"] * ("bias" in page)
    # Bounds come with the first decision alone, and with a policy only for the finite values.
    parts += ["policy"] * ("digits" not in form or question not in ("--horizon 3", "--discount 1"))
    files = " ".join(f"--{part} page" for part in parts)
    assert (status, run(f"verify odd.json {question} {files}")[1][:6]) == (0, "PASSED")
