"""Solvers as courses set them: a loose stop, a count of sweeps, single precision, and objects."""

import logging
import time
from functools import partial

import numpy as np
import pytest

import exactdp
from tests.faulty_solvers import FAULTY, as_arrays, greedy, improve, iterate, lookahead

pytestmark = pytest.mark.usefixtures("as_a_script")
SMALL = {"max_states": 9, "max_actions": 9, "examples": 0}


def fails_when_pasted(failure, solver, right):
    with pytest.raises(exactdp.VerificationError):
        exec(failure.snippet, {"solver": solver})
    exec(failure.snippet, {"solver": right})


def loose(P, discount, threshold=1e-3, **how):
    return iterate(P, discount, stop=lambda a, b: abs(np.subtract(a, b)).max() < threshold, **how)


def loose_policy_iteration(P, discount):
    V, policy = [0.0] * len(P), [0] * len(P)
    for _ in range(300):
        change = 1
        while change >= 1e-3:
            old, V = V, [lookahead(P[s][policy[s]], V, discount, s) for s in P]
            change = max(abs(a - b) for a, b in zip(old, V, strict=True))
        if policy == (policy := greedy(P, V, discount)):
            break
    return V, policy


@pytest.mark.parametrize("solver", [loose, partial(loose, in_place=True), loose_policy_iteration])
def test_a_loose_stop_passes_once_it_is_stated(solver):
    exactdp.check(solver, stops_at=1e-3, max_states=60).raise_if_failed()


def ignoring_endings(outcomes, V, discount, s):
    return sum(p * (r + discount * V[t]) for p, t, r, _ in outcomes)


@pytest.mark.parametrize("fault", [{"threshold": 2e-3}, {"backup": ignoring_endings}])
@pytest.mark.half_long
def test_a_loose_stop_excuses_nothing_else(fault):
    solver = partial(loose, **fault)
    [failure] = exactdp.check(solver, stops_at=1e-3, **SMALL).failures
    fails_when_pasted(failure, solver, loose)


def swept(P, discount, count=10, **how):
    return iterate(P, discount, sweeps=count, stop=lambda old, new: False, **how)


def test_exactly_so_many_sweeps_pass_with_either_policy():
    def last_sweep(P, discount):
        return swept(P, discount)[0], swept(P, discount, 9)[1]

    for solver in swept, last_sweep:
        exactdp.check(solver, sweeps=10, **SMALL).raise_if_failed()


@pytest.mark.parametrize("fault", [{"in_place": True}, {"count": 11}, {"pick": min}])
@pytest.mark.half_long
def test_another_iterate_fails(fault):
    solver = partial(swept, **fault)
    [failure] = exactdp.check(solver, sweeps=10, **SMALL).failures
    fails_when_pasted(failure, solver, swept)


def single(P, R, discount, dtype=np.float32):
    P, R, V, change = P.astype(dtype), R.astype(dtype), np.zeros(len(R), dtype), 1
    while change >= 1e-6:
        Q = R + dtype(discount) * (P @ V)
        change, V = abs(Q.max(axis=1) - V).max(), Q.max(axis=1)
    return V, Q.argmax(axis=1)


def test_single_precision_passes_once_it_is_stated_and_half_does_not():
    options = {"layout": "sat,sa", "precision": "single", "shrink": False}
    result = exactdp.check(single, **options)
    assert result.ok and len(result.passed) > 180
    assert not exactdp.check(partial(single, dtype=np.float16), **options, **SMALL).ok


def test_a_budget_says_what_it_left_out(caplog):
    def slow(P, discount):
        time.sleep(0.1)
        return improve(*as_arrays(P), discount)

    with caplog.at_level(logging.INFO, "exactdp"):
        result = exactdp.check(slow, budget=3, **SMALL)
    assert result.ok and sorted(result.passed + result.unfinished) == sorted(result.cases)
    assert 0 < len(result.passed) <= 30
    assert f"budget of 3 s: {len(result.unfinished)} cases" in str(result)
    assert f"50 of {len(result.cases)} cases" in caplog.text


def test_a_budget_does_not_excuse_a_solver_that_never_answers():
    [failure] = exactdp.check(lambda P, g: time.sleep(999), budget=1, **SMALL).failures
    assert failure.kind == "hang" and "within the budget" in str(failure)


def on_environment(env, discount, solver=iterate):
    assert (env.nS, env.nA) == (env.observation_space.n, env.unwrapped.action_space.n)
    P = {s: {a: env.unwrapped.P[s][a] for a in range(env.nA)} for s in range(env.nS)}
    return solver(P, discount)


def on_model(model, discount, solver=iterate):
    def outcomes(s, a):
        return [(p, t, model.reward(s, a, t), False) for t, p in model.transitions(s, a)]

    assert all(model.is_terminal(s) == (not model.actions(s)) for s in model.states())
    return solver(
        {s: {a: outcomes(s, a) for a in model.actions(s)} for s in model.states()}, discount
    )


@pytest.mark.parametrize(
    ("right", "layout"), [(on_environment, "environment"), (on_model, "model")]
)
@pytest.mark.half_long
def test_objects_in_place_of_a_table(right, layout):
    options = {"layout": layout, "discounts": [0.5], **SMALL}
    exactdp.check(right, **options).raise_if_failed()
    wrong = partial(right, solver=FAULTY["discounts-reward"].solver)
    [failure] = exactdp.check(wrong, **options).failures
    assert failure.report.diagnoses[0].name == "discounts-reward"
    fails_when_pasted(failure, wrong, right)


def test_a_change_to_an_environment_is_found():
    def solver(env, discount):
        return [2], [env.P[0].popitem()[0]]

    result = exactdp.check(solver, "environment", models=exactdp.MDP([[[(1, 0, 1)]]], 0.5))
    assert "env.P[0] was" in str(result.failures[0].report)
