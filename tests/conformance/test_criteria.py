"""A horizon, a target and an average: fair cases, each criterion's own faults, and every layout."""

import json
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import exactdp
from exactdp import MDP
from exactdp.conformance.judging import findings
from exactdp.conformance.options import Options
from exactdp.conformance.suite import select
from exactdp.conformance.worker import Reply
from exactdp.formats.suite import write_vectors
from tests import brute_force
from tests import criterion_solvers as solvers

HORIZON = {"criterion": "horizon", "terminal": True}
REACH = {"criterion": "reach", "avoid": True}
AVERAGE = {"criterion": "average", "layout": "sat,sa", "returns": "gain,policy,bias"}
SMALL = {"max_states": 5, "max_actions": 3, "examples": 0}
DAMPED = partial(solvers.relative_value_iteration, stays=0.5)


def problems(**options):
    return select(Options.of({"examples": 0, **options})).problems


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (solvers.backward_induction, HORIZON),
        (solvers.reach, REACH),
        (solvers.reach, {**REACH, "endings": False, **SMALL}),
        (solvers.least_reach, {"criterion": "reach", "sense": "min", **SMALL}),
        (solvers.reach_programme, {"criterion": "reach", "returns": "values", **SMALL}),
        (
            partial(solvers.reach, stop=1e-4),
            {**REACH, "stops_at": 1e-4, "returns": "values,_", **SMALL},
        ),
        (solvers.relative_value_iteration, AVERAGE),
        (DAMPED, {**AVERAGE, "chains": "unichain"}),
        (solvers.gain_programme, {**AVERAGE, "chains": "any", "returns": "gain", **SMALL}),
    ],
)
@pytest.mark.half_long
def test_careful_solvers_pass(solver, options):
    result = exactdp.check(solver, **options)
    result.raise_if_failed()
    assert len(set(result.passed)) == len(result.cases) > 40
    assert options["criterion"] in str(result)


@pytest.mark.parametrize(
    ("solver", "fault", "options", "case", "names"),
    [
        (solvers.backward_induction, "one short", HORIZON, "count", ["off-by-one"]),
        (solvers.backward_induction, "reversed", HORIZON, "invest-early", ["stages-reversed"]),
        (
            solvers.backward_induction,
            "terminal",
            HORIZON,
            "terminal-choice",
            ["terminal-values-dropped"],
        ),
        (
            solvers.backward_induction,
            "one policy",
            HORIZON,
            "cash-in-last",
            ["one-policy-for-all-times"],
        ),
        (solvers.backward_induction, "in place", HORIZON, "ring-backwards", ["in-place-stages"]),
        (solvers.reach, "from above", REACH, "end-component", ["wrong-fixed-point"]),
        (solvers.reach, "greedy", REACH, "wait-first", ["greedy-loop"]),
        (solvers.reach, "avoid", REACH, "detour", ["avoid-ignored"]),
        (solvers.relative_value_iteration, "reference", AVERAGE, "reference", ["reference-state"]),
        (DAMPED, "scaled", AVERAGE, "reference", []),
        (
            solvers.relative_value_iteration,
            None,
            {**AVERAGE, "chains": "unichain"},
            "period-3",
            ["periodic-chain"],
        ),
        (DAMPED, None, {**AVERAGE, "chains": "any"}, "two-classes", ["several-recurrent-classes"]),
    ],
)
@pytest.mark.half_long
def test_each_fault_is_caught_by_its_case_shrunk_and_named(solver, fault, options, case, names):
    faulty = partial(solver, fault=fault)
    if not fault:  # its sweeps never settle, so it gets few, and no case that needs many
        faulty = partial(solver, sweeps=800)
        options = {**options, "skip": ["mixing-0.01", "mixing-0.001", "far-sighted"]}
    [failure] = exactdp.check(faulty, **options, **SMALL).failures
    assert failure.kind == "wrong" and case in failure.cases
    assert [each.name for each in failure.report.diagnoses] == names
    assert len(failure.mdp.states) <= 3 and (failure.mdp.horizon or 0) <= 2
    with pytest.raises(exactdp.VerificationError):
        exec(failure.snippet, {"solver": faulty})
    if fault:
        exec(failure.snippet, {"solver": solver})
    else:
        assert "pass chains=" in str(failure)


@pytest.mark.parametrize("options", [HORIZON, REACH, {"criterion": "average", "chains": "any"}])
def test_every_layout_asks_the_question_of_the_table(options):
    in_table = {p.case.name: p.exact.values for p in problems(**options, max_states=5)}
    for layout in "environment", "model", "ast,sa", "pairs", "mdp", "json":
        fitted = problems(layout=layout, **options, max_states=3)
        assert len(fitted) >= 15
        for problem in fitted:
            expected = list(map(float, in_table[problem.case.name]))
            assert list(problem.exact.values[: len(expected)]) == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ({"criterion": "horizon"}, "P discount horizon"),
        ({**HORIZON, "layout": "sat,sa"}, "P R discount horizon terminal"),
        ({"criterion": "reach", "evaluates": "stochastic"}, "P policy target"),
        ({**REACH, "layout": "environment"}, "env target avoid"),
        ({"criterion": "average", "layout": "pairs"}, "P R states actions"),
    ],
)
def test_the_arguments_come_in_the_documented_order(options, call):
    for problem in problems(**options, max_states=3, max_actions=2):
        assert list(problem.arguments) == call.split()
        assert options.get("terminal") or not problem.mdp.terminal
        assert options.get("avoid") or not problem.mdp.avoid


@pytest.mark.parametrize("chains", ["ergodic", "unichain"])
def test_every_policy_has_a_chain_within_the_limit(chains):
    for problem in problems(layout="sat,sa", criterion="average", chains=chains, max_states=4):
        P, size = problem.arguments["P"], len(problem.mdp.states)
        table = [list(actions) for actions in problem.mdp.action_sets]
        for mixes in brute_force.policies(table) if problem.model.width < 5 else ():
            chain = np.array([P[s, table[s][min(mix)]] for s, mix in enumerate(mixes)])
            if chains == "ergodic":
                assert (np.linalg.matrix_power(chain, size**2) > 0).all()
            assert (np.linalg.matrix_power(chain + np.eye(size), size) > 0).all(axis=0).any()


def test_models_of_ones_own_must_ask_what_the_solver_is_told():
    mdp = MDP([[[(1, 0, 1)], [(1, 1, 0)]], [[(1, 1, 3)]]], 0.5).with_horizon(3, [1, 2])
    assert exactdp.check(solvers.backward_induction, models=mdp, **HORIZON).ok
    with pytest.raises(exactdp.InputError, match="criterion='horizon' and terminal=True"):
        exactdp.check(solvers.backward_induction, models=mdp)


@pytest.mark.parametrize("options", [HORIZON, REACH, {"criterion": "average", "chains": "any"}])
def test_vectors_hold_their_question(tmp_path, options):
    assert write_vectors(tmp_path, **options, max_states=3) >= 15
    for path in (tmp_path / "models").iterdir():
        mdp, answer = exactdp.load(path), json.loads((tmp_path / "answers" / path.name).read_text())
        assert mdp.criterion == options["criterion"]
        policies = [stage["policy"] for stage in answer.get("stages", ())][:-1] or None
        policy = None if policies else answer["policy"]
        exactdp.certify(mdp, answer["values"], policy, policies=policies, bias=answer.get("bias"))
        assert answer["rounded_values"] == [float(Fraction(x)) for x in answer["values"]]


def from_the_terminal_values(model, discount, horizon, terminal):
    V = {s: terminal[s] for s in model.states()}

    def q(s, a):
        return sum(
            p * (model.reward(s, a, t) + discount * V[t]) for t, p in model.transitions(s, a)
        )

    for _ in range(horizon):
        V = {s: max((q(s, a) for a in model.actions(s)), default=0) for s in V}
    return V


def test_a_state_without_actions_is_handed_a_terminal_value_of_zero():
    options = {"criterion": "horizon", "terminal": True, "returns": "values"}
    exactdp.check(from_the_terminal_values, "model", **options).raise_if_failed()


@pytest.mark.parametrize("returns", ["values,_", "_,policy"])
@pytest.mark.parametrize("name", ["target", "avoid"])
@pytest.mark.parametrize("kept", [slice(1), slice(-1, None), slice(2), slice(32)])
def test_every_target_and_every_state_to_avoid_counts(kept, name, returns):
    options = Options.of({**REACH, "returns": returns})

    def fails(problem):
        answer = solvers.reach(**problem.arguments | {name: problem.arguments[name][kept]})
        return any(findings(problem, Reply("returned", answer), options))

    assert any(fails(p) for p in problems(**REACH) if p.case.name.startswith(name))


def test_adapted_cases_have_several_targets_and_states_to_avoid():
    drawn = [p.mdp for p in problems(**REACH, examples=50) if p.case.name.startswith("drawn")]
    assert any(len(mdp.target) > 1 for mdp in drawn) and any(len(mdp.avoid) > 1 for mdp in drawn)


def half_steps(P, R, stop):
    h = np.zeros(len(R))
    while True:
        Q = R + P @ h
        change = Q.max(axis=1) - h
        old, h = h, h + (change - change[0]) / 2
        if abs(h - old).max() < stop:
            return change[-1], Q.argmax(axis=1), h


@pytest.mark.parametrize(("stop", "ok"), [(1e-4, True), (4e-4, False)])
@pytest.mark.half_long
def test_a_stop_after_half_steps_is_allowed_for_and_a_looser_one_is_not(stop, ok):
    options = {**AVERAGE, **SMALL, "chains": "unichain", "stops_at": 1e-4, "shrink": False}
    assert exactdp.check(partial(half_steps, stop=stop), **options).ok == ok


def test_an_early_stop_under_a_horizon_is_caught():
    def solver(P, R, discount, horizon):
        V = np.zeros(len(R))
        for _ in range(horizon):
            old, V = V, (R + discount * P @ V).max(axis=1)
            if np.allclose(V, old):
                break
        return V

    options = {**SMALL, "max_states": 2, "returns": "values", "shrink": False}
    [failure] = exactdp.check(solver, "sat,sa", criterion="horizon", **options).failures
    assert "horizon-130-discounted" in failure.cases


def test_a_trapped_policy_is_told_under_which_policy_its_state_is_transient():
    mdp = MDP([[[(1, 0, 1)], [(1, 1, 0)]], [[(1, 1, 2)]]]).with_average()
    assert "transient under an optimal policy" in str(exactdp.verify(mdp, policy=[0, 0]))


@pytest.mark.parametrize("returns", [None, "values,q"])
@pytest.mark.half_long
def test_advice_on_returns_holds_beyond_the_smallest_model(returns):
    def solver(P, R):
        return DAMPED(P, R)[::2]

    options = {**AVERAGE, **SMALL, "skip": ["mixing-0.001", "far-sighted"]}
    [failure] = exactdp.check(solver, **options | {"returns": returns}).failures
    assert "right as returns='values,bias'" in str(failure)


def test_no_advice_on_returns_comes_from_models_that_fit_by_chance():
    def solver(P, R):
        gain, _, bias = DAMPED(P, R)
        return gain, bias if R.shape[1] == 1 else bias[1:]

    result = exactdp.check(solver, **AVERAGE | SMALL | {"returns": None})
    assert not result.ok and "right as" not in str(result)
