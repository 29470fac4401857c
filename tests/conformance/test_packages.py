"""`check` finds for itself what docs/packages.md lists."""

from functools import partial
from pathlib import Path

import pytest

import exactdp
from tests.peer_solvers import PEERS

PAGE = (Path(__file__).parents[2] / "docs" / "packages.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """OpenMP's threads wait for each other on a busy machine, which would look like a hang."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def check(name, **options):
    return exactdp.check(PEERS[name].solver, **PEERS[name].options | options)


def cells(mdp):
    """The model and the discount, as the page writes them."""

    def action(outcomes):
        return " + ".join(f"{f'{p}:' * (p != 1)}{float(r):g}→{t}" for p, t, r, _ in outcomes)

    states = (f"[{', '.join(map(action, s.values()))}]" for s in mdp.table().values())
    return f"| `[{', '.join(states)}]` | {mdp.discount} |"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("quantecon-pi", {"harsh": True}),
        ("quantecon-pairs", {}),
        ("mdpsolver-mpi", {}),
        ("mdpsolver-gs", {"duplicates": False}),
        ("toolbox-horizon", {}),
        ("quantecon-horizon", {}),
        ("toolbox-average-patient", {}),
    ],
)
@pytest.mark.long
def test_passes(name, options):
    check(name, **options).raise_if_failed()


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("toolbox-vi", {}, ["off by a constant", "ValueError", "OverflowError"]),
        ("toolbox-vi", {"up_to_constant": True}, ["ValueError", "OverflowError"]),
        ("toolbox-gs", {}, ["9.69096", "ValueError", "OverflowError"]),
        ("toolbox-gs", {"returns": "_,policy"}, ["10/19", "ValueError", "OverflowError"]),
        ("quantecon-vi", {}, ["91.9752"]),
        ("quantecon-vi", {"returns": "_,policy"}, ["largest loss is 4,"]),
        ("mdpsolver-gs", {}, ["0.666666"]),
        ("mdpsolver-sor", {}, ["0.666666"]),
    ],
)
@pytest.mark.long
def test_fails_on_the_model_that_the_page_shows(name, options, expected):
    for failure, words in zip(check(name, **options).failures, expected, strict=True):
        assert words in str(failure.report)
        assert cells(failure.mdp) in PAGE


@pytest.mark.long
def test_the_linear_programme_fails_only_at_extreme_scales():
    [failure] = check("quantecon-lp", harsh=True).failures
    assert cells(failure.mdp) in PAGE
    assert {name.rpartition("-")[0] for name in failure.cases} <= {
        "scale-1e",
        "near-tie-1e",
        "tiny",
        "tiny-endings",
    }


def test_policy_iteration_cycles_among_ties():
    [failure] = check("toolbox-pi", shrink=False).failures
    assert "still changes after 1000 rounds" in str(failure.report)


def test_policy_iteration_cannot_start_at_discount_one():
    [failure] = check("toolbox-pi", episodic=True, discounts=[1], examples=0, max_states=3).failures
    assert "LinAlgError" in str(failure.report) and cells(failure.mdp) in PAGE
    assert failure.report.diagnoses[0].name == "improper-start"


def test_storm_in_doubles_misses_negative_rewards():
    pytest.importorskip("stormpy")
    [failure] = check("storm", examples=0).failures
    assert failure.cases == ("leaky-cycle-costs",) and "-0.54999" in str(failure.report)


@pytest.mark.parametrize("name", ["storm-horizon", "storm-reach"])
def test_storm_in_doubles_passes(name):
    pytest.importorskip("stormpy")
    check(name).raise_if_failed()


def test_storm_in_doubles_hangs_on_a_cycle_of_negative_gain():
    pytest.importorskip("stormpy")
    cycle = exactdp.MDP([[[(1, 1, -1)]], [[(1, 0, 0)]]]).with_average()
    [hang] = check("storm-average", models=cycle, timeout=0.5, warmup=0.5, shrink=False).failures
    assert hang.kind == "hang" and f"{cells(cycle)[:-4]} average |" in PAGE


def test_relative_value_iteration_stops_at_its_cap():
    [failure] = check("toolbox-average", max_states=2, examples=0).failures
    assert "0.633525" in str(failure.report) and f"{cells(failure.mdp)[:-4]} average |" in PAGE


@pytest.mark.long
def test_gauss_seidel_value_iteration_hangs_unless_it_is_serial():
    assert check("mdpsolver-vi-gs", timeout=0.5, warmup=0.5, shrink=False).hangs
    solver, options = PEERS["mdpsolver-vi-gs"]
    exactdp.check(partial(solver, parallel=False), **options).raise_if_failed()
