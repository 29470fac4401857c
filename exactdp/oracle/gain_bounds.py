"""Proposals of bounds on the gain, to about the precision of doubles.

In an end component, the best gain lies between the least and the greatest of T h − h, so h is
refined until those are close. What remains is a total reward: that of the component reached.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor, frexp, inf, log2
from typing import NamedTuple

import numpy as np

from exactdp import bellman
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.exact.vector import Rationals
from exactdp.model.rows import SMALL, Rows
from exactdp.oracle import graph
from exactdp.oracle.approximation import approximate
from exactdp.oracle.doubles import Doubles
from exactdp.oracle.quotient import restricted
from exactdp.oracle.refinement import Ball, Refinement, fixed_point, log2_of

log = logging.getLogger("exactdp")

_FEW_STEPS = 2.0**24  # a policy that takes no more is quick enough, and no better one is sought
_MOST_TILT_BITS = 2**28  # over all states


class GainBounds(NamedTuple):
    """Bounds on the gain; a bias for the better and for the worse one; and a policy."""

    gain: Ball
    best_bias: Array
    worst_bias: Array
    policy: Indices


class GainRefinement(Refinement):
    """Iterative refinement whose centre is the bias h."""

    def bounds(self, width: Fraction) -> Iterator[GainBounds]:
        rows, everything = self._rows, np.ones(len(self._rows.scale), dtype=bool)
        inside, leader = graph.end_components(rows, everything)
        stops = np.bincount(rows.owner[inside], minlength=rows.size) > 0
        self._places = max(0, 12 - floor(log2_of(width)))
        if (found := self._equalise(inside, leader, stops, float(width) / 8)) is None:
            return
        gains, staying = found
        outer, origin = restricted(rows.without_rewards(), ~inside, stops, leader)
        ends = (origin < 0) & stops[outer.owner]
        reward = np.where(ends, fixed_point(gains[outer.owner], self._places), 0) * rows.direction
        scale = integers.compact(np.where(ends, 1 << self._places, outer.scale.astype(object)))
        outer = replace(outer, reward=reward, scale=scale)
        final = reward[ends | (outer.ends & (origin >= 0))]  # the gains of components and endings
        worst = integers.compact([int(final.min() if rows.maximise else final.max())])
        start = Rationals(worst.repeat(rows.size), 1 << self._places) if worst.any() else None
        reaching = Refinement(outer, start)
        for ball in reaching.proposals(width / 2, contracts=False):
            centre, radius, places = ball
            way_out = origin[reaching.greedy(ball.ends()[not rows.maximise])]
            leaves, way_out = stops & (way_out[leader] >= 0), way_out[way_out >= 0]
            policy, walking, steps = staying.copy(), leaves.copy(), np.zeros(rows.size)
            policy[rows.owner[way_out]], walking[rows.owner[way_out]] = way_out, False
            if len(states := np.flatnonzero(walking)):
                policy[states], steps[states] = self._quick_way_out(states, inside)
            bias = integers.shifted(self._centre, places - self._places)
            margin = (width.numerator << places) // (4 * width.denominator)
            wider = integers.plus(np.asarray(radius), margin)
            # On the way out of an end component, this bias outweighs whatever each step pays.
            pay = integers.bits(abs(rows.reward[policy]) // rows.scale[policy])
            largest = max(pay, frexp(abs(gains).max())[1])
            on_the_way = fixed_point(steps, places + largest + 4) * -rows.direction
            ball = Ball(centre[leader], wider[leader], places)
            yield (bounds := GainBounds(ball, bias, np.where(leaves, on_the_way, bias), policy))
            yield bounds._replace(best_bias=self._bias_for_ties(bounds, inside, margin))
            if (tilted := _tilted(bounds, outer, leader)) is not None:
                yield tilted

    def _bias_for_ties(self, bounds: GainBounds, inside: Mask, margin: int) -> Array:
        """Where the better bound is level beyond an end component, rows tie in gain there too.

        The bias is then the optimal stopping value of r less a gain that lies half the margin
        inside that bound.
        """
        rows, better = self._rows, bounds.gain.ends()[self._rows.maximise]
        level, tied = _ties(rows, better)
        is_level = np.isin(level, level[rows.owner[tied & ~inside]])
        part, origin = restricted(rows, tied & is_level[rows.owner], is_level, np.arange(rows.size))
        gain = integers.plus(better[part.owner], -rows.direction * (margin // 2))
        reward = integers.shifted(part.reward, bounds.gain.places)
        net = integers.plus(reward, -integers.times(part.scale, gain)) * (origin >= 0)
        h = Refinement(replace(part, reward=net)).estimate(margin.bit_length() - 4).floor(0)
        return np.where(is_level, h.numerators, bounds.best_bias)

    def _equalise(
        self, inside: Mask, leader: Indices, stops: Mask, span: float
    ) -> tuple[Array, Indices] | None:
        """Each end component's gain, at its leader, and a best row of each state inside it."""
        rows, record = replace(self._rows, maximise=True), inf
        # A large component is solved on its own, where its gain can be told from its bias.
        sizes = np.bincount(leader)[leader]
        group = np.where(sizes > max(SMALL, rows.size // 64), leader, -1)
        groups = [np.flatnonzero((group == g) & (sizes > 1)) for g in np.unique(group[sizes > 1])]
        while True:
            mantissa, exponent = self._advantages()
            advantage = np.where(inside, np.ldexp(mantissa, exponent), -inf)
            best = np.where(stops, bellman.best(rows, advantage), 0)
            low, high = best.copy(), best.copy()
            np.minimum.at(low, leader, best)
            np.maximum.at(high, leader, best)
            middle, spread = (low + high) / 2, (high - low).max()
            if not spread < record / 2 or (abs(middle).max() - spread) * 2.0**-51 > span:
                return None
            if (record := spread) <= span:
                return middle, bellman.greedy(rows, advantage)
            log.info("Refining the bounds: %d bits to go", log2(spread / span))
            scale = ceil(log2(spread))
            reward = np.ldexp(advantage - middle[leader[rows.owner]], -scale).clip(-(2.0**40))
            step = np.zeros(rows.size)
            for states in groups:
                part, _ = self._within(states, inside, reward)
                step[states] = approximate(part, span / spread / 8, not np.ptp(leader[states])).h
            step = fixed_point(step - step[leader], scale + self._places) * self._rows.direction
            self._centre = integers.plus(self._centre, step)

    def _within(self, states: Indices, inside: Mask, reward: Array) -> tuple[Doubles, Indices]:
        """The equations of the `inside` rows of some states, ending at any other; and the rows."""
        kept = integers.gather(self._rows.indptr, states)[0]
        kept = kept[inside[kept]]
        indptr = np.append(kept.searchsorted(self._rows.indptr[states]), len(kept))
        matrix = self._doubles.matrix[kept][:, states]
        return Doubles(indptr, matrix, reward[kept], True, self._doubles.discounts[kept]), kept

    def _quick_way_out(self, states: Indices, inside: Mask) -> tuple[Indices, Array]:
        """A row of each state, and its expected steps. Rows that only may lead on take aeons."""
        part, kept = self._within(states, inside, np.full(len(inside), -1.0))
        h = approximate(part, 1 / 8, False, adequate=-_FEW_STEPS).h
        return kept[bellman.greedy(part, bellman.q_values(part, h))], -h


def _ties(rows: Rows, better: Array) -> tuple[Indices, Mask]:
    """A number for each value of the better bound, and the rows that stay at theirs."""
    level = np.unique(better, return_inverse=True)[1]
    return level, ~rows.ends & ~rows.leaves(level)


def _tilted(bounds: GainBounds, outer: Rows, leader: Indices) -> GainBounds | None:
    """Where it pays to linger on a level bound, the bias is vast. So the bound gets a slope.

    A row that ties leads with a chance above p to a layer nearer the way out. To take p^layer from
    the bound, far below its last place, breaks each such tie and makes no other.
    """
    (centre, radius, places), sign = bounds.gain, outer.direction
    _, tied = _ties(outer, bounds.gain.ends()[outer.maximise])
    bits = integers.bits(outer.scale[tied])
    matrix, layer = outer.matrix, np.zeros(outer.size, dtype=np.intp)
    for depth in range(1, min(outer.size + 2, _MOST_TILT_BITS // (outer.size * bits + 1))):
        onward = np.where(matrix.live, layer[matrix.indices], depth)
        nearest = np.minimum.reduceat(onward, matrix.indptr[:-1])
        previous, layer = layer, np.maximum.reduceat((nearest + 1) * tied, outer.indptr[:-1])
        if (layer == previous).all():
            break
    else:
        return None
    more = depth * bits + 1
    half = integers.objects(1 << k * bits for k in range(depth))[::-1][layer[leader]]
    ball = Ball(
        integers.plus(integers.shifted(centre, more), -sign * half),
        integers.plus(integers.shifted(np.asarray(radius), more), -half),
        places + more,
    )
    best, worst = (integers.shifted(h, more) for h in (bounds.best_bias, bounds.worst_bias))
    return GainBounds(ball, best, worst, bounds.policy)
