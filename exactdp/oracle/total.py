"""Proposals for total reward at discount 1: the values, and the ranks of their certificate.

The end components show which values are infinite. The others are those of the quotient, which has
an optimal policy that ends, so that policy iteration finds it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from exactdp.errors import UndefinedTotal
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.exact.vector import Rationals, Repeated
from exactdp.model.rows import Rows
from exactdp.oracle import graph
from exactdp.oracle.iteration import PayingLoop, ProperPolicies, proposals
from exactdp.oracle.quotient import Quotient, restricted
from exactdp.oracle.refinement import Refinement
from exactdp.oracle.size_limit import SizeLimit, refuse_if_vast


class _Loops(NamedTuple):
    paying: Mask  # one row for each state of some loops that pay on average
    level: Mask  # rows of which every loop that breaks even is made
    potential: Rationals


class Structure:
    """What the loops of a model decide. It may raise `UndefinedTotal`, with a state's position.

    `infinite` is 1 at the best infinity and -1 at the worst. Against `potential`, the loops at the
    first pay and those at the second lose. `paying` has a row on the way to a loop that pays.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows, endless = rows, rows.endless_sign
        self._ends = ends = graph.end_components(rows, np.ones(len(rows.scale), dtype=bool))
        zeros = Rationals(np.zeros(rows.size, dtype=np.int64), 1)
        loops = (
            _Loops(ends.inside, ends.inside, zeros) if endless > 0 else _weigh(rows, ends, zeros)
        )
        self._even = graph.end_components(rows, loops.level & (endless == 0)).inside
        nonlosing_loops = np.zeros(rows.size, dtype=bool)
        nonlosing_loops[rows.owner[loops.paying | self._even]] = endless >= 0
        minus_infinite = np.zeros(rows.size, dtype=bool)
        if (ends.inside & ~nonlosing_loops[rows.owner]).any():
            minus_infinite = graph.forced(
                rows, ~ends.inside, ends.leader, nonlosing_loops, None
            ).reached
        safe = ~rows.leads_to(minus_infinite) & ~minus_infinite[rows.owner]
        way = graph.way_to(rows, safe, loops.paying)
        if endless == 0 and loops.paying.any():
            _refuse(rows, rows.leads_to(way.reached) & ~way.reached[rows.owner], _TWO_INFINITIES)
        self.infinite: Array = way.reached.astype(int) - minus_infinite
        self.potential, self.paying = loops.potential, way.via

    @cached_property
    def quotient(self) -> Quotient:
        return Quotient(self.rows, self.infinite != 0, self._ends.inside & (self.rows.reward == 0))

    @cached_property
    def proper(self) -> ProperPolicies | None:
        """None if every policy of the quotient ends."""
        quotient = self.quotient
        if not (quotient.kept & self._ends.inside & ~quotient.inside).any():
            return None
        proper = ProperPolicies(quotient.rows)
        cannot_end = ~proper.way.reached[quotient.leader[self.rows.owner]]
        _refuse(self.rows, self._even & cannot_end, _SWINGS)
        return proper

    def proposals(self, size_limit: SizeLimit) -> Iterator[Rationals]:
        """Ever better values, up to V*."""
        rows, quotient = self.rows, self.quotient
        infinities = Repeated(Rationals.of([-inf, inf]), (self.infinite * rows.direction).clip(0))
        refuse_if_vast(quotient.rows, size_limit)
        for best in proposals(quotient.rows, size_limit, self.proper):
            yield best.values[quotient.leader].replaced(quotient.infinite, infinities)
        if self.proper and rows.endless_sign == 0:
            # A loop of optimal rows breaks even. It beats ending if it passes a negative value.
            loops = graph.end_components(quotient.rows, best.signs == 0).inside
            is_negative = best.values.signs * rows.direction < 0
            _refuse(quotient.rows, loops & is_negative[quotient.rows.owner], _SWINGS)

    def bounds(
        self, width: Fraction, start: Rationals | None
    ) -> Iterator[tuple[Array, Array, int]]:
        """Lower and upper bounds, as multiples of 2^-places; and those places. They are 0 at ±∞."""
        quotient, rows = self.quotient, self.quotient.rows
        self.proper  # noqa: B018  (it refuses a total that swings)
        known, least, most = _qualitative(rows)
        # Where the value is known, ties may go on for aeons, which would spoil the other bounds.
        if (is_known := known >= 0).any():
            rows, _ = restricted(rows, ~is_known[rows.owner], is_known, np.arange(rows.size))
            rows = replace(rows, reward=np.where(known[rows.owner] == 1, rows.scale, rows.reward))
        if start is not None:
            start = start.finite_part().only(quotient.leads)
        elif worst := least if rows.maximise else most:
            start = Rationals(np.full(rows.size, worst), 1).only(quotient.leads & ~is_known)
        for ball in Refinement(rows, start).proposals(width, bool(rows.ends.all())):
            places = ball.places
            ends, exact = [], integers.shifted(known, places)
            for end in ball.ends():
                end = end if least is None else np.maximum(end, integers.compact([least << places]))
                end = end if most is None else np.minimum(end, integers.compact([most << places]))
                ends.append(np.where(is_known, exact, end)[quotient.leader])
            yield ends[0], ends[1], places


def _qualitative(rows: Rows) -> tuple[Array, int | None, int | None]:
    """The values that the graph shows to be 0 or 1, else -1; and which of those bound all values.

    A constant c is a bound if no row has Q > c against it. Then a state is worth c, unless every
    policy may come to a row with Q < c. In these `rows` every loop loses.
    """
    known, everything = np.full(rows.size, -1), np.ones(len(rows.scale), dtype=bool)
    least = most = None
    for c, excess in (1, integers.plus(rows.reward, -rows.ending)), (0, rows.reward):
        is_upper, is_lower = (excess <= 0).all(), (excess >= 0).all()
        most, least = c if is_upper else most, c if is_lower and least is None else least
        is_best = is_upper if rows.maximise else is_lower
        need = integers.lengths(rows.indptr) if is_best else np.ones(rows.size, dtype=np.intp)
        known[~graph.attract(rows, everything, need, excess != 0).reached] = c
    return known, least, most


_SWINGS = (
    "it is on a loop whose gains and losses cancel on average, and nothing else is as good. So the "
    "total swings for ever"
)
_TWO_INFINITIES = (
    "it may lead both to a loop that gains without bound and to one that loses without bound, and "
    "∞ − ∞ has no value"
)


def _refuse(rows: Rows, undefined: Mask, cause: str) -> None:
    if undefined.any():
        raise UndefinedTotal(cause, int(rows.owner[undefined.argmax()]))


def _weigh(rows: Rows, ends: graph.EndComponents, potential: Rationals) -> _Loops:
    """Whether each end component has a loop that pays, or else one that breaks even."""
    sign = np.sign(rows.reward).astype(int) * rows.direction
    level, paying = ends.inside & (sign == 0), np.zeros(len(sign), dtype=bool)

    def component_of(marked: Mask) -> Mask:
        return np.isin(ends.leader, ends.leader[rows.owner[marked]])

    if not (ends.inside & (sign > 0)).any():
        return _Loops(paying, level, potential)
    free = graph.end_components(rows, ends.inside & (sign >= 0)).inside
    way = graph.way_to(rows, free, sign > 0)
    paying[way.via[way.reached]] = True
    # Where rewards of both signs mix, solve an optimal stopping problem. It has an optimum unless
    # a loop pays, and no row has a positive advantage against that optimum.
    for _ in range(rows.size):  # each round settles a component
        if not (mixed := component_of(ends.inside & (sign > 0)) & ~component_of(paying)).any():
            break
        kept = ends.inside & mixed[rows.owner] & rows.moves
        stopping, origin = restricted(rows, kept, mixed, np.arange(rows.size))
        try:
            [best] = deque(proposals(stopping, SizeLimit(), ProperPolicies(stopping)), maxlen=1)
        except PayingLoop as loop:
            paying[origin[loop.rows]] = True
            potential = potential.replaced(mixed, loop.values)
        else:
            level[origin[origin >= 0]] = (best.signs == 0)[origin >= 0]
            return _Loops(paying, level, potential.replaced(mixed, best.values))
    return _Loops(paying, level, potential)


class Signs(NamedTuple):
    """Of values: 1 is the better, and infinite ones are measured by their potential."""

    infinite: Array
    value: Array
    advantage: Array

    def upside_down(self) -> "Signs":
        return Signs(-self.infinite, -self.value, -self.advantage)


def attaining_policy(rows: Rows, signs: Signs, onward: Indices) -> Indices:
    """Rows that lose nothing and end where they can; `onward` where they attain an infinity."""
    own, falls = signs.infinite[rows.owner], rows.leads_to(signs.infinite < 0)
    usable = (own < 0) | (~falls & ((own > 0) | (signs.advantage >= 0)))
    ending = graph.ending_policy(rows, usable, (signs.value <= 0) & (rows.endless_sign == 0))
    return ending if rows.endless_sign < 0 else np.where(signs.infinite != 0, onward, ending)


def ranks(rows: Rows, used: Mask, signs: Signs, endless: int) -> tuple[Indices, Indices]:
    """The loop and trap ranks by which no policy of the `used` rows beats the values."""
    own, trap = signs.infinite[rows.owner], signs.infinite < 0
    unread = np.zeros(rows.size, dtype=np.intp)
    if endless > 0:
        return graph.ranks(rows, used & (own <= 0), None), unread
    trap_rank = graph.ranks(rows, used & (own < 0), trap)
    if endless < 0:
        return unread, trap_rank
    counts = own == 0
    if trap.any():
        stays = (own < 0) & ~rows.ends & ~rows.leads_to(~trap) & ~rows.leaves(trap_rank)
        counts = (counts & ~rows.leads_to(trap)) | stays
    return graph.ranks(rows, used & counts & (signs.advantage == 0), None), trap_rank
