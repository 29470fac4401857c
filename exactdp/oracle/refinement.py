"""Proposals of bounds of any width, by iterative refinement.

V* − V is the optimum of the same model with the advantages Q − V for rewards. So each round works
those out exactly, solves for them in doubles, and adds the result to V: up to 50 more bits.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import ceil, floor, inf, log2
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq, mpz

from exactdp import bellman
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices
from exactdp.exact.limbs import BITS, Limbs
from exactdp.exact.vector import Rationals
from exactdp.model.rows import Block, Rows
from exactdp.oracle import graph
from exactdp.oracle.approximation import Approximation, approximate
from exactdp.oracle.doubles import Doubles, Wide
from exactdp.oracle.quotient import merging
from exactdp.oracle.topological import swept

log = logging.getLogger("exactdp")

_ROUND_BITS = 56  # no round gains more than this, but by luck
_NEAREST_TO_ONE = 1 - 2.0**-42  # up to this discount, a round on the true one gains a few bits
_OFFSET = 1 << 30  # makes an exponent positive, so that it can take a sign
_FURTHER_BITS = 0, 6, 36, 72, 144
_MOST_STEPS = 2.0**40  # beyond this many expected steps, that discount distorts too much


class Ball(NamedTuple):
    """The bounds (centre ± radius) / 2^places, in integers."""

    centre: Array
    radius: Array | int
    places: int

    def ends(self) -> tuple[Array, Array]:
        """The lower and the upper bounds, times 2^places."""
        return integers.plus(self.centre, -self.radius), integers.plus(self.centre, self.radius)


class _ContractionMargin(NamedTuple):
    """1 − γ Σ P, over all rows."""

    log2_least: float
    is_uniform: bool
    of_first_row: Fraction


class Refinement:
    """Approaches the optimum of `rows`, on which every loop must lose.

    `start` is a guess at the values. A bad one costs only time. Doubles see a slight discount, so
    where the end can be put off for aeons, it should be worse than the values.
    """

    def __init__(self, rows: Rows, start: Rationals | None = None) -> None:
        self._rows, self._start, self._by_components = rows, start, True
        self._centre, self._places = np.zeros(rows.size, dtype=np.int64), 0

    def proposals(self, width: Fraction, contracts: bool, hasty: bool = True) -> Iterator[Ball]:
        """Bounds at most `width` apart, until doubles get nowhere or the exact answer is shorter.

        If the rows contract by γ, a residual η proves the radius η / (1 − γ). A `hasty`
        proposal leaves it to the kernel to find out whether the residual is that small yet.
        """
        if not contracts:
            yield from self._by_expected_steps(width)
            return
        allowed = log2_of(width / 2) + self._margin.log2_least
        for _ in self._converge(allowed if hasty else floor(allowed)):
            if hasty or _log2_residual(self._rows, self._advantages()) <= allowed:
                radius = (width.numerator << self._places) // (2 * width.denominator)
                yield Ball(self._centre, radius, self._places)

    def _by_expected_steps(self, width: Fraction) -> Iterator[Ball]:
        """Without a contraction, the bounds are the optima where each step costs δ, and pays δ.

        A greedy row exceeds the one, and every row falls short of the other: both are checked
        exactly. They lie about 2 δ times the expected number of steps apart.
        """
        rows, spare = self._rows, 14 + self._rows.size.bit_length() // 2
        # Long detours may nearly tie, and then only a far smaller δ tells them apart.
        for further in _FURTHER_BITS:
            log2_delta = floor(log2_of(width)) - spare - further
            for _ in self._converge(log2_delta - 1, log2_cost=log2_delta):
                if _log2_residual(rows, _less(own := self._advantages(), log2_delta)) < log2_delta:
                    break
            else:
                return
            most = min(2.0 ** (spare + further), _MOST_STEPS)
            for better in self._better_bounds(own, log2_delta, most):
                radius = -(integers.plus(self._centre, -better) * rows.direction // 2)
                if radius.min() >= 0 and radius.max() <= width * (1 << self._places) / 2:
                    centre = integers.plus(better, radius * -rows.direction)
                    yield Ball(centre, radius, self._places)
                    return

    def _better_bounds(self, advantage: Wide, log2_delta: int, most: float) -> Iterator[Array]:
        yield from self._paid_off_plateaus(log2_delta, most, level_bits=10)
        yield from self._paid(advantage, log2_delta, most)
        yield from self._paid_off_plateaus(log2_delta, most, level_bits=18)

    def _paid(self, advantage: Wide, log2_delta: int, most: float) -> Iterator[Array]:
        """The optimum where each step pays δ more, unless it lies `most` δ from the centre."""
        steps = self._optimum(1 + _in_units(advantage, log2_delta, 44), 1 / 2, False, most).h
        if abs(steps).max() < most:
            lead = fixed_point(steps, log2_delta + self._places)
            better = integers.plus(self._centre, lead * self._rows.direction)
            if self._advantages(better).mantissa.max() <= 0:
                yield better

    def _paid_off_plateaus(self, log2_delta: int, most: float, level_bits: int) -> Iterator[Array]:
        """Where values are level, ties may go on for aeons. So each such region is one state.

        They count as level up to 2^level_bits δ, so that to leave a plateau loses far over δ.
        """
        rows, rise = self._rows, 1 << log2_delta + self._places + level_bits
        if (leader := _plateaus(rows, self._centre, rise)) is None:
            return
        merged, best = Refinement(merging(rows, leader)), self._centre.copy()
        (np.maximum if rows.maximise else np.minimum).at(best, leader, self._centre)
        merged._centre, merged._places = best * (leader == np.arange(rows.size)), self._places
        for better in merged._paid(merged._advantages(), log2_delta, most):
            yield better[leader]

    def _converge(self, allowed: float, log2_cost: int | None = None) -> Iterator[None]:
        """Refine the centre, and stop whenever its residual may be down to 2^allowed.

        Each step may cost 2^log2_cost more.
        """
        rows, finest, residual = self._rows, max(0, ceil(3 - allowed)), inf
        if self._start is not None:
            start, self._start = self._start.finite_part().floor(finest), None
            self._centre, self._places = integers.compact(start.short_numerators), finest
            yield
        while True:
            advantage = self._advantages()
            advantage = advantage if log2_cost is None else _less(advantage, log2_cost)
            previous, residual = residual, max(_log2_residual(rows, advantage), floor(allowed) - 4)
            if residual > previous - 2 or residual - allowed > self._exact_bits:
                return
            log.info("Refining the bounds: %d bits to go", max(residual - allowed, 0))
            # Long numbers are slow, so places are added only as they come within reach.
            places = max(self._places, min(finest, _ROUND_BITS + 8 - residual))
            reward = _in_units(advantage, residual, 100)
            del advantage
            tolerance = 0.75 * 2 ** min(allowed - residual, 0)
            step = self._correction(reward, tolerance, residual + places)
            centre = integers.shifted(self._centre, places - self._places)
            self._centre, self._places = integers.plus(centre, step), places
            if residual - _ROUND_BITS < allowed:
                yield

    def estimate(self, allowed: int) -> Rationals:
        """The centre, once its residual may be down to 2^allowed. It comes with no bound."""
        next(self._converge(allowed), None)
        return Rationals(self._centre, 1 << self._places)

    def greedy(self, centre: Array | None = None) -> Indices:
        """A best row of each state, against the centre or another one."""
        advantage = _ordered(self._advantages(centre))
        return bellman.greedy(replace(self._rows, maximise=True), advantage)

    def _advantages(self, centre: Array | None = None) -> Wide:
        """How much better Q is than the centre, worked out exactly and then rounded."""
        rows, centre = self._rows, self._centre if centre is None else centre
        advantage = Wide(np.empty(len(rows.scale)), np.empty(len(rows.scale), dtype=np.intc))
        v, places = (Limbs.of(centre), self._places) if centre.any() else (None, 0)
        for block in rows.blocks:
            scaled = block.reward if v is None else _scaled_advantage(rows, block, v, places)
            ratio, exponent = _wide(scaled).over(_wide(block.scale))
            mantissa, carry = np.frexp(ratio)
            advantage.mantissa[block.rows] = mantissa * rows.direction
            advantage.exponent[block.rows] = exponent + carry - places
        return advantage

    def _correction(self, reward: Array, tolerance: float, places: int) -> Array:
        """The optimum for these rewards, times 2^places."""
        h, gain = self._optimum(reward, tolerance, self._margin.is_uniform)
        per_step = mpq(np.nan_to_num(gain)) * mpq(2) ** places
        shared = floor(per_step / self._margin.of_first_row) if per_step else 0
        return integers.plus(fixed_point(h, places), mpz(shared)) * self._rows.direction

    def _optimum(
        self, reward: Array, tolerance: float, one_discount: bool, ceiling: float = inf
    ) -> Approximation:
        """`approximate` for these rewards; but one component at a time, while that pays."""
        doubles = self._doubles
        if self._by_components and not (doubles.is_dense or one_discount):
            if (v := swept(self._rows, doubles.matrix.data, reward, tolerance)) is not None:
                return Approximation(v, 0.0)
            self._by_components = False
        return approximate(replace(doubles, reward=reward), tolerance, one_discount, ceiling)

    @cached_property
    def _doubles(self) -> Doubles:
        """The matrix, for maximising."""
        rows, weight = self._rows, np.empty(len(self._rows.matrix.indices))
        for block in rows.blocks:
            data, scale = _joined(block.weight), _joined(block.scale)
            if object in (data.dtype, scale.dtype):
                data, scale = rows.matrix.run(block.rows), rows.scale[block.rows]
            indptr = integers.within(rows.matrix.indptr, block.rows)
            weight[block.entries] = data / integers.spread(scale, indptr)
        return replace(Doubles.of(rows, np.empty(0), weight, _NEAREST_TO_ONE), maximise=True)

    @cached_property
    def _margin(self) -> _ContractionMargin:
        rows, margins = self._rows, 1 - self._doubles.discounts
        if margins.min() > 2.0**-20:
            sizes = np.log2([margins.min(), margins.max()])
        else:
            sizes = np.concatenate([_log2_margins(rows, block) for block in rows.blocks])
        scale, onward = int(rows.scale[0]), sum(map(int, rows.matrix.run(slice(0, 1))))
        is_uniform = np.ptp(sizes) < 2.0**-28
        return _ContractionMargin(float(sizes.min()), is_uniform, 1 - Fraction(onward, scale))

    @cached_property
    def _exact_bits(self) -> int:
        """About the length of the exact values, but at least a few rounds."""
        return 4 * _ROUND_BITS + self._rows.size * int(self._rows.scale[0]).bit_length() // 4


def _plateaus(rows: Rows, values: Array, most_rise: int) -> Indices | None:
    """A leader for each state, if rows without reward join some whose values are nearly equal."""
    level = (rows.reward == 0) & ~rows.ends & rows.moves
    if level.any():
        rise = integers.plus(values[rows.matrix.indices], -values[rows.source])
        if (level := level & ~rows.may(abs(rise) > most_rise)).any():
            leader = graph.leaders(graph.components(rows, level, directed=False))
            part = merging(rows, leader)
            return graph.end_components(part, part.reward == 0).leader[leader]
    return None


def _less(numbers: Wide, power: int) -> Wide:
    """numbers − 2^power."""
    exponent = np.maximum(np.where(numbers.mantissa, numbers.exponent, power), power)
    aligned = np.ldexp(numbers.mantissa, numbers.exponent - exponent)
    mantissa, carry = np.frexp(aligned - np.ldexp(1.0, power - exponent))
    return Wide(mantissa, exponent + carry)


def _in_units(numbers: Wide, exponent: int, most_bits: int) -> Array:
    """As multiples of 2^exponent, of at most `most_bits` bits."""
    units: Array = np.ldexp(numbers.mantissa, (numbers.exponent - exponent).clip(-2000, most_bits))
    return units


def _scaled_advantage(rows: Rows, block: Block, v: Limbs, places: int) -> Limbs:
    """Q(s, a) − V(s), times scale · 2^places, for V = v / 2^places."""
    onward = block.weight * v[rows.matrix.indices[block.entries]]
    q = block.reward * Limbs.of(integers.compact([mpz(1) << places]))
    q += onward.sums(integers.within(rows.matrix.indptr, block.rows))
    own = block.states.start + integers.owners(integers.within(rows.indptr, block.states))
    return q - block.scale * v[own]


def _log2_margins(rows: Rows, block: Block) -> Array:
    margins = block.scale - block.weight.sums(integers.within(rows.matrix.indptr, block.rows))
    return _wide(margins).over(_wide(block.scale)).log2()


def fixed_point(doubles: Array, places: int) -> Array:
    """doubles · 2^places as integers, to the 61 leading bits of the largest. Not finite is 0."""
    doubles = np.where(np.isfinite(doubles), doubles, 0).astype(float, copy=False)
    head = min(places, 61 - int(np.frexp(abs(doubles).max())[1]))
    return integers.shifted(np.rint(np.ldexp(doubles, head)).astype(np.int64), places - head)


def log2_of(number: Fraction) -> float:
    """The binary logarithm, also beyond the range of doubles."""
    return log2(number.numerator) - log2(number.denominator)


def _log2_residual(rows: Rows, advantage: Wide) -> int:
    """The least e with ‖T* V − V‖ < 2^e."""
    best = bellman.best(replace(rows, maximise=True), _ordered(advantage))
    return int(abs(best).max()) - _OFFSET


def _ordered(numbers: Wide) -> Array:
    """Integers in the order of the numbers' signs and exponents."""
    order: Array = np.sign(numbers.mantissa).astype(np.intc) * (numbers.exponent + _OFFSET)
    return order


def _wide(numbers: Limbs) -> Wide:
    return Wide.of(_joined(numbers))


def _joined(numbers: Limbs) -> Array:
    """Doubles, or else objects. Carrying comes first, so that no rounded terms cancel."""
    carry, digits = numbers.limbs[0], []
    if carry.dtype == object:
        return carry
    for limb in numbers.limbs[1:]:
        digits.append(carry & (1 << BITS) - 1)
        carry = (carry >> BITS) + limb
    total = carry.astype(float)
    for digit in reversed(digits):
        total = total * (1 << BITS) + digit
    return total
