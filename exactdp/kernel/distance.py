"""The states that are too far from any reward to earn it within a horizon H.

    paid-near   the distance is 0 where a row pays, or the terminal value is not 0
    no-jump     no step lowers the distance by more than 1

By induction, with k decisions to go, every Q is 0 at a distance above k. So the states beyond H
may be left out, and a step into one of them may as well end.
"""

from dataclasses import replace

import numpy as np

from exactdp.kernel.arithmetic import Indices, Mask, Ratios, are_indices, gather
from exactdp.kernel.model import Model, outcomes_of, require
from exactdp.kernel.values import Vector


def is_paid(model: Model) -> Mask:
    """The states with a reward or a terminal value."""
    paid = np.array(model.data.terminal or [0] * model.size, dtype=bool)
    paid[model.owner[model.equations[1] != 0]] = True
    return paid


class Near:
    """`data` is the model without the far states. It keeps these `states` and `rows`."""

    def __init__(self, model: Model, distance: Indices) -> None:
        o, data, horizon = model.outcomes, model.data, model.data.horizon or 0
        require("distance", are_indices(distance, model.size, horizon + 2))
        require("paid-near", not distance[is_paid(model)].any())
        jumps = distance[model.source] > distance[o.successor] + 1
        model.require("no-jump", ~model.may(jumps & ~o.terminated))
        is_far = distance > horizon
        self.states, self._place = np.flatnonzero(~is_far), np.where(is_far, 0, (~is_far).cumsum())
        self.rows, indptr = gather(data.indptr, self.states)
        kept = outcomes_of(o, self.rows)
        outcomes = replace(
            kept,
            successor=(self._place[kept.successor] - 1).clip(0),
            terminated=kept.terminated | is_far[kept.successor],
        )
        terminal = data.terminal and tuple(data.terminal[s] for s in self.states)
        self.data = replace(data, indptr=indptr, outcomes=outcomes, terminal=terminal)

    def widened(self, values: Vector) -> Vector:
        """The values of all states, from those of the near ones."""
        items = values.items
        with_zero = Ratios(np.append(0, items.numerators), np.append(1, items.denominators))
        return Vector(with_zero, np.append(0, values.index + 1)[self._place])
