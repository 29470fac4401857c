"""What a claim is held against: the exact answer, or an enclosure of it. Both give intervals."""

from collections.abc import Hashable
from fractions import Fraction
from functools import cached_property
from typing import cast

import numpy as np

from exactdp import bellman
from exactdp.answers import asking
from exactdp.criteria import criterion_of
from exactdp.criteria.horizon import Horizon
from exactdp.criteria.interface import Answer, Bounds, Criterion
from exactdp.criteria.vectors import Certified
from exactdp.exact import integers
from exactdp.exact.integers import Indices, Mask
from exactdp.exact.intervals import Intervals
from exactdp.exact.vector import Rationals
from exactdp.model.data import Policy
from exactdp.model.mdp import MDP
from exactdp.model.rows import Matrix, Rows
from exactdp.oracle.optimum import optimum
from exactdp.oracle.refinement import Refinement
from exactdp.oracle.total import Structure
from exactdp.solutions import Evaluation, Solution
from exactdp.verification.claims import Policies
from exactdp.verification.criteria import BY_NAME
from exactdp.verification.verdict import distances, outward


def contracts(mdp: MDP) -> bool:
    """If so, values are finite, a greedy policy is optimal, and one backup proves an enclosure."""
    return mdp.criterion == "discounted"


class Truth:
    """The exact answer: V*, or V^π `under` a policy. Each part is worked out when first needed."""

    is_exact = True

    def __init__(
        self, mdp: MDP, under: Policy | None = None, known: Evaluation | None = None
    ) -> None:
        self.mdp, self.under, self.is_known = mdp, under, known is not None
        self.criterion = BY_NAME[mdp.criterion]
        self._asked: dict[Hashable, Criterion] = {}
        if isinstance(known, Solution):
            self.solution = known
        elif known is not None:
            self.answer = known

    def asked(self, policy: Policies | None = None) -> Criterion:
        """The model's question. It is kept, with all that it has worked out."""
        if policy not in self._asked:
            self._asked[policy] = criterion_of(self.mdp, policy=policy)
        return self._asked[policy]

    def _solved(self, criterion: Criterion) -> Answer:
        with asking(self.mdp):
            return criterion.solve()

    @cached_property
    def solution(self) -> Solution:
        return Solution(self.mdp, self._solved(self.asked()))

    @cached_property
    def answer(self) -> Evaluation:
        if self.under is None:
            return self.solution
        return Evaluation(self.mdp, self._solved(self.asked(self.under)))

    @cached_property
    def best(self) -> Intervals:
        """V*."""
        return Intervals.exactly(self.solution.values)

    @cached_property
    def values(self) -> Intervals:
        """What claimed values are held against."""
        return Intervals.exactly(self.answer.values)

    def stages(self, policy: Policy | None) -> list[Intervals]:
        """Under a horizon, the values at each time: the optimal ones, or those `under` a policy."""
        answer = self.solution if policy is None else self.answer
        return [Intervals.exactly(stage.values) for stage in answer.stages]

    def lookahead(self, values: Intervals) -> Intervals:
        """The Q of these values."""
        return Intervals.exactly(bellman.flat_q(self.mdp.rows, values.lower))

    def earned(self, policy: Policies) -> Intervals:
        """V^π."""
        if self.proves_optimal(policy):
            return self.best
        return self.answer_to(criterion_of(self.mdp, policy=policy))

    def optimum(self, rows: Rows) -> Intervals:
        """The optimal values of other equations, for an explanation. No verdict rests on them."""
        return Intervals.exactly(optimum(rows).values)

    def answer_to(self, criterion: Criterion) -> Intervals:
        """The values of another question about these states."""
        return Intervals.exactly(self._solved(criterion).values)

    def costs(self, rows: Indices) -> Intervals:
        """|V*(s) − Q*(s, a)| for these rows."""
        return distances(self._best_q[rows], self.best[self.mdp.rows.owner[rows]])

    @cached_property
    def _best_q(self) -> Intervals:
        return self.lookahead(self.best)

    @property
    def greedy_rows(self) -> Mask:
        """The rows that may tie for best."""
        return self.solution.optimal_rows

    @property
    def policy_rows(self) -> Indices:
        """A row of each state, which together attain `best`."""
        return self.solution.policy_rows

    @property
    def rows_of_solve(self) -> Indices:
        """The rows that the policy of `solve` may take."""
        return self.policy_rows

    def proves_optimal(self, policy: Policies) -> bool:
        """Whether its actions show that the policy is optimal, with no need to evaluate it."""
        if not (contracts(self.mdp) and isinstance(policy, Policy)):
            return False
        return bool(self._optimal_rows[policy.row].all())

    @property
    def _optimal_rows(self) -> Mask:
        return self.greedy_rows


class Enclosed(Truth):
    """Proved bounds on the exact answer, about `width` apart.

    `starts` has guesses at V* (under the key None) and at the values of policies. Each is replaced
    by its bounds, from which a narrower enclosure then goes on.
    """

    is_exact = False

    def __init__(
        self, truth: Truth, width: Fraction, starts: dict[Hashable, Rationals | None]
    ) -> None:
        super().__init__(truth.mdp, truth.under)
        self.width, self.starts, self._asked = width, starts, truth._asked
        self._bounds: dict[Hashable, Bounds] = {}
        self._places = 4 + (width.denominator // width.numerator).bit_length()

    @cached_property
    def best(self) -> Intervals:
        return self._enclose(None)

    @cached_property
    def values(self) -> Intervals:
        return self.best if self.under is None else self.earned(self.under)

    def earned(self, policy: Policies) -> Intervals:
        return self._enclose(policy)

    @np.errstate(all="ignore")
    def optimum(self, rows: Rows) -> Intervals:
        merged, leader = rows, np.arange(rows.size)
        if rows.endless is not None:
            if (structure := Structure(rows)).infinite.any():
                return super().optimum(rows)
            merged, leader = structure.quotient.rows, structure.quotient.leader
        for ball in Refinement(merged).proposals(self.width, bool(merged.ends.all()), hasty=False):
            return Intervals(*(Rationals(end[leader], 1 << ball.places) for end in ball.ends()))
        return super().optimum(rows)

    def stages(self, policy: Policy | None) -> list[Intervals]:
        criterion, size = cast(Horizon, self.asked(policy)), len(self.mdp.states)
        places = self._places + criterion.length.bit_length()
        with asking(self.mdp):
            bounds = [(Certified(s.lower), Certified(s.upper)) for s in criterion.rounded(places)]
        terminal = Rationals.of(criterion.model.data.terminal or [0] * size)
        stages = *(Intervals(*ends) for ends in reversed(bounds)), Intervals.exactly(terminal)
        return [stage.outward(self._places) for stage in stages]

    def _enclose(self, policy: Policies | None) -> Intervals:
        criterion = self.asked(policy)
        with asking(self.mdp):
            bounds = criterion.enclose(self.width, self.starts.get(policy, self.starts[None]))
        self._bounds[policy], finite = bounds, bounds.intervals.finite_part()
        self.starts[policy] = (finite.lower + finite.upper).common() * Fraction(1, 2)
        return self._with_zeros(criterion.rows, bounds)

    def answer_to(self, criterion: Criterion) -> Intervals:
        with asking(self.mdp):
            return self._with_zeros(criterion.rows, criterion.enclose(self.width))

    def _with_zeros(self, rows: Rows, bounds: Bounds) -> Intervals:
        """No width shows that a value is 0. The graph does, where no reward can be reached."""
        values = outward(bounds.intervals, self._places)
        may_be_zero = values.lower.signs * values.upper.signs <= 0
        if not may_be_zero.any() or rows.reward[may_be_zero[rows.owner]].all():
            return values
        paid = self.criterion.may_pay(rows) | ~values.lower.finite
        return values.map(lambda end: end.only(paid))

    def lookahead(self, values: Intervals) -> Intervals:
        """No row of γP adds up to more than 1, so one backup of the lower ends gives both."""
        rows, denominator, parts = self.mdp.rows, 1 << self._places, []
        if not values.lower.finite.all():
            return outward(values.map(lambda end: bellman.flat_q(rows, end)), self._places)
        matrix, v = rows.matrix, integers.compact(values.lower.numerators)
        for block in rows.blocks:
            cuts = integers.within(matrix.indptr, block.rows)
            onward = Matrix(cuts, matrix.indices[block.entries], matrix.run(block.rows)) @ v
            reward = integers.shifted(rows.reward[block.rows], self._places)
            parts.append(integers.compact(integers.plus(reward, onward) // rows.scale[block.rows]))
        lower = Rationals(np.concatenate(parts), denominator)
        q = Intervals(lower, lower + (values.width + Fraction(1, denominator)))
        if (may_pay := (values.lower.signs != 0) | (values.upper.signs != 0)).all():
            return q
        paid = (rows.reward != 0) | rows.leads_to(may_pay)
        return q.map(lambda end: end.only(paid))

    @cached_property
    def greedy_rows(self) -> Mask:
        return self.costs(np.arange(len(self.mdp.rows.scale))).lower <= 0

    @property
    def policy_rows(self) -> Indices:
        self.best  # noqa: B018  (its bounds come with the policy)
        return self._bounds[None].policy

    @property
    def rows_of_solve(self) -> Indices:
        return np.union1d(np.flatnonzero(self.greedy_rows), self.policy_rows)

    @property
    def _optimal_rows(self) -> Mask:
        """An action is surely optimal if no other can be, or if nothing can be won or lost."""
        rows, greedy = self.mdp.rows, self.greedy_rows
        is_alone = integers.sums(greedy.astype(np.intp), rows.indptr) == 1
        is_sure: Mask = (is_alone | ~self.criterion.may_pay(rows))[rows.owner]
        return greedy & is_sure
