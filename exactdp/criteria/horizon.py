"""A finite horizon: an answer for each stage."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice
from math import isqrt
from typing import overload

import numpy as np

from exactdp import bellman
from exactdp.criteria.interface import Answer, Bounds, Criterion, places_for
from exactdp.criteria.vectors import Certified, as_vector, own_work, rounded_outward, with_twins
from exactdp.exact import integers
from exactdp.exact.vector import Rationals
from exactdp.kernel import horizon
from exactdp.kernel.distance import Near, is_paid
from exactdp.kernel.limbs import LimbVector
from exactdp.kernel.values import Vector, q_values
from exactdp.model.data import Policy
from exactdp.model.rows import SMALL, Rows
from exactdp.oracle import graph, loops
from exactdp.oracle.horizon import exact_stages, is_short, rounded_stages
from exactdp.oracle.horizon_limbs import in_limbs, limb_stages
from exactdp.oracle.iteration import own_fault

_KEPT = 50_000  # values of all stages together, up to which none is worked out twice
_NEAR = 0.75  # of the states, up to which it pays to leave out the others
_SHORT = 400  # bits, up to which cutting an integer into limbs pays


class Horizon(Criterion):
    def _follow(self, policy: Policy | Sequence[Policy] | None) -> None:
        self.length = self.data.horizon or 0
        self.policies = policy if isinstance(policy, Sequence) else None
        self.policy = None if isinstance(policy, Sequence) else policy

    def solve(self) -> Answer:
        if near := self._near():
            part = Horizon(near.data, size_limit=self.size_limit)
            stages = Stages(part, partial(self._widened, near))
        else:
            stages = Stages(self, self.answer)
        return replace(stages[0], stages=stages)

    def _near(self) -> Near | None:
        """The states that may be paid in time, if the model is large and many others are not."""
        model, o = self.model, self.model.outcomes
        if self.policies or not loops.compiling_pays(len(o.weight) * (self.length // 20)):
            return None
        if not 0 < (paid := is_paid(model)).mean() <= _NEAR:
            return None
        moves = model.possible & ~o.terminated
        distance = graph.distances(model.source[moves], o.successor[moves], paid, self.length + 1)
        with own_work():
            return Near(model, distance) if (distance <= self.length).mean() <= _NEAR else None

    def _widened(self, near: Near, stage: horizon.Accepted) -> Answer:
        """In a far state, all actions tie."""
        policy = self.model.data.indptr[:-1].copy()
        optimal = np.full(len(self.model.owner), stage.decision is not None)
        if stage.decision is None:
            return Answer(near.widened(stage.lower), optimal, policy, None, stage)
        claim, chosen, later = stage.decision
        optimal[near.rows], policy[near.states] = claim.advantage == 0, near.rows[chosen]
        q = partial(self._widened_q, near, later[0])
        return Answer(near.widened(stage.lower), optimal, policy, q, stage)

    def _widened_q(self, near: Near, later: Vector) -> Vector:
        return q_values(self.full_model, near.widened(later))

    def exact(self, later: horizon.Accepted) -> Iterator[horizon.Accepted]:
        """The stages before this one, latest first: in limbs, for as long as those are faster."""
        with own_work():
            for propose in self._in_limbs, self._in_integers:
                proposed = propose(later) if later.time else ()
                for stage in horizon.check(self.model, later, proposed, self.policies):
                    yield (later := stage)

    def _in_limbs(self, later: horizon.Accepted) -> Iterator[horizon.Stage]:
        if self.policies:
            return
        proposed = limb_stages(self.rows, Certified(later.lower), later.time, self.size_limit)
        for limbs, denominator, policy in proposed:
            yield horizon.Stage(vector := LimbVector(limbs, denominator), vector, policy)

    def _in_integers(self, later: horizon.Accepted) -> Iterator[horizon.Stage]:
        onward = later.lower
        for values, policy in exact_stages(
            self._rows_at, Certified(onward), later.time, self.size_limit
        ):
            vector = as_vector(values)
            onward = vector if self.policies else with_twins(self.model, vector, onward)
            yield horizon.Stage(vector, vector, policy)

    def _rows_at(self, time: int) -> Rows:
        return bellman.induced(self.rows, self.policies[time]) if self.policies else self.rows

    def answer(self, stage: horizon.Accepted) -> Answer:
        if stage.decision is None:
            nothing = np.zeros(len(self.model.owner), dtype=bool)
            return Answer(stage.lower, nothing, self.model.data.indptr[:-1], None, stage)
        claim, policy, later = stage.decision
        q = partial(q_values, self.full_model, later[0])
        return Answer(stage.lower, claim.advantage == 0, policy, q, stage)

    def _bound_proposals(
        self, width: Fraction, start: Rationals | None
    ) -> Iterator[Callable[[], Bounds]]:
        if self.length and (self.policies or not is_short(self.rows, self.length, self.size_limit)):
            yield partial(self._check_bounds, places_for(width / (2 * self.length + 2)))

    def rounded(self, places: int) -> Iterator[horizon.Accepted]:
        """Bounds on each stage before the horizon, latest first."""
        last = horizon.last_stage(self.model)
        proposed = rounded_stages(self._rows_at, Certified(last.lower), self.length, places)
        stages = (
            horizon.Stage(_packed(b.lower), _packed(b.upper), policy) for b, policy in proposed
        )
        return horizon.check(self.model, last, stages, self.policies)

    def _check_bounds(self, places: int) -> Bounds:
        [first] = deque(self.rounded(places), maxlen=1)
        if first.time or first.decision is None:
            raise own_fault()
        lower, upper = rounded_outward(first.lower, first.upper, places)
        _, policy, later = first.decision
        return Bounds(lower, upper, policy, partial(self._q_bounds, later), places)

    def _q_bounds(self, later: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
        return q_values(self.full_model, later[0]), q_values(self.full_model, later[1])


def _packed(values: Rationals) -> Vector:
    """Bounds in the form that the kernel checks faster."""
    numerators, denominator = values.short_numerators, int(values.denominator)
    if len(values) <= SMALL or max(integers.bits(numerators), denominator.bit_length()) > _SHORT:
        return as_vector(values)
    return LimbVector(in_limbs(numerators).T, denominator)


class Stages(Sequence[Answer]):
    """The stages in time order. Of H, it keeps about √H, and works out the others when read."""

    def __init__(self, criterion: Horizon, answer: Callable[[horizon.Accepted], Answer]) -> None:
        self._criterion, self._answer, length = criterion, answer, criterion.length
        self._stride = 1 if length * criterion.model.size <= _KEPT else isqrt(length) + 1
        last = horizon.last_stage(criterion.model)
        self._kept = {length: last}
        self._kept |= {s.time: s for s in criterion.exact(last) if s.time % self._stride == 0}
        self._recent: dict[int, horizon.Accepted] = {}
        if 0 not in self._kept:
            raise own_fault()

    def __len__(self) -> int:
        return self._criterion.length + 1

    @overload
    def __getitem__(self, index: int) -> Answer: ...
    @overload
    def __getitem__(self, index: slice) -> list[Answer]: ...
    def __getitem__(self, index: int | slice) -> Answer | list[Answer]:
        if isinstance(index, slice):
            return [self[time] for time in range(len(self))[index]]
        time = range(len(self))[index]
        if time not in self._kept and time not in self._recent:
            later = min(time + -time % self._stride, len(self) - 1)
            self._recent.clear()
            stages = islice(self._criterion.exact(self._kept[later]), (later - 1) % self._stride)
            self._recent = {stage.time: stage for stage in stages}
        return self._answer(self._kept.get(time) or self._recent[time])
