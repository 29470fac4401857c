"""Faulty solvers are caught, shrunk and rightly named; careful ones pass."""

import math
import random

import numpy as np
import pytest

import exactdp
from tests import brute_force
from tests.faulty_solvers import (
    CAREFUL,
    FAULTY,
    as_arrays,
    greedy,
    improve,
    iterate,
    iterate_arrays,
    lookahead,
)

pytestmark = pytest.mark.usefixtures("as_a_script")
NEED_HARSH = {"absolute-tolerance"}
SLOW = {"discount-omitted": {"examples": 0, "max_states": 2}}
QUICK = {"max_states": 9, "max_actions": 9, "examples": 0, "discounts": lambda g: g < 0.99}
"""Most faults show on small models at any discount, and the others take most of a solver's time."""
NEED_PATIENCE = {"sweep-cap", "residual-as-error", "float32", "absolute-tolerance"}
NAMED = {
    "ignores-terminated": {"ignores-terminated"},
    "terminal-reward-dropped": {"terminal-reward-dropped"},
    "transposed-axes": {"transposed-axes"},
    "reward-layout": {"reward-layout"},
    "duplicates-overwritten": {"duplicates-overwritten"},
    "padded-actions": {"padded-actions"},
    "action-count-from-first-state": {"action-count-from-first-state"},
    "discounts-reward": {"discounts-reward"},
    "discount-not-passed": {"discount-not-passed"},
    "max-from-zero": {"max-from-zero"},
    "int-values": {"int-values"},
    "float32": {"float32"},
    "minimised": {"minimised"},
    "relative-values": {"off-by-constant"},
    "sweep-cap": {"stopped-early"},
    "signed-delta": {"stopped-early", "signed-delta"},
    "aliased-copy": {"stopped-early", "aliased-copy"},
    "span-stop": {"stopped-early", "span-stop"},
}


def names(failure):
    return {diagnosis.name for diagnosis in failure.report.diagnoses}


@pytest.mark.parametrize("name", [name for name in FAULTY if not FAULTY[name].hangs])
@pytest.mark.half_long
def test_each_fault_is_caught_once_and_never_misnamed(name):
    entry = FAULTY[name]
    options = {"harsh": name in NEED_HARSH, **QUICK, **SLOW.get(name, {})}
    options |= {"discounts": None} if name in NEED_PATIENCE else {}
    result = exactdp.check(entry.solver, entry.layout, entry.returns, **options)
    assert not result.ok
    kinds = [failure.kind for failure in result.failures]
    assert len(set(kinds)) == len(kinds)
    assert NAMED.get(name, set()) <= names(result.failures[0])
    for failure in result.failures:
        assert names(failure) <= entry.diagnoses
        assert len(failure.mdp.states) <= 4
        assert not failure.mdp.adjustments
    if kinds[0] == "wrong":
        with pytest.raises(exactdp.VerificationError):
            exec(result.failures[0].snippet, {})


@pytest.mark.parametrize("entry", CAREFUL.values(), ids=list(CAREFUL))
@pytest.mark.half_long
def test_careful_solvers_pass(entry):
    exactdp.check(entry.solver, entry.layout, entry.returns).raise_if_failed()


def linear_programme(P, R, discount):
    from scipy.optimize import linprog

    has = np.isfinite(R)
    A = (discount * P - np.eye(len(R))[:, None, :])[has]
    V = linprog(np.ones(len(R)), A_ub=A, b_ub=-R[has], bounds=(None, None)).x
    return V, (R + discount * P @ V).argmax(axis=1)


def random_among_ties(P, discount):
    V, _ = iterate(P, discount)
    best = [[a for a in P[s] if lookahead(P[s][a], V, discount, s) > V[s] - 1e-9] for s in P]
    return V, list(map(random.choice, best))


def exact(mdp):
    return exactdp.solve(mdp)


def least_cost(P, discount):
    return iterate(P, discount, best=min, pick=min)


def relative(P, discount):
    V, policy = improve(*as_arrays(P), discount)
    return V - V.mean(), policy


def by_axes(layout):
    p_axes, r_axes = layout.split(",")

    def solver(P, R, discount):
        return improve(
            np.einsum(f"{p_axes}->sat", P), np.einsum(f"{p_axes},{r_axes}->sa", P, R), discount
        )

    return solver


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (linear_programme, {"layout": "sat,sa"}),
        (random_among_ties, {}),
        (
            exact,
            {"layout": "mdp", "returns": "q,policy,values", "harsh": True, "rtol": 0, "atol": 0},
        ),
        (lambda P, discount: improve(*as_arrays(P), discount), {"harsh": True, "max_states": None}),
        (CAREFUL["value-iteration"].solver, {"returns": "_,policy"}),
        (least_cost, {"sense": "min"}),
        (relative, {"up_to_constant": True}),
        *((by_axes(axes), {"layout": axes}) for axes in ("ast,s", "sat,t", "tsa,ats", "ast,st")),
    ],
)
@pytest.mark.half_long
def test_other_careful_solvers_pass(solver, options):
    exactdp.check(solver, **{"max_states": 40, "max_actions": 40} | options).raise_if_failed()


def stores_policy_in_a_byte(P, R, discount):
    V, policy = iterate_arrays(P, R, discount)
    return V, policy.astype(np.uint8)


def stores_successors_in_a_byte(P, discount):
    table = {s: {a: [(p, t % 256, r, e) for p, t, r, e in P[s][a]] for a in P[s]} for s in P}
    return improve(*as_arrays(table), discount)


def sorts_states_as_text(P, discount):
    V, policy = improve(*as_arrays(P), discount)
    return V[sorted(P, key=str)], policy


def drops_the_very_rare(P, discount):
    table = {s: {a: [o for o in P[s][a] if o[0] > 1e-8] for a in P[s]} for s in P}
    return improve(*as_arrays(table), discount)


def drops_identical_outcomes(P, discount):
    return improve(*as_arrays({s: {a: set(P[s][a]) for a in P[s]} for s in P}), discount)


def ties_by_isclose(P, R, discount):
    V, _ = improve(P, R, discount)
    return V, np.isclose(R + discount * P @ V, V[:, None]).argmax(axis=1)


def minus_a_billion_for_infinity(P, discount):
    V, policy = improve(*as_arrays(P), discount)
    return np.maximum(V, -1e9), policy


def hundred_rounds(P, discount):
    return improve(*as_arrays(P), discount, rounds=100)


def zero_discount_is_falsy(P, discount):
    return improve(*as_arrays(P), discount or 0.9)


def rounds_the_discount(P, discount):
    return improve(*as_arrays(P), round(discount, 3))


def stops_on_the_sum(P, discount):
    return iterate(P, discount, stop=lambda old, new: abs(math.fsum(new) - math.fsum(old)) < 1e-10)


def assumes_sorted_pairs(P, R, states, actions, discount):
    V = np.zeros(P.shape[1])
    starts = np.cumsum([0, *np.bincount(states)[:-1]])
    for _ in range(math.ceil(35 / (1 - discount))):
        V = np.maximum.reduceat(R + discount * P @ V, starts)
    return V


@pytest.mark.parametrize(
    ("solver", "options", "most_states"),
    [
        (stores_policy_in_a_byte, {"layout": "sat,sa", "discounts": [0.5], "max_states": 9}, 2),
        (stores_successors_in_a_byte, {"shrink": False}, 260),
        (sorts_states_as_text, {**QUICK, "max_states": 12}, 11),
        (drops_the_very_rare, QUICK, 1),
        (drops_identical_outcomes, QUICK, 2),
        (ties_by_isclose, {"layout": "sat,sa", **QUICK}, 2),
        (minus_a_billion_for_infinity, QUICK, 1),
        (hundred_rounds, {"shrink": False, "max_states": 110, "examples": 0}, 110),
        (zero_discount_is_falsy, QUICK, 1),
        (rounds_the_discount, {"max_states": 4, "examples": 0}, 1),
        (stops_on_the_sum, QUICK, 2),
        (assumes_sorted_pairs, {"layout": "pairs", "returns": "values", "max_states": 2}, 2),
    ],
    ids=lambda item: getattr(item, "__name__", ""),
)
@pytest.mark.half_long
def test_faults_of_no_listed_kind_are_caught(solver, options, most_states):
    [failure] = exactdp.check(solver, **options).failures
    assert failure.kind == "wrong"
    assert len(failure.mdp.states) <= most_states


def test_two_faults_are_two_findings():
    def solver(P, discount):
        table = {s: {a: [(*o[:3], False) for o in P[s][a]] for a in P[s]} for s in P}
        T, R = as_arrays(table)
        V, _ = improve(T, np.where(np.isinf(R), 0, R), discount)
        return V

    result = exactdp.check(solver, returns="values", **QUICK)
    assert list(map(names, result.failures)) == [{"ignores-terminated"}, {"padded-actions"}]


def test_wrong_values_show_in_a_policy_alone():
    [failure] = exactdp.check(
        FAULTY["any-ending-ends-all"].solver, returns="_,policy", max_states=8, discounts=[0.9]
    ).failures
    probed = {name.removesuffix("-offers") for name in failure.cases}
    assert probed - set(failure.cases)  # models on which its own policy is right


def test_a_policy_alone_is_judged_by_its_loss():
    def solver(P, discount):
        return greedy(P, improve(*as_arrays(P), 0.9)[0], 0.9)

    [failure] = exactdp.check(solver, returns="policy", **QUICK).failures
    assert failure.report.policy_loss > 0
    assert names(failure) <= {"discount-not-passed"}


def test_the_exact_answer_in_a_report_is_that_of_brute_force():
    [failure] = exactdp.check(FAULTY["wrong-state-in-backup"].solver, **QUICK).failures
    table = [list(actions.values()) for actions in failure.mdp.table().values()]
    truth = brute_force.optimal_values(table, failure.mdp.discount)
    assert failure.report.wrong_values
    assert all(miss.exact == truth[miss.state] for miss in failure.report.wrong_values)


def evaluator(P, policy, discount, onward=lambda done: not done):
    A, b = np.eye(len(P)), np.zeros(len(P))
    for s in P:
        mix = enumerate(policy[s]) if np.ndim(policy[s]) else [(policy[s], 1)]
        for a, share in mix:
            for p, t, r, done in P[s][a]:
                b[s] += share * p * r
                A[s, t] -= share * p * discount * onward(done)
    return np.linalg.solve(A, b)


@pytest.mark.parametrize("evaluates", ["deterministic", "stochastic"])
@pytest.mark.half_long
def test_evaluators(evaluates):
    def faulty(P, policy, discount):
        return evaluator(P, policy, discount, onward=lambda done: True)

    exactdp.check(evaluator, evaluates=evaluates, max_states=40, max_actions=40).raise_if_failed()
    [failure] = exactdp.check(faulty, evaluates=evaluates, **QUICK).failures
    assert names(failure) == {"ignores-terminated"}
    with pytest.raises(exactdp.VerificationError):
        exec(failure.snippet, {"solver": faulty})
    exec(failure.snippet, {"solver": evaluator})


def test_an_evaluator_that_takes_the_likeliest_action_is_caught():
    def solver(P, R, policy, discount):
        states, actions = np.arange(len(R)), policy.argmax(axis=1)
        return np.linalg.solve(np.eye(len(R)) - discount * P[actions, states], R[states, actions])

    [failure] = exactdp.check(solver, "ast,sa", evaluates="stochastic", **QUICK).failures
    assert len(failure.mdp.states) == 1


def test_a_model_of_the_callers_is_shrunk_and_its_fault_named():
    import gymnasium

    cliff = exactdp.MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"), 0.99)
    [failure] = exactdp.check(FAULTY["ignores-terminated"].solver, models=[cliff]).failures
    assert names(failure) == {"ignores-terminated"}
    assert len(failure.mdp.states) == 1


def merges_across_the_flag(P, discount):
    def merged(outcomes):
        flags = {(t, r): ends for _, t, r, ends in outcomes}
        return [(p, t, r, flags[t, r]) for p, t, r, _ in outcomes]

    return improve(*as_arrays({s: {a: merged(P[s][a]) for a in P[s]} for s in P}), discount)


def chooses_in_single_precision(P, R, discount):
    V, _ = improve(P, R, discount)
    return V, (R + discount * P @ V).astype(np.float32).argmax(axis=1)


def fifty_rounds(P, R, discount):
    return improve(P, R, discount, rounds=50)


def counts_actions_from_one(P, R, discount):
    V, policy = improve(P, R, discount)
    return V, policy + 1


@pytest.mark.parametrize(
    ("solver", "layout"),
    [
        (merges_across_the_flag, "gymnasium"),
        (chooses_in_single_precision, "sat,sa"),
        (fifty_rounds, "sat,sa"),
        (counts_actions_from_one, "sat,sa"),
    ],
)
@pytest.mark.half_long
def test_a_subtle_fault_is_one_wrong_answer(solver, layout):
    options = {"max_states": 60, "max_actions": 9, "examples": 0}
    assert [failure.kind for failure in exactdp.check(solver, layout, **options).failures] == [
        "wrong"
    ]


def test_values_are_diagnosed_beside_an_unavailable_action():
    def pads(P, discount):
        P, R = as_arrays(P)
        absent = np.isinf(R)
        return improve(P * ~absent[:, :, None], np.where(absent, 0, R), discount)

    assert names(exactdp.check(pads, **QUICK).failures[0]) == {"padded-actions"}


def test_q_may_have_one_number_for_each_pair():
    def by_pair(P, R, states, actions, discount, shift=0):
        V = CAREFUL["pair-value-iteration"].solver(P, R, states, actions, discount)
        return R + discount * P @ V + shift

    options = {"layout": "pairs", "returns": "q", "discounts": [0.5], "max_states": 9}
    exactdp.check(by_pair, **options).raise_if_failed()
    [failure] = exactdp.check(lambda *model: by_pair(*model, shift=1), **options).failures
    with pytest.raises(exactdp.VerificationError):
        exec(failure.snippet, {"solver": lambda *model: by_pair(*model, shift=1)})
    exec(failure.snippet, {"solver": by_pair})


@pytest.mark.parametrize(
    ("solver", "layout"),
    [(iterate, "gymnasium"), (improve, "sat,sa"), (by_axes("ast,ast"), "ast,ast"), (exact, "mdp")],
)
def test_models_with_normalised_random_rows_are_taken(solver, layout):
    generator = np.random.default_rng(0)
    rows = generator.random((8, 4, 2, 4))
    models = [
        exactdp.MDP.from_arrays(P, generator.normal(size=(4, 2)), 0.9, axes="sat,sa")
        for P in rows / rows.sum(axis=-1, keepdims=True)
    ]
    assert all(mdp.adjustments for mdp in models)
    exactdp.check(solver, layout, models=models).raise_if_failed()
    if layout == "sat,sa":
        [failure] = exactdp.check(
            lambda P, R, g: solver(P, R, g * g), layout, models=models
        ).failures
        assert len(failure.cases) == 8 and len(failure.mdp.states) == 1


def test_the_reward_of_an_unavailable_action_is_shown_with_its_option():
    def until_q_settles(P, R, discount):
        Q, change = np.zeros_like(R), 1
        while change > 1e-10:
            Q, old = R + discount * P @ Q.max(axis=1), Q
            change = abs(Q - old).max()
        return Q.max(axis=1), Q.argmax(axis=1)

    options = {"layout": "sat,sa", "examples": 0, "max_states": 5, "discounts": [0.9]}
    [failure] = exactdp.check(until_q_settles, **options).failures
    assert "-inf    unavailable" in str(failure) and "equal_actions=True" in str(failure)
    assert exactdp.check(until_q_settles, equal_actions=True, **options).ok


def test_a_loss_that_a_careful_stop_explains_passes():
    """The prize is so far away that the sweeps stop before the first states hear of it."""
    corridor = [[[(1, s, 0)], [(1, s + 1, 0)]] for s in range(45)] + [[[(1, 45, 1, True)]]]
    mdp = exactdp.MDP(corridor, 0.5)
    assert exactdp.evaluate(mdp, iterate(mdp.table(), 0.5)[1]).values[0] == 0
    exactdp.check(iterate, models=mdp).raise_if_failed()
    careless = exactdp.check(lambda P, g: iterate(P, g, sweeps=22), models=mdp, shrink=False)
    assert careless.failures[0].report.kind == "policy"
