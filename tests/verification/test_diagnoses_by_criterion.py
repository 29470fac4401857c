"""Solvers with one fault each, under a horizon, a target and an average."""

import random
from math import inf

import numpy as np
import pytest

from exactdp import MDP, check, solve, verify
from tests import faulty_solvers as solvers
from tests.faulty_solvers import lookahead
from tests.verification.test_diagnoses import RIGHT, TABLE, names, varied_table
from tests.verification.trials import random_table


def careless(outcomes, V, discount, s):
    return sum(p * (r + discount * V[t]) for p, t, r, _ in outcomes)


def shifted(outcomes, V, discount, s):
    """A fault that has no name."""
    return lookahead([(p, (t + 1) % len(V), r, end) for p, t, r, end in outcomes], V, discount, s)


def induction(P, H, terminal, backup=lookahead, best=max, in_place=False):
    V, plan = [list(terminal)], []
    for _ in range(H):
        new, actions = list(V[0]), []
        for s in P:
            q = [backup(each, new if in_place else V[0], 0.9, s) for each in P[s].values()]
            new[s] = best(q)
            actions.append(int(np.argmin(abs(np.subtract(q, new[s])))))
        V, plan = [new, *V], [actions, *plan]
    return V, plan


def first_policy_throughout(P, H, terminal):
    first = induction(P, H, terminal)[1][0]
    return induction({s: {0: P[s][first[s]]} for s in P}, H, terminal)[0], [first] * H


HORIZON = [
    ("off-by-one", lambda P, H, T: [x[:-1] for x in induction(P, H + 1, T)]),
    ("off-by-one", lambda P, H, T: [[*x, x[-1]] for x in induction(P, H - 1, T)]),
    ("stages-reversed", lambda *a: [x[::-1] for x in induction(*a)]),
    ("terminal-values-dropped", lambda P, H, T: induction(P, H, [0] * len(T))),
    ("one-policy-for-all-times", first_policy_throughout),
    ("in-place-stages", lambda *a: induction(*a, in_place=True)),
    ("ignores-terminated", lambda *a: induction(*a, backup=careless)),
    ("minimised", lambda *a: induction(*a, best=min)),
    ("uniform-policy", lambda *a: induction(*a, best=np.mean)),
    (None, lambda *a: induction(*a, backup=shifted)),
]


def models(count, **kind):
    rng = random.Random(1)
    for k in range(count):
        size = rng.choice([2, 3, 4] if k % 2 else [6, 9])
        yield rng, random_table(rng, size, simple=bool(k % 2), **kind)


def require_only(cause, found):
    assert set(found) - {"suboptimal-policy", "transient-states"} == {cause} - {None}


@pytest.mark.parametrize(("cause", "solver"), HORIZON)
def test_under_a_horizon(cause, solver, count=8):
    found = []
    for rng, table in models(count):
        horizon, terminal = rng.choice([2, 4]), [rng.randint(-9, 9) for _ in table]
        mdp, (V, plan) = (
            MDP(table, 0.9).with_horizon(horizon, terminal),
            solver(table, horizon, terminal),
        )
        for claim in {"values": V}, {"values": V[0]}, {"policies": plan}:
            found += names(verify(mdp, **claim))
    require_only(cause, found)


def reach(P, target, avoid=(), start=0.0, discount=1, best=max, sweeps=400):
    def chance(outcomes):
        return sum(p * discount * (t in target if end else V[t]) for p, t, _, end in outcomes)

    V = [1.0 if s in target else start for s in P]
    for _ in range(sweeps):
        V = [
            int(s in target) if s in (*target, *avoid) else best(map(chance, P[s].values()))
            for s in P
        ]
    return V


@pytest.mark.parametrize(
    ("cause", "solver"),
    [
        ("avoid-ignored", lambda P, target, avoid: reach(P, target)),
        ("minimised", lambda *a: reach(*a, best=min)),
        ("stopped-early", lambda *a: reach(*a, sweeps=9)),
    ],
)
def test_under_a_target(cause, solver, count=10):
    found = []
    for rng, table in models(count):
        for outcomes in (each for actions in table.values() for each in actions.values()):
            if len(table) > 4:  # so that hardly any probability is 0 or 1
                outcomes[:] = [(p * 0.75, *rest) for p, *rest in outcomes]
                outcomes += [(0.125, rng.choice([0, 1, 2]), 0, False) for _ in range(2)]
        found += names(verify(MDP(table).with_target([0], [1]), solver(table, [0], [1])))
    require_only(cause, set(found) - {"residual-as-error"})


def test_an_end_component_holds_any_probability_and_a_greedy_policy_stays_in_it():
    table = [[[(1, 1, 0, False)], [(0.5, 2, 0, False), (0.5, 3, 0, False)]], [[(1, 0, 0, False)]]]
    table += [[[(1, s, 0, False)]] for s in (2, 3)]
    mdp, P = MDP(table).with_target([2], [3]), {s: dict(enumerate(x)) for s, x in enumerate(table)}
    assert names(verify(mdp, reach(P, [2], [3], start=1.0))) == ["wrong-fixed-point"]
    assert names(verify(mdp, [0.5, 0.5, 1, 0], [0, 0, 0, 0])) == ["greedy-loop"]


def relative(P, step=0.5, backup=lookahead, best=max, subtract=True):
    h = np.zeros(len(P))
    for _ in range(500):
        change = [best([backup(each, h, 1, s) for each in P[s].values()]) for s in P] - h
        h = h + step * change
        h = h - h[0] if subtract else h * (np.arange(len(h)) > 0)
    return change, h


@pytest.mark.parametrize(
    ("cause", "solver"),
    [
        ("minimised", lambda P: relative(P, best=min)[0]),
        ("uniform-policy", lambda P: relative(P, best=np.mean)[0]),
        ("reference-state", lambda P: relative(P, 1, subtract=False)[0][0]),
        ("bias-as-gain", lambda P: relative(P)[1]),
        (None, lambda P: relative(P, backup=shifted)[0]),
    ],
)
def test_under_an_average(cause, solver, count=8):
    found = []
    for rng, table in models(count, arrays=True, width=2):
        for outcomes in (each for actions in table.values() for each in actions.values()):
            halved = [(p / 2, *rest) for p, *rest in outcomes]  # so that the chain mixes
            outcomes[:] = [
                *halved,
                (0.25, 0, 0, False),
                (0.25, rng.randrange(len(table)), 0, False),
            ]
        found += names(verify(MDP(table).with_average(), solver(table)))
    if cause == "minimised":  # one number cannot tell the worst policy from another
        assert not found or set(found) == {cause}
    else:
        require_only(cause, found)


def chain(*steps):
    return {s: {0: [(1, t, reward, False)]} for s, (t, reward) in enumerate(steps)}


def test_the_structure_of_the_chain():
    ring = chain((1, 3), (2, 1.5), (0, 8))
    change, h = relative(ring, step=1)
    mdp = MDP(ring).with_average()
    for claim in {"values": change.min()}, {"values": change}, {"bias": h}:
        assert names(verify(mdp, **claim)) == ["periodic-chain"]
    bias = np.asarray(solve(mdp).bias, dtype=float)
    assert names(verify(mdp, bias=[0, *bias[1:]])) == ["reference-state"]
    assert names(verify(mdp, 0, bias=bias - bias[0])) == ["reference-state"]
    apart = MDP(chain((0, 3), (1, 5), (0, 1), (1, 1))).with_average()
    assert names(verify(apart, 3)) == ["several-recurrent-classes"]
    assert names(verify(apart, [3, 5, 0, 0])) == ["transient-states"]


def loosely(threshold):
    return lambda old, new: max(map(abs, np.subtract(new, old))) < threshold


@pytest.mark.parametrize(
    ("words", "solver"),
    [
        ("stopped after", lambda: solvers.iterate(TABLE, 0.95, careless, stop=loosely(1e-4))[0]),
        (
            "in place",
            lambda: solvers.iterate(TABLE, 0.95, careless, stop=loosely(1e-3), in_place=True)[0],
        ),
        ("rounded to 3", lambda: np.round(solvers.ignores_terminated(TABLE, 0.95)[0], 3)),
    ],
)
def test_a_fault_shows_through_a_second_one(words, solver):
    [diagnosis] = verify(MDP(TABLE, 0.95), solver()).diagnoses
    assert (diagnosis.name, words in str(diagnosis)) == ("ignores-terminated", True)


@pytest.mark.parametrize("values", [np.float32, float])
def test_single_precision_with_another_fault(values):
    table = {
        s: {a: [(*x[:3], False) for x in row] for a, row in actions.items()}
        for s, actions in TABLE.items()
    }
    P, R = (x.astype(np.float32) for x in solvers.as_arrays(table))
    V = np.zeros(len(R), values)
    for _ in range(1000):
        V = (R + 0.999 * (P @ V)).max(axis=1)
    diagnosis = verify(MDP(table, 0.999), V).diagnoses[0]
    assert (diagnosis.name, diagnosis.parameter) == ("stopped-early", 1000)
    V = solvers.iterate_arrays(P, R, 0.999, values)[0]
    assert names(verify(MDP(TABLE, 0.999), V)) == ["ignores-terminated"]


def test_rows_renormalised():
    def renormalised(outcomes, V, discount, s):
        left = sum(p for p, *_, end in outcomes if not end) or 1
        return sum(p * (r + discount * V[t] * (not end) / left) for p, t, r, end in outcomes)

    table = varied_table(size=12)
    values = solvers.iterate(table, 0.9, renormalised)[0]
    assert names(verify(MDP(table, 0.9), values)) == ["rows-renormalised"]


def test_ties_by_isclose():
    mdp = MDP([[[(1, 0, 1)], [(1, 0, 1.0005)]], [[(1, 0, 3)], [(1, 1, 0)]]], 0.99)
    best = [100.05, 3 + 0.99 * 100.05]
    assert names(verify(mdp, best, [0, 0])) == ["ties-by-isclose"]
    assert names(verify(mdp, policy=[{0, 1}, {0}])) == ["ties-by-isclose"]
    assert "ties-by-isclose" not in names(verify(mdp, best, [1, 1]))


def test_an_option_that_would_fit_is_named():
    mdp = MDP(TABLE, 0.95)
    assert "up_to_constant=True" in str(verify(mdp, RIGHT + 3))
    assert "atol=0.01" in str(verify(mdp, RIGHT.round(2)))
    assert verify(mdp, RIGHT.round(2), atol=0.01).ok


@pytest.mark.long
def test_check_tells_a_cap_from_single_precision():
    failures = check(solvers.capped_in_single_precision, layout="sat,sa", returns="values").failures
    assert {names(failure.report)[0] for failure in failures} == {"stopped-early", "float32"}


def test_equations_that_hold_for_any_values_explain_none():
    walk = [[[(0.5, s - 1, 0), (0.5, s + 1, 0)]] for s in range(1, 12)]
    chances = [s / 12 * (1.001 if s == 3 else 1) for s in range(13)]
    assert names(verify(MDP([[], *walk, []]).with_target([12]), chances)) == []


VAST = 10**320
BEYOND_DOUBLES = [[[(1, 1, VAST), (0, 0, -VAST)], [(1, 1, 0)]], [[(1, 1, -1)], [(1, 1, 2, True)]]]


@pytest.mark.parametrize(
    "ask",
    [
        lambda mdp: mdp,
        lambda mdp: mdp.with_discount(1),
        lambda mdp: mdp.with_average(),
        lambda mdp: mdp.with_horizon(2, [VAST, 0]),
    ],
)
@pytest.mark.parametrize("claim", [{"policy": [1, 0]}, {"values": [1, 1]}, {"values": [1, -inf]}])
def test_a_report_prints_though_rewards_are_beyond_doubles(ask, claim):
    assert str(verify(ask(MDP(BEYOND_DOUBLES, "1/2")), **claim)).startswith("FAILED")


def test_minute_misses_of_a_probability_get_no_false_cause():
    rare = [[(1e-8, 0, 0), ("0.99999999", 1, 0)]]
    mdp = MDP([[[(1, 0, 0)]], [[(1, 1, 0)]], rare]).with_target([0])
    assert "off-by-constant" not in [d.name for d in verify(mdp, values=[1, 0, 1.1e-8]).diagnoses]
    [held] = verify(mdp, values=[1, 1e-9, 1.1e-8]).diagnoses
    assert held.name == "wrong-fixed-point" and "here in state 1." in str(held)
