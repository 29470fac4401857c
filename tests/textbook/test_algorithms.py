import gc
from fractions import Fraction as F
from itertools import islice, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactdp
from exactdp import MDP, examples
from exactdp.exact.vector import Rationals
from exactdp.textbook.checks import Step
from tests import brute_force
from tests.tables import scaled
from tests.textbook.plain import best, distance, first_best, q_table, quick_cases, sweep

TOL = F(1, 1000)
some = settings(max_examples=scaled(50))


def value_of(table, discount, policy):
    return brute_force.policy_values(table, discount, brute_force.deterministic(policy))


def require_sound(steps, answer):
    assert [step.index for step in steps] == list(range(len(steps)))
    assert [step.is_last for step in steps] == [False] * (len(steps) - 1) + [True]
    for step in steps:
        assert distance(step.values, answer) <= step.error_bound
        assert step.checks and all(check.lhs <= check.rhs for check in step.checks)


def require_optimal_end(steps, table, discount, sense):
    answer = brute_force.optimal_values(table, discount, sense)
    require_sound(steps, answer)
    assert steps[-1].error_bound <= TOL
    assert value_of(table, discount, steps[-1].policy) == answer
    assert "no_improvement_optimal" in [check.theorem for check in steps[-1].checks]
    return answer


@some
@given(quick_cases, st.booleans())
def test_value_iteration_is_the_plain_loop(case, in_place):
    table, discount, sense, _, v, _ = case
    steps = list(exactdp.value_iteration(MDP(table, discount, sense), v, TOL, in_place=in_place))
    answer = require_optimal_end(steps, table, discount, sense)
    for step in steps[:12]:
        assert step.values == v and step.gap == distance(v, answer)
        assert step.policy == first_best(q_table(table, discount, v), sense)
        v = sweep(table, discount, v, sense, order=range(len(v)) if in_place else None)


@some
@given(quick_cases, st.booleans())
def test_policy_evaluation_is_the_plain_loop(case, in_place):
    table, discount, sense, mix, v, _ = case
    mdp = MDP(table, discount, sense)
    steps = list(exactdp.policy_evaluation(mdp, mix, v, TOL, in_place=in_place))
    require_sound(steps, brute_force.policy_values(table, discount, mix))
    assert [step.error_bound <= TOL for step in steps] == [step.is_last for step in steps]
    for step in steps[:12]:
        assert step.values == v
        v = sweep(table, discount, v, mix=mix, order=range(len(v)) if in_place else None)


@some
@given(quick_cases)
def test_q_value_iteration_is_the_plain_loop(case):
    table, discount, sense, _, v, _ = case
    q = q_table(table, F(1), v)
    steps = list(exactdp.q_value_iteration(MDP(table, discount, sense), q, TOL))
    require_optimal_end(steps, table, discount, sense)
    for step in steps[:12]:
        v = [best(sense)(row, default=0) for row in q]
        assert step.q == [dict(enumerate(row)) for row in q]
        assert (step.values, step.policy) == (v, first_best(q, sense))
        q = q_table(table, discount, v)


@some
@given(quick_cases, st.integers(1, 4))
def test_modified_policy_iteration_is_the_plain_loop(case, sweeps):
    table, discount, sense, _, v, _ = case
    mdp = MDP(table, discount, sense)
    steps = list(exactdp.modified_policy_iteration(mdp, v, TOL, sweeps=sweeps))
    require_optimal_end(steps, table, discount, sense)
    for step in steps[:6]:
        assert step.values == v
        mix = brute_force.deterministic(first_best(q_table(table, discount, v), sense))
        for _ in range(sweeps):
            v = sweep(table, discount, v, mix=mix)


@some
@given(quick_cases, st.booleans())
def test_policy_iteration_is_howards(case, from_mix):
    table, discount, sense, mix, _, _ = case
    steps = list(exactdp.policy_iteration(MDP(table, discount, sense), mix if from_mix else None))
    answer = brute_force.optimal_values(table, discount, sense)
    require_sound(steps, answer)
    assert (steps[-1].values, steps[-1].error_bound) == (answer, 0)
    if from_mix:
        assert steps.pop(0).values == brute_force.policy_values(table, discount, mix)
    for step, following in zip(steps, steps[1:] + steps[-1:], strict=True):
        assert step.values == value_of(table, discount, step.policy)
        q = q_table(table, discount, step.values)
        pairs = zip(q, step.policy, first_best(q, sense), strict=True)
        assert following.policy == [a if row and row[a] == row[b] else b for row, a, b in pairs]


@some
@given(quick_cases, st.sampled_from([TOL, 50]))
def test_iterative_policy_iteration_switches_only_for_true_gains(case, tol):
    table, discount, sense, *_ = case
    mdp = MDP(table, discount, sense)
    steps = list(exactdp.policy_iteration(mdp, tol=tol, evaluation="iterative"))
    assert steps[-1].values == require_optimal_end(steps, table, discount, sense)
    for step, following in pairwise(steps):
        v = value_of(table, discount, step.policy)
        assert distance(step.values, v) <= tol
        q = q_table(table, discount, v)
        for row, old, new in zip(q, step.policy, following.policy, strict=True):
            assert old == new or best(sense)(row[old], row[new]) != row[old]


@some
@given(quick_cases, st.booleans())
def test_backward_induction_is_the_plain_loop(case, undiscounted):
    table, discount, sense, _, v, _ = case
    mdp, policy = MDP(table, discount, sense), [None] * len(v)
    steps = list(exactdp.backward_induction(mdp, 4, v, discount=1 if undiscounted else None))
    assert [step.is_last for step in steps] == [False] * 4 + [True]
    for step in steps:
        assert (step.values, step.policy, step.error_bound) == (v, policy, 0)
        gamma = 1 if undiscounted else discount
        policy, v = first_best(q_table(table, gamma, v), sense), sweep(table, gamma, v, sense)


@some
@given(quick_cases)
def test_public_operators_are_their_formulas(case):
    table, discount, sense, mix, v, _ = case
    mdp, q = MDP(table, discount, sense), q_table(table, discount, v)
    assert exactdp.q_values(mdp, v) == [dict(enumerate(row)) for row in q]
    assert exactdp.optimal_backup(mdp, v) == sweep(table, discount, v, sense)
    assert exactdp.policy_backup(mdp, mix, v) == sweep(table, discount, v, mix=mix)
    assert exactdp.greedy_policy(mdp, v) == first_best(q, sense)


def test_four_state_begins_as_worked_by_hand():
    steps = list(islice(exactdp.value_iteration(examples.four_state()), 3))
    assert [step.value("s1") for step in steps] == [0, 1, F(27, 10)]
    assert steps[1].action("s1") == "a1"
    assert [step.ratio for step in steps[:2]] == [None, steps[1].gap / steps[0].gap]


def test_a_tie_keeps_the_current_action():
    mdp = MDP([{"a": [(1, 0, 1)], "b": [(1, 0, 1)]}], "1/2")
    assert [step.policy for step in exactdp.policy_iteration(mdp, ["b"])] == [["b"]]
    assert exactdp.greedy_policy(mdp, [0], prefer=["b"]) == ["b"]


def test_value_iteration_ends_while_the_greedy_policy_flips_between_ties():
    mdp = MDP([[[(1, 1, 0)], [(1, 2, 0)]], [[(1, 2, 1)]], [[(1, 1, 1)]]], "1/2")
    steps = list(exactdp.value_iteration(mdp, [0, 0, 5]))
    assert {steps[-1].policy[0], steps[-2].policy[0]} == {0, 1}


@pytest.mark.parametrize("method", ["value_iteration", "modified_policy_iteration"])
def test_it_goes_on_past_tol_until_the_policy_is_optimal(method):
    # Waiting is worth 1, which it approaches from below. Leaving pays a hair less.
    table = [{"leave": [(1, 0, 1 - F(1, 10**40), True)], "wait": [(1, 1, 0)]}, [[(1, 1, 1)]]]
    *_, last = getattr(exactdp, method)(MDP(table, "1/2"))
    assert last.policy[0] == "wait" and last.error_bound < F(1, 10**39)


def test_tol_zero_ends_only_at_the_fixed_point():
    *_, last = exactdp.value_iteration(MDP([[[(1, 1, 3)]], []], "1/3"), tol=0)
    assert (last.index, last.values, last.error_bound) == (1, [3, 0], 0)
    *_, last = islice(exactdp.value_iteration(MDP([[[(1, 0, 1)]]], "1/1000"), tol=0), 2000)
    assert last.index == 1999 and last.gap == F(1000, 999) / 1000**1999
    assert "Step 1999" in repr(last) and "≤" in repr(last.checks)  # 6,000 digits


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.half_long
def test_a_run_holds_no_more_numbers_after_more_steps(digits):
    steps = exactdp.value_iteration(MDP([[[(1, 0, 1)]]], "0.9999"), tol=0, digits=digits)
    held = []
    for _ in range(2):
        for _ in islice(steps, 400):
            pass
        gc.collect()
        held.append(sum(type(thing) in (Rationals, Step) for thing in gc.get_objects()))
    assert 0 < held[1] <= held[0]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("value_iteration", {"tol": -1}, "tol is -1"),
        ("value_iteration", {"tol": "small"}, "tol"),
        ("value_iteration", {"digits": 0}, "digits is 0"),
        ("value_iteration", {"digits": 2.5}, "digits is 2.5"),
        ("value_iteration", {"start": [0]}, "Wrong shape for the start"),
        ("value_iteration", {"start": [0, 0, float("nan")]}, "state 2"),
        ("policy_evaluation", {"policy": ["burn"] * 3}, "burn"),
        ("q_value_iteration", {"start": [0, 0, 0]}, "a Q-value for each"),
        ("modified_policy_iteration", {"sweeps": 0}, "sweeps is 0"),
        ("policy_iteration", {"evaluation": "rough"}, "rough"),
        ("policy_iteration", {"evaluation": "iterative", "tol": 0}, "tol is 0"),
        ("policy_iteration", {"start": [[0.5, 0.5]] * 3, "digits": 9}, "stochastic"),
        ("backward_induction", {"horizon": -1}, "horizon is -1"),
        ("backward_induction", {"horizon": 1, "discount": 2}, "from 0 to 1"),
    ],
)
def test_bad_arguments_fail_at_the_call(method, arguments, message):
    with pytest.raises(exactdp.InputError, match=message):
        getattr(exactdp, method)(examples.forest(), **arguments)


def test_a_model_too_large_over_one_denominator_needs_digits(monkeypatch):
    monkeypatch.setattr("exactdp.textbook.rounding._MAX_MODEL_BITS", 1000)
    mdp = MDP([[[(F(1, n), 0, 1), (1 - F(1, n), 0, 0)] for n in range(2, 60)]], "1/2")
    with pytest.raises(exactdp.InputError, match="digits=30"):
        exactdp.value_iteration(mdp)
    assert list(exactdp.value_iteration(mdp, digits=30))[-1].policy == [0]


def test_the_induced_process_of_a_target_pays_on_arrival():
    mdp = MDP([[[("1/2", 1, 5), ("1/2", 0, 5)]], [[(1, 0, 0)]]], "1/2").with_target([1])
    assert exactdp.induced_process(mdp, [0, 0]) == ([0, 1], [{0: F(1, 2), 1: F(1, 2)}, {}])


@pytest.mark.parametrize("terminal, notes", [([0, 10], 1), ([10, 0], 0)])
def test_a_terminal_value_for_a_state_without_actions_is_noted(terminal, notes):
    mdp = MDP({"s": {"go": [(1, "end", 1)]}, "end": {}}, 1)
    assert len(next(exactdp.backward_induction(mdp, 2, terminal)).notes) == notes
