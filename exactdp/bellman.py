"""The Bellman operators, written once for every number type.

    Q(s, a)  = R(s, a) + γ Σ_t P(t | s, a) V(t)
    (T* V)(s) = max_a Q(s, a)                  (min for costs)
    (T^π V)(s) = Σ_a π(a | s) Q(s, a)          which is T* of the process that π induces

Q is a flat array with one item for each row of the equations. In integers, V is
`v / denominator` and Q comes out over `scale · denominator`, so nothing is divided. In other
types of number, both of those are 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from math import lcm
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from gmpy2 import gcd

from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask, boxed, objects
from exactdp.exact.reduction import SHORT, fastest
from exactdp.exact.vector import Rationals
from exactdp.model.data import Policy
from exactdp.model.rows import Matrix, Rows


class Equations(Protocol):
    """`Rows` in any number type, with any matrix that has `@`."""

    @property
    def indptr(self) -> Indices: ...
    @property
    def matrix(self) -> Any: ...
    @property
    def reward(self) -> Array: ...
    @property
    def maximise(self) -> bool: ...


def q_values(rows: Equations, v: Array, denominator: int | None = None) -> Array:
    """Q = R + γ P V."""
    if denominator is not None and v.dtype == np.int64:
        return integers.plus(integers.times(rows.reward, denominator), rows.matrix @ v)
    reward = rows.reward if denominator is None else rows.reward * boxed(denominator)
    q: Array = reward + rows.matrix @ v
    return q


def best(rows: Equations, q: Array) -> Array:
    """max_a Q(s, a). The rows of a state must have one scale, here and below."""
    better = np.maximum if rows.maximise else np.minimum
    width = int(rows.indptr[1])
    values: Array
    if len(q) > 100 * width**2 and (integers.lengths(rows.indptr) == width).all():
        values = reduce(better, q.reshape(-1, width).T)  # several times faster than reduceat
    else:
        values = better.reduceat(q, rows.indptr[:-1])
    return values


def backup(rows: Equations, v: Array, denominator: int | None = None) -> Array:
    """T* V."""
    return best(rows, q_values(rows, v, denominator))


def greedy(rows: Equations, q: Array, prefer: Indices | None = None) -> Indices:
    """The best row of each state. A tie keeps `prefer`, or else goes to the first."""
    top = integers.spread(best(rows, q), rows.indptr)
    is_best = ~(q < top if rows.maximise else q > top)  # so a state with a nan has one too
    choice = first_marked(rows, is_best)
    return choice if prefer is None else np.where(is_best[prefer], prefer, choice)


def first_marked(rows: Equations, marked: Mask) -> Indices:
    """The first marked row of each state. Every state must have one."""
    return integers.first_marked(marked, rows.indptr)


def induced(rows: Rows, policy: Policy) -> Rows:
    """The reward process of π, one row to a state: R^π = Σ_a π R and P^π = Σ_a π P."""
    taken = rows.take(policy.row, policy.indptr)
    if policy.is_deterministic:
        return taken
    share, scale = integers.over_common_denominators(policy.weight, taken.scale, policy.indptr)
    weight = integers.times(taken.matrix.data, integers.spread(share, taken.matrix.indptr))
    return Rows(
        np.arange(rows.size + 1),
        Matrix(taken.matrix.indptr[policy.indptr], taken.matrix.indices, weight),
        integers.sums(integers.times(taken.reward, share), policy.indptr),
        integers.times(scale, policy.total),
        rows.maximise,
        rows.endless,
    )


V = TypeVar("V")


class _Operator(ABC, Generic[V]):
    """T* of some rows. A policy is a tuple with a row for each state."""

    rows: Rows

    @abstractmethod
    def q(self, v: V) -> V: ...

    @abstractmethod
    def best(self, q: V) -> V: ...

    @abstractmethod
    def _comparable(self, q: V) -> Array: ...

    def __call__(self, v: V) -> V:
        return self.best(self.q(v))

    def best_actions(self, v: V) -> Mask:
        q = self._comparable(self.q(v))
        ties: Mask = q == best(self.rows, q)[self.rows.owner]
        return ties

    def argbest(
        self, q: V, prefer: Sequence[int] | None = None, among: Mask | None = None
    ) -> tuple[int, ...]:
        """The best row of each state, of those marked in `among`. A tie keeps `prefer`."""
        numbers = self._comparable(q)
        if among is not None:
            numbers = np.where(among, numbers, -self.rows.direction * (abs(numbers).max() + 1))
        return tuple(
            greedy(self.rows, numbers, None if prefer is None else np.array(prefer)).tolist()
        )

    def greedy(
        self, v: V, prefer: Sequence[int] | None = None, among: Mask | None = None
    ) -> tuple[int, ...]:
        return self.argbest(self.q(v), prefer, among)

    def following(self, policy: Sequence[int] | Indices) -> Self:
        """T^π, with the very numbers of this operator."""
        return self._with(self.rows.following(np.array(policy)))

    def without_rewards(self) -> Self:
        return self._with(replace(self.rows, reward=self.rows.reward * 0))

    def _with(self, rows: Rows) -> Self:
        operator = copy(self)
        vars(operator).pop("of_state", None)
        operator.rows = rows
        return operator

    @cached_property
    def of_state(self) -> list[Rows]:
        """The rows of each state, on their own."""
        cuts = pairwise(self.rows.indptr.tolist())
        return [self.rows.take(np.arange(a, b), np.array([0, b - a])) for a, b in cuts]


class Operator(_Operator[Array]):
    """T* on arrays of any type of number: Fractions, floats, or mpmath's."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @classmethod
    def of(cls, rows: Rows, divide: Callable[[int, int], Any] = Fraction) -> Self:
        """From equations in integers. `divide` makes a number of a numerator and a denominator."""
        matrix, scale = rows.matrix, rows.scale
        data = objects(map(divide, matrix.data.tolist(), scale[matrix.owner].tolist()))
        reward = objects(map(divide, rows.reward.tolist(), scale.tolist()))
        matrix = Matrix(matrix.indptr, matrix.indices, data)
        return cls(
            replace(rows, matrix=matrix, reward=reward, scale=np.ones(len(scale), dtype=int))
        )

    def q(self, v: Array) -> Array:
        return q_values(self.rows, v)

    def best(self, q: Array) -> Array:
        return best(self.rows, q)

    def at(self, s: int, v: Array) -> Any:
        return backup(self.of_state[s], v)[0]

    def _comparable(self, q: Array) -> Array:
        return q


class ExactOperator(_Operator[Rationals]):
    """T* on exact vectors, in integers over one denominator, which a sweep multiplies by `scale`.

    What only the rewards need, `reward_scale`, enters that denominator just once.
    """

    _last: tuple[Rows, Rationals, Rationals] | None = None

    def __init__(self, rows: Rows, max_bits: int) -> None:
        rows = rows.over_one_scale(max_bits)
        data, scale = rows.matrix.data, int(rows.scale[0])
        self.reward_scale = int(gcd(scale, *set(data.tolist())))
        self.scale = scale // self.reward_scale
        data = _as_objects(data // integers.compact([self.reward_scale]))
        matrix = Matrix(rows.matrix.indptr, rows.matrix.indices, data)
        self.rows = replace(rows, matrix=matrix, reward=_as_objects(rows.reward))

    def held(self, v: Rationals) -> Rationals:
        """The vector as this arithmetic holds it."""
        v = v.common()
        factor = int(self.reward_scale // gcd(self.reward_scale, v.denominator))
        return v if factor == 1 else Rationals(v.numerators * factor, v.denominator * factor)

    def q(self, v: Rationals) -> Rationals:
        """The last one is kept, since T V and the greedy policy both need it."""
        if not self._last or self._last[0] is not self.rows or self._last[1] is not v:
            self._last = self.rows, v, self._q(v)
        return self._last[2]

    def _q(self, v: Rationals) -> Rationals:
        v = self.held(v)
        q = q_values(self.rows, v.numerators, fastest(v.denominator // self.reward_scale))
        return Rationals(q, v.denominator * self.scale)

    def best(self, q: Rationals) -> Rationals:
        return Rationals(best(self.rows, q.numerators), q.denominator)

    def _comparable(self, q: Rationals) -> Array:
        return q.numerators


def _as_objects(numbers: Array) -> Array:
    return objects(map(fastest, numbers)) if numbers.dtype == object else numbers.astype(object)


class Batch(NamedTuple):
    """For some rows: Q(s, a) = q / (scale · denominator) and V(s) = v / denominator."""

    rows: Indices
    q: Array
    v: Array
    scale: Array
    denominator: int

    def advantage(self) -> Array:
        """Q(s, a) − V(s), times scale · denominator."""
        advantage: Array = self.q - self.v * self.scale
        return advantage


def exact_q(rows: Rows, values: Rationals) -> Iterator[Batch]:
    """Q in integers, a few states at a time.

    Each batch has its own denominator, so unrelated parts of a model never need a common one.
    """
    for states in _batches(rows, values):
        if len(states) == rows.size:
            taken, part = np.arange(len(rows.scale)), rows
            v, denominator = values.over_one_denominator()
            own = v
        else:
            taken, indptr = integers.gather(rows.indptr, states)
            part = rows.take(taken, indptr)
            needed, at = np.unique(np.append(states, part.matrix.indices), return_inverse=True)
            part = replace(part, matrix=replace(part.matrix, indices=at[len(states) :]))
            v, denominator = values.over_one_denominator(needed)
            own = v[at[: len(states)]]
        q = q_values(part, v, denominator)
        yield Batch(taken, q, integers.spread(own, part.indptr), part.scale, denominator)


def flat_q(rows: Rows, values: Rationals) -> Rationals:
    """Q for every row."""
    numerators, denominators = np.empty((2, len(rows.scale)), dtype=object)
    for batch in exact_q(rows, values.finite_part()):
        numerators[batch.rows] = batch.q
        scales, which = np.unique(batch.scale, return_inverse=True)
        denominators[batch.rows] = (scales * boxed(batch.denominator))[which]
    if values.infinite.any():
        up, down = rows.leads_to(values.infinite > 0), rows.leads_to(values.infinite < 0)
        # ∞ − ∞ has no value, unless the policy is ruled out because it may never end.
        both = rows.direction * rows.endless_sign
        signs = np.where(up & down, both, up.astype(int) - down)
        numerators[up | down], denominators[up | down] = signs[up | down].tolist(), 0
    return Rationals(numerators, denominators)


def _batches(rows: Rows, values: Rationals) -> list[Indices]:
    """All states, in batches that have few denominators and whose numbers fit the cache."""
    if len(rows.matrix.indices) <= 2048:
        return [np.arange(rows.size)]
    denominators = values.denominators.tolist()
    distinct = sorted(set(denominators))
    if distinct[-1] <= SHORT and all(
        denominator <= SHORT for denominator in accumulate(distinct, lcm)
    ):
        return [np.arange(rows.size)]
    ranks = dict(zip(distinct, range(len(distinct)), strict=True))
    rank = np.array(list(map(ranks.__getitem__, denominators)))
    order = rank.argsort(kind="stable")
    bits = np.clip([denominator.bit_length() for denominator in distinct], 2**9, 2**15)
    work = integers.lengths(rows.matrix.indptr[rows.indptr]) * bits[rank]
    batch = (np.cumsum(work[order]) >> 23) + rank[order] // 80
    return np.split(order, np.flatnonzero(np.diff(batch)) + 1)
