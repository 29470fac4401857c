"""The Bellman equations rounded to doubles, whatever the size of their numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from exactdp import bellman
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices
from exactdp.exact.vector import Rationals
from exactdp.model.rows import SMALL, Rows
from exactdp.oracle.sparse import interruptibly, solver
from exactdp.oracle.twins import distinct_equations

_DENSE = 40_000  # cells, up to which a dense matrix is the faster
_BAND = 32  # diagonals on either side, up to which band factors beat sparse ones
_TOP = 800  # rewards are scaled up to 2^800, so that far smaller ones do not underflow
MAX_DISCOUNT = 1 - 2.0**-30  # beyond this, doubles lose the differences between values


class Wide(NamedTuple):
    """mantissa · 2^exponent: the precision of doubles without their range."""

    mantissa: Array
    exponent: Array

    @classmethod
    def of(cls, numbers: Array) -> Self:
        if numbers.dtype != object:
            return cls(*np.frexp(numbers))
        cut = np.array([max(number.bit_length() - 64, 0) for number in numbers])
        mantissa, exponent = np.frexp((numbers >> cut.astype(object)).astype(float))
        return cls(mantissa, exponent + cut)

    def over(self, other: Self) -> Self:
        return type(self)(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def log2(self) -> Array:
        with np.errstate(divide="ignore"):  # −∞ for 0
            magnitude: Array = np.log2(abs(self.mantissa)) + self.exponent
        return magnitude

    def relative_to(self, exponent: int) -> Array:
        """Doubles, scaled by 2^(_TOP − exponent). What is vastly larger than that is capped."""
        shift = np.clip(self.exponent - exponent, -2000, 100) + _TOP
        scaled: Array = np.ldexp(self.mantissa, shift.astype(np.intc))
        return scaled


def advantages(rows: Rows, values: Rationals) -> Wide:
    """Q − V for every row, worked out exactly and then rounded."""
    items, index = values.distinct()
    if 2 * len(items) < len(index):
        distinct, used, place = distinct_equations(rows, index)
        mantissa, exponent = advantages(distinct, items[used])
        return Wide(mantissa[place], exponent[place])
    advantage = Wide(np.empty(len(rows.scale)), np.empty(len(rows.scale), dtype=np.int64))
    for batch in bellman.exact_q(rows, values):
        denominator = Wide.of(np.array([batch.denominator], dtype=object))
        part = Wide.of(batch.advantage()).over(Wide.of(batch.scale)).over(denominator)
        advantage.mantissa[batch.rows], advantage.exponent[batch.rows] = part
    return advantage


@dataclass(frozen=True)
class Doubles:
    """Equations with scale 1, and rewards in a unit of their own. The matrix is dense or CSR."""

    indptr: Indices
    matrix: Any
    reward: Array
    maximise: bool
    discounts: Array  # the sum of each row of the matrix

    @classmethod
    def of(
        cls,
        rows: Rows,
        reward: Array | None = None,
        weight: Array | None = None,
        kept_discount: float = MAX_DISCOUNT,
    ) -> Self:
        """`reward` takes the place of the rewards; `weight` is the matrix, if it is at hand."""
        matrix, reward = rows.matrix, rewards_of(rows) if reward is None else reward
        weight = weights_of(rows) if weight is None else weight
        equations = rows.indptr, matrix.indptr, matrix.indices, weight, reward, rows.maximise
        return cls.build(*equations, kept_discount)

    @classmethod
    def build(
        cls,
        states: Indices,
        indptr: Indices,
        indices: Indices,
        weight: Array,
        reward: Array,
        maximise: bool,
        kept_discount: float = MAX_DISCOUNT,
    ) -> Self:
        """From compressed sparse rows, which `states` cuts up. A discount too near 1 is lowered."""
        size = len(states) - 1
        shape = len(indptr) - 1, size
        discounts = np.add.reduceat(weight, indptr[:-1])
        if (largest := discounts.max()) > kept_discount:
            # If some rows end, values are set by those, and no shared part dwarfs the rest.
            excess = largest / (kept_discount if discounts.min() < MAX_DISCOUNT else MAX_DISCOUNT)
            weight, discounts = weight / excess, discounts / excess
        matrix: Any
        if size <= SMALL or size * shape[0] <= _DENSE:
            cell = integers.owners(indptr) * size + indices
            matrix = np.bincount(cell, weight, shape[0] * shape[1]).reshape(shape)
        else:
            from scipy.sparse import csr_array

            index = np.min_scalar_type(-max(len(indices), 2**16))  # narrow ones sweep faster
            matrix = csr_array((weight, indices.astype(index), indptr.astype(index)), shape=shape)
        return cls(states, matrix, reward, maximise, discounts)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    @cached_property
    def padded(self) -> Self:
        """For faster sweeps: equally many actions in each state, where few repeats make it so."""
        size, width = len(self.indptr) - 1, int(integers.lengths(self.indptr).max())
        if self.is_dense or not len(self.reward) < size * width < 2 * len(self.reward):
            return self
        starts, ends = self.indptr[:-1, np.newaxis], self.indptr[1:, np.newaxis]
        rows = np.minimum(starts + np.arange(width), ends - 1).ravel()
        indptr = np.arange(size + 1) * width
        return replace(self, indptr=indptr, matrix=self.matrix[rows], reward=self.reward[rows])

    @cached_property
    def _offsets(self) -> Indices:
        """How far each entry lies from the diagonal."""
        source = integers.spread(np.arange(len(self.indptr) - 1), self.matrix.indptr[self.indptr])
        offsets: Indices = (self.matrix.indices - source) * (self.matrix.data != 0)
        return offsets

    def evaluate(self, policy: Indices) -> Array:
        """V^π = (I − γ P^π)⁻¹ R^π."""
        size, reward = len(policy), self.reward[policy]
        if self.is_dense:
            return np.linalg.solve(np.eye(size) - self.matrix[policy], reward)
        if self.matrix.nnz == len(self.reward):
            return _along_paths(self.matrix.indices[policy], self.matrix.data[policy], reward)
        if size * _BAND < 2**22 and (width := abs(self._offsets).max()) <= _BAND:
            entries, cuts = integers.gather(self.matrix.indptr, policy)
            return _banded(cuts, self._offsets[entries], self.matrix.data[entries], width, reward)
        from scipy.sparse import eye_array

        system = eye_array(size, format="csr") - self.matrix[policy]
        return interruptibly(lambda: solver(system, uses=1)(reward), size)


def _banded(cuts: Indices, offsets: Indices, data: Array, width: int, reward: Array) -> Array:
    """V by LAPACK's band factors. They are of the transpose, which needs no pivoting."""
    from scipy.linalg.lapack import dgbtrf, dgbtrs

    size, height = len(reward), 3 * width + 1
    cell = integers.owners(cuts) * height + 2 * width + offsets
    band = np.bincount(cell, -data, size * height).reshape(size, height).T
    band[2 * width] += 1
    factors, pivots, is_singular = dgbtrf(band, width, width, overwrite_ab=True)
    if is_singular:
        raise np.linalg.LinAlgError
    return np.asarray(dgbtrs(factors, width, width, reward, pivots, trans=1)[0])


def _along_paths(successor: Indices, discount: Array, values: Array) -> Array:
    """V where each state has one successor: every pass doubles the number of steps."""
    for _ in range(64):
        if not discount.any():
            break
        values = values + discount * values[successor]
        discount, successor = discount * discount[successor], successor[successor]
    return values


def weights_of(rows: Rows) -> Array:
    return np.asarray(rows.matrix.data / rows.scale[rows.matrix.owner], dtype=float)


def rewards_of(rows: Rows) -> Array:
    """The rewards in doubles, all scaled by one power of 2 to keep them in range."""
    if object not in (rows.reward.dtype, rows.scale.dtype):
        reward: Array = rows.reward * 2.0 ** (_TOP - 64) / rows.scale
        return reward
    wide = Wide.of(rows.reward).over(Wide.of(rows.scale))
    return wide.relative_to(max(wide.exponent[wide.mantissa != 0], default=0))
