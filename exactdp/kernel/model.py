"""A model as the kernel reads it, and the way in which it rejects."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from exactdp.kernel.arithmetic import (
    Array,
    Indices,
    Mask,
    Ratios,
    are_indices,
    are_integers,
    gather,
    is_indptr,
    spread,
    sums,
    times,
)
from exactdp.model.data import ModelData, Outcomes, Policy


class Rejected(Exception):
    """A condition fails: at this state and row, if it is one that has a place."""

    def __init__(self, condition: str, state: int | None = None, row: int | None = None) -> None:
        super().__init__(condition, state, row)
        self.condition, self.state, self.row = condition, state, row


def require(condition: str, holds: bool | np.bool_) -> None:
    if not holds:
        raise Rejected(condition)


def _require_valid(data: ModelData) -> None:
    o = data.outcomes
    states, rows, outcomes = len(data.indptr) - 1, len(o.indptr) - 1, len(o.weight)
    require("discount", 0 <= data.discount <= 1)
    require("model", is_indptr(data.indptr, rows) and is_indptr(o.indptr, outcomes))
    require("model", are_indices(o.successor, outcomes, states))
    require("model", o.terminated.shape == (outcomes,) and o.terminated.dtype == bool)
    for column in o.weight, o.reward_numerator, o.reward_denominator:
        require("model", are_integers(column, outcomes))
    require("model", are_integers(o.total, rows) and (o.total > 0).all())
    require("model", (o.weight >= 0).all() and (o.reward_denominator > 0).all())
    require("model", (sums(o.weight, o.indptr) == o.total).all())


def outcomes_of(o: Outcomes, rows: Indices) -> Outcomes:
    """Those of these rows alone."""
    at, indptr = gather(o.indptr, rows)
    rewards = o.reward_numerator[at], o.reward_denominator[at]
    return Outcomes(
        indptr, o.weight[at], o.total[rows], o.successor[at], *rewards, o.terminated[at]
    )


class Model:
    """A valid MDP. A row is a state with one of its actions."""

    def __init__(self, data: ModelData) -> None:
        self.data, self.outcomes, self.discount = data, data.outcomes, data.discount
        _require_valid(data)
        self.size = len(data.indptr) - 1
        self.owner = spread(np.arange(self.size), data.indptr)  # the state of each row
        self.row = spread(np.arange(len(self.owner)), self.outcomes.indptr)  # of each outcome
        self.possible = self.outcomes.weight > 0
        self.direction = {"max": 1, "min": -1}[data.sense]  # the sign of an improvement

    def require(self, condition: str, holds: Mask) -> None:
        """Reject, unless the condition holds for every row."""
        if not holds.all():
            row = int(holds.argmin())
            raise Rejected(condition, int(self.owner[row]), row)

    def chosen(self, policy: Indices) -> Mask:
        """The rows of a deterministic policy, which must name one of each state's own."""
        require("policy", are_integers(policy, self.size))
        taken: Mask = np.arange(len(self.owner)) == policy[self.owner]
        require("policy", np.count_nonzero(taken) == self.size)
        return taken

    def following(self, policy: Policy) -> "Model":
        """The Markov reward process of π: one row to a state, with the probabilities π(a) · p."""
        require("policy", len(policy.indptr) == self.size + 1)
        require("policy", is_indptr(policy.indptr, len(policy.weight)))
        require("policy", are_indices(policy.row, len(policy.weight), len(self.owner)))
        o, states = self.outcomes, spread(np.arange(self.size), policy.indptr)
        require("policy", (self.owner[policy.row] == states).all())
        at, cuts = gather(o.indptr, policy.row)
        shares = Ratios(policy.weight, o.total[policy.row])
        common = shares.common_denominators(policy.indptr)
        mixed = Outcomes(
            indptr=cuts[policy.indptr],
            weight=times(o.weight[at], spread(shares.over(common[states]), cuts)),
            total=times(common, policy.total),
            successor=o.successor[at],
            reward_numerator=o.reward_numerator[at],
            reward_denominator=o.reward_denominator[at],
            terminated=o.terminated[at],
        )
        return Model(replace(self.data, indptr=np.arange(self.size + 1), outcomes=mixed))

    @cached_property
    def source(self) -> Indices:
        """The state of each outcome."""
        return self.owner[self.row]

    @cached_property
    def onward_weight(self) -> Array:
        """The weight of each outcome, or 0 if it terminates."""
        return np.where(self.outcomes.terminated, 0, self.outcomes.weight)

    @cached_property
    def rewards(self) -> tuple[Array, Array]:
        """The numerator of each outcome's reward, and the denominator that a row's have."""
        o = self.outcomes
        rewards = Ratios(o.reward_numerator, o.reward_denominator)
        common = rewards.common_denominators(o.indptr)
        return rewards.over(spread(common, o.indptr)), common

    @cached_property
    def equations(self) -> tuple[Array, Array, Array]:
        """Q = Σ p · (r + γ V(next)) in integers: scale · Q = reward + factor · Σ weight V(next)."""
        o, (numerators, denominator) = self.outcomes, self.rewards
        scale = times(times(o.total, denominator), self.discount.denominator)
        reward = times(sums(times(o.weight, numerators), o.indptr), self.discount.denominator)
        return scale, reward, times(denominator, self.discount.numerator)

    def may(self, outcomes: Mask) -> Mask:
        """The rows that give one of these outcomes a positive probability."""
        rows = np.zeros(len(self.owner), dtype=bool)
        rows[self.row.compress(outcomes & self.possible)] = True
        return rows

    def may_enter(self, states: Mask) -> Mask:
        """The rows that may go on in one of these states."""
        return self.may(states[self.outcomes.successor] & ~self.outcomes.terminated)

    @property
    def endless(self) -> int:
        """What never ending is worth: 1 for the best infinity, -1 the worst, 0 its total."""
        return {"total": 0, "forbidden": -1, "infinite": self.direction}[self.data.endless]
