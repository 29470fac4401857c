"""Faults under average reward, tested in doubles."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np

from exactdp import bellman
from exactdp.diagnosis import outputs
from exactdp.diagnosis.alterations import ALTERATIONS
from exactdp.diagnosis.equations import AlteredEquations
from exactdp.diagnosis.evidence import (
    CLOSER,
    Diagnosis,
    Evidence,
    Replayed,
    distinct,
    doubles,
    sweep_cost,
)
from exactdp.exact import integers
from exactdp.exact.integers import Array
from exactdp.exact.numbers import as_decimal
from exactdp.model.data import Policy
from exactdp.model.rows import Rows
from exactdp.oracle import graph
from exactdp.textbook.algorithms import iterate, policy_iteration
from exactdp.verification.judgement import Judgement

_SWEEPS = 600  # after which a replay has settled, or is given up
_LONGEST_PERIOD = 60
_ROUNDS = 30  # of policy iteration, which rounding can keep from ending
_NEARLY_ONE = 1 - 2.0**-26  # (1 − γ) V then misses the gain by about as much as doubles lose


def explanations(judgement: Judgement) -> Iterator[Diagnosis]:
    wrong = Replayed(judgement)
    if not wrong.is_testable or wrong.part == "q":
        return
    if wrong.part == "values" and (found := list(_several_classes(wrong))):
        yield from found  # then any method for one class may end at the gain of any of them
        return
    yield from _transient_states(wrong)
    if wrong.part != "policy":
        yield from _periodic_chain(wrong)
        if judgement.truth.is_exact:  # bounds on the gain come without a bias
            yield from _reference_state(wrong)
    if wrong.part == "values":
        yield from _altered_models(wrong)
        for test in outputs.OF_NUMBERS:
            yield from test(wrong)


def _unless_zero(wrong: Replayed) -> Evidence:
    return Evidence.STRONG if wrong.claimed.any() else Evidence.PLAUSIBLE


def _as_gain(change: Array) -> list[Array]:
    """What solvers return for a vector of gains: itself, one entry, or its middle."""
    numbers = *np.unique(change), (change.min() + change.max()) / 2, change.mean()
    return [change, *(np.array([number]) for number in numbers)]


def _is_shifted(wrong: Replayed, bias: Array) -> bool:
    """Whether the claim is this vector, plus a constant. It must be more than a constant."""
    close = min(wrong.reach, np.ptp(bias) / CLOSER)
    return bool(np.ptp(wrong.claimed - bias) < 2 * close)


def _last_sweeps(wrong: Replayed, T: Callable[[Array], Array]) -> list[Array]:
    if not wrong.budget.spend(_SWEEPS * sweep_cost(wrong.mdp.rows)):
        return []
    sweeps = islice(iterate(T, np.zeros(len(wrong.mdp.states))), _SWEEPS)
    return list(deque(sweeps, maxlen=_LONGEST_PERIOD + 2))


def _several_classes(wrong: Replayed) -> Iterator[Diagnosis]:
    gains = distinct(wrong.right, CLOSER * wrong.reach)
    is_one = distinct(wrong.claimed, 2 * wrong.reach) == 1
    if gains > 1 and is_one and any(map(wrong.could_match, _as_gain(wrong.right)[1:])):
        sentence = (
            f"This is one gain for all states, but they have {gains:,} different ones, since there "
            "are several recurrent classes. Use a multichain method, with a gain for each state."
        )
        yield Diagnosis("several-recurrent-classes", None, sentence, _unless_zero(wrong))


def _periodic_chain(wrong: Replayed) -> Iterator[Diagnosis]:
    """The changes of value iteration end in a cycle, and the claim is one point of it."""
    sweeps = _last_sweeps(wrong, wrong.floating.true.backup)
    changes = np.diff(sweeps, axis=0)[::-1] if sweeps else np.zeros((1, 1))
    repeats = np.flatnonzero(abs(changes[1:] - changes[0]).max(axis=1) <= wrong.reach)
    period = int(repeats[0]) + 1 if len(repeats) else 1
    if np.ptp(changes[:period], axis=0).max() <= CLOSER * wrong.reach:
        return
    if wrong.part == "values":
        is_match = any(wrong.could_match(g) for each in changes[:period] for g in _as_gain(each))
    else:
        is_match = any(_is_shifted(wrong, v) for v in sweeps[-period:])
    if is_match:
        sentence = (
            f"This is value iteration on a periodic chain: it swings with period {period}, and "
            "never settles. Take half steps, V ← (V + T V) / 2, or use policy iteration."
        )
        yield Diagnosis("periodic-chain", None, sentence, _unless_zero(wrong))


def _reference_state(wrong: Replayed) -> Iterator[Diagnosis]:
    claimed, bias = wrong.claimed, doubles(wrong.truth.answer.bias)
    if wrong.part == "values" and len(bias) > 2 and _is_shifted(wrong, bias):
        sentence = "These are relative values, not the gain. Give them as the `bias`."
        yield Diagnosis("bias-as-gain", None, sentence)
    relative = wrong.judgement.parts.get("bias")
    if relative and relative.ok and not claimed.any() and not relative.claimed.lower.signs.all():
        sentence = "The gain was read at the reference state after its value was subtracted."
        yield Diagnosis("reference-state", None, sentence)
    shift = claimed - bias
    odd = np.flatnonzero(abs(shift - np.median(shift)) > 2 * wrong.reach)
    if wrong.part == "bias" and len(odd) == 1 and len(bias) > 2:
        for what, number in ("0", 0), ("the gain", wrong.true_values[odd[0]]):
            if abs(claimed[odd[0]] - number) <= wrong.reach:
                sentence = (
                    f"The bias is right but at the reference state {wrong.mdp.states[odd[0]]!r}, "
                    f"which holds {what}. Subtract its value from all states alike."
                )
                yield Diagnosis("reference-state", None, sentence)
    for reference in {0, len(bias) - 1}:
        yield from _never_subtracted(wrong, reference)


def _never_subtracted(wrong: Replayed, reference: int) -> Iterator[Diagnosis]:
    T, is_other = wrong.floating.true.backup, np.arange(len(wrong.claimed)) != reference
    for h in _last_sweeps(wrong, lambda v: T(v) * is_other)[-1:]:
        if wrong.could_match(T(h)[[reference]] if wrong.part == "values" else h):
            sentence = (
                f"Each sweep set the reference state {wrong.mdp.states[reference]!r} to 0, and did "
                "not subtract its value from the others, as when that is done in place."
            )
            yield Diagnosis("reference-state", None, sentence, wrong.evidence())


def _transient_states(wrong: Replayed) -> Iterator[Diagnosis]:
    """The answer is right wherever the process stays for ever."""

    def is_right_in_classes(policy: Policy) -> bool:
        recurrent = graph.recurrent_states(bellman.induced(wrong.mdp.rows, policy))[0]
        return bool(recurrent.any() and not recurrent[wrong.comparison.missed].any())

    # A wrong action can trap the process in a state that an optimal policy leaves for good.
    policies = {
        "this policy": wrong.policy if wrong.part == "policy" else None,
        "the given policy": wrong.under,
        "an optimal policy": None if wrong.under else Policy.choosing(wrong.truth.policy_rows),
    }
    for whose, policy in policies.items():
        if policy and is_right_in_classes(policy):
            cure = "" if wrong.under else ", and should lead to the classes with the best gain"
            sentence = (
                f"It is wrong only in states that are transient under {whose}. Those have "
                f"equations too{cure}."
            )
            yield Diagnosis("transient-states", None, sentence)
            return


def _altered_models(wrong: Replayed) -> Iterator[Diagnosis]:
    def is_gain(equations: AlteredEquations, discount: float) -> bool:
        if not wrong.budget.spend(len(wrong.claimed) ** 3 // 20 + sweep_cost(wrong.mdp.rows)):
            return False
        with suppress(np.linalg.LinAlgError):
            return wrong.could_match((1 - discount) * _discounted(equations, discount))
        return False

    if not wrong.claimed.any():  # the gain of every model that leaks
        return
    for name, variants, witnesses in ALTERATIONS:
        for words, altered in variants(wrong.floating):
            if altered.floored is None and is_gain(altered, _NEARLY_ONE):
                sentence = f"This is the gain of the model {words}."
                yield Diagnosis(name, None, sentence, wrong.evidence(witnesses))
    for discount in (1 - Fraction(1, 10**digits) for digits in range(1, 5)):
        if is_gain(wrong.floating.true, float(discount)):
            sentence = (
                f"This is (1 − γ) V at γ = {as_decimal(discount)}, which only nears the gain."
            )
            yield Diagnosis("discount-not-passed", discount, sentence, wrong.evidence(2))


def _discounted(equations: AlteredEquations, discount: float) -> Array:
    """V*, or the values `under` a policy, by dense policy iteration."""
    size, matrix = len(equations.indptr) - 1, equations.matrix
    matrix, reward = replace(matrix, data=matrix.data * discount), equations.reward

    def evaluate(rows: Array, states: Array, shares: Array) -> Array:
        taken = matrix[rows]
        cells, weights = (
            states[taken.owner] * size + taken.indices,
            shares[taken.owner] * taken.data,
        )
        onward = np.bincount(cells, weights, size * size).reshape(size, size)
        return np.linalg.solve(np.eye(size) - onward, np.bincount(states, shares * reward[rows]))

    if equations.under is not None and equations.shares is not None:
        under = equations.under
        return evaluate(under.row, integers.owners(under.indptr), equations.shares)
    if equations.allowed is not None:
        reward = np.where(equations.allowed, reward, -np.inf if equations.maximise else np.inf)
    rows = Rows(equations.indptr, matrix, reward, np.ones(len(reward)), equations.maximise)
    rounds = policy_iteration(
        bellman.Operator(rows),
        tuple(rows.indptr[:-1].tolist()),
        lambda policy: np.nan_to_num(evaluate(np.array(policy), np.arange(size), np.ones(size))),
    )
    [(_, values)] = deque(islice(rounds, _ROUNDS), maxlen=1)
    return values
