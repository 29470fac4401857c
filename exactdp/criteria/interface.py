"""What every criterion offers, and the answers that have passed the kernel."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from exactdp import bellman
from exactdp.criteria.vectors import Certified, as_vector, own_work, rounded_outward
from exactdp.errors import InputError, PolicyError
from exactdp.exact.integers import Indices, Mask
from exactdp.exact.intervals import Intervals
from exactdp.exact.vector import Rationals
from exactdp.kernel.limbs import FixedPoint, require_width
from exactdp.kernel.model import Model, Rejected, outcomes_of
from exactdp.kernel.reach import as_total_reward
from exactdp.kernel.values import Vector, require_between
from exactdp.model.data import ModelData, Policy
from exactdp.model.rows import Rows
from exactdp.oracle.size_limit import SizeLimit

log = logging.getLogger("exactdp")


@dataclass(frozen=True, eq=False)
class Answer:
    """Exact values that the kernel accepted on the strength of `certificate`.

    `optimal` marks every row that ties for best, and `policy` takes a row of each state and
    attains the values. Under a given policy, both speak of the process that it induces.
    """

    vector: Vector
    optimal: Mask
    policy: Indices
    q: Callable[[], Vector] | None  # for each row of the model; None if no decision is left
    certificate: Any
    bias: Rationals | None = None
    stages: "Sequence[Answer] | None" = None

    @cached_property
    def values(self) -> Rationals:
        return Certified(self.vector)


@dataclass(frozen=True, eq=False)
class Bounds:
    """Bounds that the kernel accepted, in multiples of a power of two.

    They hold the values, and those of `policy`. Under a horizon that is the first decision.
    """

    lower: FixedPoint
    upper: FixedPoint
    policy: Indices
    q: Callable[[], tuple[Vector, Vector]] | None
    certificate: Any

    @cached_property
    def intervals(self) -> Intervals:
        def rationals(end: FixedPoint) -> Rationals:
            finite = Rationals(end.numerators, end.denominator)
            if not end.infinite.any():
                return finite
            return finite.replaced(end.infinite != 0, Rationals(end.infinite.astype(object), 0))

        return Intervals(rationals(self.lower), rationals(self.upper))


class Criterion(ABC):
    """The question that a model asks: about its optimum, or about the `policy` that is given.

    Where the kernel refutes a claim, a method raises `Rejected`. An `UndefinedTotal` names its
    state by position.
    """

    def __init__(
        self,
        data: ModelData,
        rows: Rows | None = None,
        *,
        policy: Policy | Sequence[Policy] | None = None,
        size_limit: SizeLimit = SizeLimit(),  # noqa: B008
    ) -> None:
        self.data, self.size_limit = data, size_limit
        self.full_rows = rows or Rows.of(data)
        self._follow(policy)

    def _follow(self, policy: Policy | Sequence[Policy] | None) -> None:
        if isinstance(policy, Sequence):
            raise PolicyError(
                "A policy for each time needs a horizon. Give the model one, or pass `policy`."
            )
        self.policy = policy

    def following(self, policy: Policy | Sequence[Policy]) -> Self:
        return type(self)(self.data, self.full_rows, policy=policy, size_limit=self.size_limit)

    def restricted(self, kept: Mask) -> Self:
        """The same question, with only these rows to choose from. Each state must keep one."""
        outcomes = outcomes_of(self.data.outcomes, rows := np.flatnonzero(kept))
        data = replace(self.data, indptr=rows.searchsorted(self.data.indptr), outcomes=outcomes)
        return type(self)(data, self.full_rows.take(rows, data.indptr), size_limit=self.size_limit)

    @cached_property
    def full_model(self) -> Model:
        return Model(as_total_reward(self.data))

    @cached_property
    def model(self) -> Model:
        """What the kernel reads."""
        return self.full_model.following(self.policy) if self.policy else self.full_model

    @cached_property
    def rows(self) -> Rows:
        """What the oracle reads."""
        return bellman.induced(self.full_rows, self.policy) if self.policy else self.full_rows

    @abstractmethod
    def solve(self) -> Answer:
        """The exact answer: the first of the oracle's proposals that the kernel accepts."""

    def certify(self, values: Rationals) -> Answer:
        """Accept these values if they are the answer. Unless overridden, this solves first."""
        with own_work():
            answer = self.solve()
        claimed = as_vector(values)
        require_between(claimed, answer.vector, claimed)
        return answer

    def certify_policy(self, answer: Answer, policy: Policy | Sequence[Policy]) -> None:
        """Accept a policy if it attains the answer. Unless overridden, this evaluates it."""
        require_between(answer.vector, self.following(policy).solve().vector, answer.vector)

    def certify_bias(self, answer: Answer, bias: Rationals) -> Answer:
        raise InputError("Only an average has a bias. Leave it out, or use mdp.with_average().")

    def enclose(self, width: Fraction, start: Rationals | None = None) -> Bounds:
        """Bounds at most `width` > 0 apart. `start` is a guess at the values."""
        for check in self._bound_proposals(width, start):
            with suppress(Rejected):
                bounds = check()
                require_width(bounds.lower, bounds.upper, width)
                return bounds
        answer = self.solve()
        lower, upper = rounded_outward(answer.vector, answer.vector, places_for(width / 2))
        require_width(lower, upper, width)
        q = answer.q and _Twice(answer.q)
        return Bounds(lower, upper, answer.policy, q, answer.certificate)

    def _bound_proposals(
        self, width: Fraction, start: Rationals | None
    ) -> Iterator[Callable[[], Bounds]]:
        """For each proposal, the kernel's check. If none passes, the exact answer is rounded."""
        return iter(())

    def certify_bounds(self, lower: Rationals, upper: Rationals) -> Bounds | Answer:
        """Accept bounds if narrower ones that are proved lie between them, or the answer does."""
        claimed = as_vector(lower), as_vector(upper)
        width = Intervals(lower, upper).width[0]
        for fraction in (2**8, 2**32, 2**128) if width > 0 else ():
            with own_work():
                bounds = self.enclose(width / fraction, lower)
            with suppress(Rejected):
                require_between(claimed[0], bounds.lower.plain, bounds.upper.plain)
                require_between(bounds.lower.plain, bounds.upper.plain, claimed[1])
                return bounds
        with own_work():
            answer = self.solve()
        require_between(claimed[0], answer.vector, claimed[1])
        return answer


@dataclass(frozen=True)
class _Twice:
    """An exact Q as both of its bounds."""

    q: Callable[[], Vector]

    def __call__(self) -> tuple[Vector, Vector]:
        return (q := self.q()), q


def places_for(step: Fraction) -> int:
    """Binary places whose last is worth at most `step`."""
    return (-(-step.denominator // step.numerator) - 1).bit_length()
