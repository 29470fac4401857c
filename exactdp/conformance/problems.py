"""A case as one solver gets it, with its exact answer; and whether doubles can solve it."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from exactdp.answers import evaluate, solve
from exactdp.conformance.average import AVERAGE
from exactdp.conformance.cases import Case, Criterion, PlainModel, Table, has_both_signs
from exactdp.conformance.discounted import DISCOUNTED
from exactdp.conformance.horizon import HORIZON
from exactdp.conformance.layouts import fit, lay_out
from exactdp.conformance.options import Options
from exactdp.conformance.reach import REACH
from exactdp.conformance.total import TOTAL
from exactdp.errors import UndefinedTotal
from exactdp.exact.integers import Array
from exactdp.exact.numbers import as_decimal
from exactdp.inputs.policy import read_policy
from exactdp.model.data import Policy
from exactdp.model.mdp import MDP
from exactdp.solutions import Evaluation, Solution

CRITERIA = {
    "discounted": DISCOUNTED,
    "total": TOTAL,
    "horizon": HORIZON,
    "reach": REACH,
    "average": AVERAGE,
}
CAREFUL = {"double": 1e-10, "single": 1e-6}
"""A careful value iteration stops when no value changes by more than this."""
_ROUNDING = {"double": 2.0**-52, "single": 2.0**-23}
_DEFAULT_TOLERANCE = 1e-6
_LARGEST_VALUE = 2**14  # from here up, a margin of 1e-12 for ties is lost in rounding


@dataclass(frozen=True, eq=False)
class Problem:
    """A case in one solver's layout, with its exact answer."""

    case: Case
    """Its model is fitted to the layout."""
    arguments: dict[str, Any]
    mdp: MDP
    under: Any
    has_flags: bool
    is_shared: bool = False
    """Other layouts and limits are likely to ask the same, so its solution is kept for them."""

    @property
    def model(self) -> PlainModel:
        return self.case.model

    @property
    def criterion(self) -> Criterion:
        return CRITERIA[self.mdp.criterion]

    @cached_property
    def policy(self) -> Policy | None:
        return None if self.under is None else read_policy(self.mdp, self.under, "label")

    @cached_property
    def exact(self) -> Evaluation:
        if self.under is not None:
            return evaluate(self.mdp, self.policy)
        return _shared_solution(self.mdp, self.model.table) if self.is_shared else solve(self.mdp)

    @cached_property
    def effective_horizon(self) -> float:
        return self.criterion.effective_horizon(self.exact, self.policy)

    @cached_property
    def irregularities(self) -> frozenset[str]:
        return self.criterion.irregularities(self.exact, self.policy, self.has_flags)

    @cached_property
    def floats(self) -> tuple[Array, Array]:
        """The exact V and Q, with 0 for an infinity."""
        exact = self.exact.values, self.exact.q.flat
        V, Q = (np.asarray(x.finite_part(), dtype=float) for x in exact)
        return V, Q

    @cached_property
    def largest(self) -> float:
        """The size of the largest number that a backup meets."""
        paid = (float(p) * float(r) for p, _, r, _ in self.model.outcomes())
        numbers = [*np.concatenate(self.floats), *paid, *map(float, self.model.terminal)]
        return float(max(map(abs, numbers)))

    @property
    def careful_error(self) -> float:
        """A bound on the errors and the loss of a careful value iteration, with room to spare."""
        return 4 * CAREFUL["double"] * self.effective_horizon

    def noise(self, precision: str) -> float:
        """About what the rounding of all sweeps adds up to."""
        return self.largest * _ROUNDING[precision] * self.effective_horizon

    def allowance(self, options: Options) -> Fraction:
        """The error in values that `stops_at` and `precision` excuse. A policy may lose twice that.

        Values that a sweep changes by θ are within θ / (1 − γ) of the answer.
        """
        change, noise = options.threshold, 0.0
        if options.precision == "single":
            change, noise = change or Fraction(CAREFUL["single"]), 4 * self.noise("single")
        if not change:
            return Fraction(0)
        factor = max(self.effective_horizon, self.criterion.least_stop_error)
        error = change * Fraction(factor) + Fraction(noise)
        return Fraction(as_decimal(error * Fraction("1.005"), 3))  # so that it is not rounded down


@lru_cache(maxsize=2048)
def _shared_solution(mdp: MDP, _: Table) -> Solution:
    """The table is there for its hash, since all models of one shape hash alike."""
    return solve(mdp)


def make_problem(case: Case, options: Options, may_round: bool = False) -> Problem | None:
    """None if the solver's layout or limits cannot take the case as it is meant.

    With `may_round`, the nearest floats will do even if their rows have to be repaired.
    """
    if (model := fit(case.model, options)) is None:
        return None
    problem = laid_out(case._replace(model=model), options)
    return None if problem.mdp.adjustments and not may_round else problem


def laid_out(fitted: Case, options: Options) -> Problem:
    parameters = CRITERIA[options.criterion].parameters(fitted.model, options)
    arguments, mdp, under = lay_out(fitted.model, options, parameters)
    if options.sweeps:  # that iterate is the answer for as many decisions
        mdp = mdp.with_horizon(options.sweeps)
    return Problem(fitted, arguments, mdp, under, options.has_flags)


def is_well_conditioned(problem: Problem, options: Options) -> bool:
    """Whether any careful solver passes at the default tolerance, or at that of its options.

    A harsh case only has to be within reach of doubles. Floats suffice here: they choose the
    questions, and judge no answer.
    """
    case, criterion = problem.case, problem.criterion
    try:
        numbers = abs(np.concatenate(problem.floats))
    except UndefinedTotal:
        return False
    if problem.irregularities and not case.harsh:
        return False
    highest = float(abs(problem.floats[0]).max())
    scale = min(highest, 1) or 1
    tolerance = _DEFAULT_TOLERANCE * (scale + float(numbers.min()))
    if criterion is REACH:  # its tolerance is relative
        tolerance = _DEFAULT_TOLERANCE * float(numbers[numbers > 0].min(initial=1))
    if options.precision == "single" and not 1e-30 < (problem.largest or 1) < 1e30:
        return False
    if case.shallow:
        return True
    if 50 * (noise := problem.noise("double")) > tolerance:
        return False
    if case.harsh:
        return criterion is DISCOUNTED or not problem.allowance(options)
    if problem.careful_error > tolerance or highest >= _LARGEST_VALUE:
        return False
    # Rounded sweeps may circle for ever at the level of the noise, unless they are monotone.
    if 3 * noise > CAREFUL["double"] and (criterion is AVERAGE or has_both_signs(problem.model)):
        return False
    return problem.under is not None or _has_clear_choices(problem, options, scale)


def _has_clear_choices(problem: Problem, options: Options, scale: float) -> bool:
    """Whether each action is optimal, or worse by more than the solver could overlook."""
    criterion, Q, is_single = problem.criterion, problem.floats[1], options.precision == "single"
    best = cast(Solution, problem.exact).policy_rows[problem.mdp.rows.owner]
    gaps = abs(Q - Q[best]) if len(Q) else Q
    near_tie = max(5 * problem.careful_error, 1e-7 * scale, criterion.least_gap * problem.largest)
    if criterion in (TOTAL, REACH):  # without a discount, a loop can hide behind a loose stop
        near_tie = max(near_tie, 4 * float(problem.allowance(options)))
    if is_single:
        near_tie = max(near_tie, 4 * problem.noise("single"))
    if ((gaps > 0) & (gaps < near_tie)).any():
        return False
    # Noise would outgrow the margin of a tie rule.
    return (problem.largest < 1000 and not is_single) or not _has_true_tie(problem)


def _has_true_tie(problem: Problem) -> bool:
    """Whether two best actions of a state have different outcomes."""
    best = cast(Solution, problem.exact).optimal_actions
    return any(
        len({state[cast(int, a)] for a in actions}) > 1
        for state, actions in zip(problem.model.table, best, strict=True)
    )
