"""Tests of altered models: doubles dismiss one cheaply, or else it is solved exactly."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice
from math import ceil

import numpy as np

from exactdp import bellman
from exactdp.bellman import flat_q
from exactdp.diagnosis import outputs, sweeps
from exactdp.diagnosis.alterations import ALTERATIONS, NEARLY_ONE, USUAL_DISCOUNTS, Alteration
from exactdp.diagnosis.equations import AlteredEquations, OutcomeTable
from exactdp.diagnosis.evidence import (
    CLOSER,
    Diagnosis,
    Evidence,
    WrongAnswer,
    WrongNumbers,
)
from exactdp.errors import UndefinedTotal
from exactdp.exact.integers import Array, Indices, Mask, objects
from exactdp.exact.numbers import as_decimal
from exactdp.exact.vector import Rationals
from exactdp.model.rows import Rows
from exactdp.oracle.linear import eliminate_dense
from exactdp.oracle.size_limit import SizeLimit
from exactdp.textbook.algorithms import policy_iteration
from exactdp.verification.truth import contracts

_FITS = 8
_ROUNDS = 3

Exact = Callable[[], AlteredEquations]


def altered_numbers(wrong: WrongNumbers) -> Iterator[Diagnosis]:
    for alteration in ALTERATIONS:
        for words, floating, exact in _variants(wrong, alteration):
            if is_answer(wrong, floating, exact):
                sentence = f"This is the answer to the model {words}."
            elif wrong.part == "q" and _is_lookahead(wrong, floating, exact):
                sentence = f"Q comes from the right values, but by a step of the model {words}."
            else:
                continue
            evidence = wrong.evidence(alteration.witnesses)
            if alteration.name == "max-from-zero" and not wrong.claimed.any():
                sentence += " Since all of it is 0, check also that anything was computed."
                evidence = Evidence.STRONG if wrong.witnesses.sum() >= 10 else evidence
            yield Diagnosis(alteration.name, None, sentence, evidence)
            break


def two_faults(wrong: WrongNumbers, found: set[str]) -> Iterator[Diagnosis]:
    """An altered model whose answer was also stopped early, rounded or held in single precision."""
    true = wrong.residual(wrong.floating.true)
    for alteration in (each for each in ALTERATIONS if each.name not in found):
        for words, floating, exact in _variants(wrong, alteration):
            # The second fault must be small beside the first.
            shows = true > CLOSER * wrong.residual(floating).max()
            if shows.any() and (second := _second_fault(wrong, floating, exact())):
                seen = copy(wrong)
                seen.witnesses = shows
                sentence = f"This is the answer to the model {words}, {second}."
                yield Diagnosis(
                    alteration.name, None, sentence, seen.evidence(alteration.witnesses)
                )
                break


def _second_fault(wrong: WrongNumbers, floating: AlteredEquations, exact: AlteredEquations) -> str:
    rows = exact.rows()
    for stop in sweeps.stops(wrong, exact.problem(rows), rows):
        if stop.is_telling:
            return f"and its iteration was stopped after {stop}"
    # A small residual is not enough: with no discount, some equations hold for any values.
    if (values := _solve(wrong, exact.problem(rows), rows.indptr[:-1])) is None:
        return ""
    answer = values if wrong.part == "values" else flat_q(rows, values)[wrong.mdp.action_rows]
    if not answer.finite.all() or (error := (wrong.given - answer).norm()[0]) * CLOSER > wrong.miss:
        return ""
    places = outputs.decimal_places(wrong)
    if places is not None and outputs.is_rounding(error, places):
        return f"rounded to {places} decimal places"
    return "to within single precision" * outputs.holds_when_rounded(wrong, floating, wrong.claimed)


def _variants(
    wrong: WrongAnswer, alteration: Alteration
) -> Iterator[tuple[str, AlteredEquations, Exact]]:
    def exact(index: int) -> AlteredEquations:
        return next(islice(alteration.variants(wrong.exact), index, None))[1]

    for index, (words, floating) in enumerate(alteration.variants(wrong.floating)):
        yield words, floating, partial(exact, index)


def is_answer(wrong: WrongNumbers, floating: AlteredEquations, exact: Exact) -> bool:
    """Whether the claim is the answer to these equations."""
    if not wrong.is_relative and not wrong.could_solve(floating):
        return False
    if wrong.changes_nothing(floating):
        return False
    # No residual can screen a claim up to a constant, so every model is solved.
    if wrong.is_relative and not wrong.budget.spend(10 * wrong.truth.criterion.work(wrong.mdp)):
        return False
    equations = exact()
    rows = equations.rows()
    start = bellman.greedy(floating, np.nan_to_num(floating.q(wrong.values(floating))))
    values = _solve(wrong, equations.problem(rows), start)
    return values is not None and wrong.comes_from(rows, values)


def _is_lookahead(wrong: WrongNumbers, floating: AlteredEquations, exact: Exact) -> bool:
    if not wrong.could_match(wrong.backup(floating, wrong.true_values)):
        return False
    q = flat_q(exact().rows(), wrong.answer)
    return wrong.matches(q[wrong.mdp.action_rows])


def _solve(wrong: WrongAnswer, rows: Rows, start: Indices) -> Rationals | None:
    """A solution of V = T* V that the kernel accepts, if one is found."""
    if rows.ends.all():
        return wrong.truth.optimum(rows).lower
    if not contracts(wrong.mdp):  # just any solution would not do
        is_model = (rows.ending >= 0).all()
        with suppress(UndefinedTotal):
            rows = replace(rows, endless=wrong.mdp.endless)
            return wrong.truth.optimum(rows).lower if is_model else None
        return None
    if not wrong.budget.spend(5 * rows.size**3):
        return None
    # Without a contraction, policy iteration may not end. So it gets a few rounds near the claim.
    T = bellman.ExactOperator(rows, SizeLimit().bits)
    policy = start if len(rows.scale) > rows.size else np.arange(rows.size)
    rounds = policy_iteration(
        T, tuple(policy.tolist()), lambda p: _evaluate(rows.following(np.array(p)))
    )
    made = list(islice(rounds, _ROUNDS + 1))
    return made[-1][1] if len(made) <= _ROUNDS else None


def _evaluate(process: Rows) -> Rationals:
    system = [{s: scale} for s, scale in enumerate(process.scale.tolist())]
    matrix = process.matrix
    entries = matrix.owner, matrix.indices, matrix.data
    for s, t, weight in zip(*(array.tolist() for array in entries), strict=True):
        system[s][t] = system[s].get(t, 0) - weight
    numerators, denominator = eliminate_dense(system, process.reward.tolist())
    return Rationals(objects(numerators), denominator)


class WrongPolicy(WrongAnswer):
    """A claimed policy. It matches a model in which each of its actions is the best."""

    def explanations(self) -> Iterator[Diagnosis]:
        if (policy := self.policy) is None:
            return
        self.taken, self.start = policy.row, policy.row[policy.indptr[:-1]]
        ties = list(outputs.ties_by_isclose(self, policy, self.true_values))
        yield from ties
        # Between actions so close, almost any change to the model picks the other one.
        is_settled = any(each.evidence == Evidence.STRONG for each in ties)
        for each in self._of_altered_models():
            yield replace(each, evidence=Evidence.INCIDENTAL) if is_settled else each

    def _of_altered_models(self) -> Iterator[Diagnosis]:
        # Some wrong action costs loss · (1 − γ) or more, so the true model cannot match.
        self.widest = self.miss * (1 - self.mdp.discount) / CLOSER
        for alteration in ALTERATIONS:
            if diagnosis := self._test(alteration):
                yield diagnosis
        for discount in USUAL_DISCOUNTS:
            altered = partial(OutcomeTable.altered, discount=discount)
            if self._optimal(altered(self.floating), partial(altered, self.exact)) is not None:
                sentence = f"This policy is optimal for another discount, {as_decimal(discount)}."
                yield Diagnosis("discount-not-passed", discount, sentence, Evidence.PLAUSIBLE)

    def _test(self, alteration: Alteration) -> Diagnosis | None:
        for words, floating, exact in _variants(self, alteration):
            if not floating.chooses:
                continue
            if (best := self._optimal(floating, exact)) is not None:
                sentence = f"This policy is optimal for the model {words}."
            elif alteration.name == "discounts-reward":
                continue  # γ (r + V) ranks actions as r + V does, so that is the discount omitted
            elif (best := self._greedy(floating, exact)) is not None:
                sentence = f"The policy is chosen from the right values, but in the model {words}."
            else:
                continue
            evidence = self.evidence_of_choices([best])
            if alteration.name == "first-action-only":  # argmax gives that for any ties or NaNs
                evidence = Evidence.PLAUSIBLE
            return Diagnosis(alteration.name, None, sentence, evidence)
        return None

    def _optimal(self, floating: AlteredEquations, exact: Exact) -> Mask | None:
        """The best rows of the altered model, if the policy takes no others."""
        size, matrix = len(self.start), floating.matrix[self.start]
        if not self.budget.spend(size**3 // 200):
            return None
        cells = matrix.owner * size + matrix.indices
        system = np.eye(size) - np.bincount(cells, matrix.data, size * size).reshape(size, size)
        try:
            right = np.column_stack([floating.reward[self.start], np.ones(size)])
            v, steps = np.linalg.solve(system, right).T
        except np.linalg.LinAlgError:
            return None
        if not (steps > 0).all() or not self._could_be_greedy(floating, v):
            return None
        equations = exact()
        rows = equations.rows()
        values = _solve(self, equations.problem(rows), self.start)
        if values is None or not self.fits_right_values(values):
            return None
        return self._best(equations, flat_q(rows, values))

    def _greedy(self, floating: AlteredEquations, exact: Exact) -> Mask | None:
        if not self._could_be_greedy(floating, self.true_values):
            return None
        equations = exact()
        return self._best(equations, flat_q(equations.rows(), self.answer))

    def _could_be_greedy(self, floating: AlteredEquations, v: Array) -> bool:
        q = floating.q(v)
        size = abs(floating.values(q)).max()
        margin = min(1e-6 * size, 2 * self.floating.number(self.widest) + 1e-13 * size)
        return bool(floating.nearly_best(q, margin)[self.taken].all())

    def _best(self, equations: AlteredEquations, q: Rationals) -> Mask | None:
        # In units of 2^-64 of the widest margin, so that long fractions need no reducing.
        cells = q.numerators * ceil(2**64 / self.widest) // q.denominators
        margin = min(2**64 - 1, abs(equations.values(cells)).max() // 10**8)
        best = equations.nearly_best(cells, margin)
        return best if best[self.taken].all() else None


def another_discount(wrong: WrongNumbers) -> Iterator[Diagnosis]:
    def fits(discount: Fraction) -> bool:
        floating = wrong.floating.altered(discount=discount)
        return is_answer(wrong, floating, lambda: wrong.exact.altered(discount=discount))

    for discount in _likely_discounts(wrong):
        if fits(discount) and not fits(NEARLY_ONE):
            sentence = (
                f"This is the answer for another discount: {as_decimal(discount)}, "
                f"not {as_decimal(wrong.mdp.discount)}."
            )
            yield Diagnosis("discount-not-passed", discount, sentence, _worth(wrong, discount))
            return


def _likely_discounts(wrong: WrongNumbers) -> Iterator[Fraction]:
    """Solve the most broken equation for γ, with each action, and keep what fits the others."""
    true, undiscounted = wrong.floating.true, wrong.floating.altered(discount=Fraction(1))
    reward, onward = true.reward, undiscounted.matrix @ wrong.values(true)
    place = int(wrong.residual(true).argmax())
    if wrong.part == "q":
        rows = wrong.mdp.action_rows[[place]]
    elif wrong.under is not None:
        reward, onward, rows = true.values(reward), true.values(onward), np.array([place])
    else:
        rows = np.arange(true.indptr[place], true.indptr[place + 1])
    fits = (wrong.claimed[place] - reward[rows]) / onward[rows]
    # The best of the lines r + γ · onward meets the claim where the first one rises to it, or the
    # last one falls to it. Each trial costs a sweep, so only the lines near those two are tried.
    is_discount, rises = (fits > 0) & (fits < 1), (onward[rows] > 0) == true.maximise
    rising, falling = (np.unique(fits[is_discount & side]) for side in (rises, ~rises))
    if not len(fits := np.append(rising[:_FITS], falling[-_FITS:])):
        return

    def misfit(discount: float) -> float:
        matrix = replace(true.matrix, data=undiscounted.matrix.data * discount)
        return float(wrong.residual(replace(true, matrix=matrix)).max())

    fit = float(min(set(fits.tolist()), key=misfit))
    if not (least := misfit(fit)) <= 4 * wrong.reach:
        return
    for digits in range(1, 17):
        simple = round(Fraction(fit), digits)
        if simple < 1 and misfit(float(simple)) <= max(2 * least, wrong.reach * (1 - fit)):
            # With discount 0 the answer is that of one sweep, and is reported as such.
            yield from [simple] * (simple > 0)
            return


def _worth(wrong: WrongNumbers, discount: Fraction) -> Evidence:
    """Some discount fits any one number, and on many models any shift or factor."""
    is_short = 10**4 % discount.denominator == 0
    claimed, right = wrong.claimed, wrong.right
    worst = wrong.comparison.worst
    lookalikes = right + (claimed[worst] - right[worst]), right * (claimed[worst] / right[worst])
    missed = wrong.comparison.missed
    nearest = np.nanmin([abs(claimed - other)[missed].max() for other in lookalikes])
    margin, misses = (10, 2) if is_short else (1000, 3)
    if nearest > margin * wrong.reach and wrong.distinct_misses >= misses:
        return Evidence.STRONG
    return Evidence.PLAUSIBLE if is_short else Evidence.INCIDENTAL
