"""The end-component quotient (de Alfaro, 1997), which leaves T V = V one solution at discount 1.

Infinite values are set aside, and each end component on which a policy breaks even is merged into
one of its states, its leader. If every loop that is left loses, this is a stochastic shortest path
problem, on which the plain algorithms are right (Bertsekas and Tsitsiklis, 1991).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from exactdp import bellman
from exactdp.exact import integers
from exactdp.exact.integers import Indices, Mask
from exactdp.exact.vector import Rationals
from exactdp.model.rows import Matrix, Rows
from exactdp.oracle import graph


class Quotient:
    """`rows` have the states of `full`, but one that is merged or `infinite` just ends.

    The end components of the rows in `even` are merged. Those rows have no reward, unless `values`
    are given: then they have Q = V, and a state is worth its leader's value plus a potential.
    """

    def __init__(
        self, full: Rows, infinite: Mask, even: Mask, values: Rationals | None = None
    ) -> None:
        self.full, self.infinite = full, infinite
        self.kept = ~infinite[full.owner] & ~full.leads_to(infinite)
        self.inside, self.leader = components = graph.end_components(full, self.kept & even)
        may_rest = self.inside & (full.reward == 0) & (full.endless_sign == 0)
        is_free = np.array_equal(may_rest, self.inside)
        self._free = components if is_free else graph.end_components(full, may_rest)
        rests = np.bincount(full.owner[self._free.inside], minlength=full.size) > 0
        self._potential = Rationals(np.zeros(full.size, dtype=np.int64), 1)
        if values is not None:
            # Only a leader can rest for 0, so it is a state where that is optimal, if any is.
            self.leader = _first_by(rests * (1 + (values.signs == 0)), self.leader)
            self._potential = (values - values[self.leader]).reduced()
            full = _shaped(full, self._potential)
        self.leads = (self.leader == np.arange(full.size)) & ~infinite
        exits = self.kept & ~self.inside
        if values is None:  # a row that only returns to its state loses, and no solver needs it
            exits &= full.ends | full.leaves(self.leader)
        self.rows, self._origin = restricted(full, exits, rests & self.leads, self.leader)

    @property
    def merged(self) -> Mask:
        """The states on a loop that breaks even."""
        return np.bincount(self.full.owner[self.inside], minlength=self.full.size) > 0

    @cached_property
    def _place(self) -> Indices:
        """For each full row, the one of the quotient; -1 if it has none."""
        place = np.full(len(self.full.scale), -1)
        place[self._origin[self._origin >= 0]] = (self._origin >= 0).nonzero()[0]
        return place

    def lowered(self, v: Rationals) -> Rationals:
        """A leader takes the best value in its component."""
        level, denominator = (v - self._potential).over_one_denominator()
        best = level.copy()
        (np.maximum if self.full.maximise else np.minimum).at(best, self.leader, level)
        return Rationals(best, denominator).only(self.leads)

    def lifted(self, v: Rationals) -> Rationals:
        """The values of the original states, with 0 for an infinite one."""
        return v[self.leader] + self._potential

    def lowered_q(self, q: Rationals) -> Rationals:
        return (q - self._potential[self.full.owner])[self._origin].only(self._origin >= 0)

    def lifted_q(self, q: Rationals) -> Rationals:
        """A row that stays in its component has the value of that."""
        numerators, denominator = q.over_one_denominator()
        v = bellman.best(self.rows, numerators)[self.leader][self.full.owner]
        lifted = np.where(self._place >= 0, numerators[self._place], v)
        return Rationals(lifted, denominator) + self._potential[self.full.owner]

    def lowered_policy(self, policy: Indices) -> Indices:
        """A leader takes some way out that the policy takes, or else its first."""
        choice, places = self.rows.indptr[:-1].copy(), self._place[policy]
        choice[self.rows.owner[places[places >= 0]]] = places[places >= 0]
        return choice

    def lifted_policy(self, policy: Indices) -> Indices:
        """In a component, walk to the way out that its leader chose, or to the loop to rest in.

        What it says of an infinite state has no meaning.
        """
        full, chosen = self.full, self._origin[policy]
        if not self.inside.any():
            return chosen
        resting = np.isin(self._free.leader, self._free.leader[self.leads & (chosen < 0)])
        goal = self._free.inside & resting[full.owner]
        goal[chosen[chosen >= 0]] = True
        return graph.way_to(full, self.inside | goal, goal).via


def restricted(rows: Rows, kept: Mask, stops: Mask, leader: Indices) -> tuple[Rows, Indices]:
    """The kept rows, with each state merged into its leader; and the row that each one was.

    A state in `stops`, or with no row left, gets a last one that ends for nothing: row -1.
    """
    origin, merges = kept.nonzero()[0], (leader != np.arange(rows.size)).any()
    owner = leader[rows.owner[origin]]
    stopping = np.bincount(owner, minlength=rows.size) == 0
    stopping[leader[stops]] = True
    if not merges and np.array_equal(np.flatnonzero(~kept), rows.indptr[1:][stopping] - 1):
        part, origin = rows, np.where(kept, np.arange(len(kept)), -1)  # no row need move
    else:
        owner = np.append(owner, stopping.nonzero()[0])
        origin = np.append(origin, np.full(len(owner) - len(origin), -1))
        origin = origin[owner.argsort(kind="stable")]
        part = rows.take(origin.clip(0), integers.offsets(np.bincount(owner)))
    goes_on, matrix = origin >= 0, part.matrix
    indices = leader[matrix.indices] if merges else matrix.indices
    matrix = Matrix(matrix.indptr, indices, matrix.data * goes_on[matrix.owner])
    part = replace(part, matrix=matrix, reward=part.reward * goes_on, endless=None)
    return part if merges else part.as_part_of(rows), origin


def merging(rows: Rows, leader: Indices) -> Rows:
    """Each state merged into its leader, less the rows that then stay there for nothing."""
    kept = (rows.reward != 0) | rows.ends | rows.leaves(leader)
    return restricted(rows, kept, np.zeros(rows.size, dtype=bool), leader)[0]


def _first_by(priority: Indices, group: Indices) -> Indices:
    """For each state, the first of highest priority in its group."""
    order = (-priority).argsort(kind="stable")
    groups, firsts = np.unique(group[order], return_index=True)
    return order[firsts][groups.searchsorted(group)]


def _shaped(rows: Rows, potential: Rationals) -> Rows:
    """The equations of V − h, for a potential h: the rewards become R + P h − h."""
    if not potential.signs.any():
        return rows
    h, denominator = potential.over_one_denominator()
    reward = bellman.q_values(rows, h, denominator) - h[rows.owner] * rows.scale
    data, scale = (integers.times(x, int(denominator)) for x in (rows.matrix.data, rows.scale))
    matrix = Matrix(rows.matrix.indptr, rows.matrix.indices, data)
    return replace(rows, matrix=matrix, reward=integers.objects(map(int, reward)), scale=scale)
