"""The finite Markov decision process."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, compress
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from exactdp import display
from exactdp.errors import InputError, LabelError, ModelError
from exactdp.exact import integers
from exactdp.exact.numbers import brief, coprime, exact, fraction, shown
from exactdp.inputs.arguments import read_count
from exactdp.inputs.arrays import list_arrays, list_pairs
from exactdp.inputs.floats import FloatReading, reader
from exactdp.inputs.state_sets import is_mask, read_truths
from exactdp.inputs.tables import gymnasium_table, list_table
from exactdp.model.changes import Adjustment, Changes, Kind
from exactdp.model.data import Endless, ModelData, Outcomes, Sense
from exactdp.model.labels import Labels, listed
from exactdp.model.listing import Listing, read_outcomes
from exactdp.model.rows import Rows
from exactdp.text import counted

CriterionName: TypeAlias = Literal["discounted", "total", "horizon", "reach", "average"]

NO_DISCOUNT = ...
"""In place of a discount, for a model that is yet to be given another question."""

MAX_HORIZON = 100_000
"""Exact values grow with each decision, so the time grows with the square of the horizon."""

_LARGE = 2**20
"""A model with more outcomes is built in limbs, which is how `enclose` and `verify` read it."""


class Outcome(NamedTuple):
    probability: Fraction
    next_state: Hashable
    reward: Fraction
    terminated: bool


class MDP:
    """An immutable model with exact numbers.

    `table[state][action]` lists `(probability, next_state, reward[, terminated])`, in lists or
    mappings. A state without actions is terminal. `sense="min"` makes the rewards costs.
    `floats="binary"` takes every float at its binary value, where 0.9 would be read as 9/10.
    At discount 1, `must_end` counts only the policies that end with probability 1.
    A model that is given a horizon, a target or an average needs no discount.
    """

    def __init__(
        self,
        table: Any,
        discount: Any = NO_DISCOUNT,
        sense: Sense = "max",
        *,
        floats: FloatReading = "simple",
        must_end: bool = False,
    ) -> None:
        self._build(list_table(table), discount, sense, floats, must_end)

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        discount: Any = NO_DISCOUNT,
        *,
        axes: str | None = None,
        sense: Sense = "max",
        floats: FloatReading = "simple",
        must_end: bool = False,
    ) -> Self:
        """From arrays whose `axes` must be named: `s` state, `a` action, `t` next state.

        "ast,sa" is pymdptoolbox's layout and "sat,sa" QuantEcon's. The reward -inf (inf for
        costs) makes an action unavailable. P and R may be lists of scipy sparse matrices.
        """
        listing = list_arrays(P, R, axes, read_sense(sense) == "max")
        return cls.from_listing(listing, discount, sense=sense, floats=floats, must_end=must_end)

    @classmethod
    def from_pairs(
        cls,
        P: Any,
        R: Any,
        states: Any,
        actions: Any,
        discount: Any = NO_DISCOUNT,
        *,
        sense: Sense = "max",
        floats: FloatReading = "simple",
        must_end: bool = False,
    ) -> Self:
        """Row i of P (dense or sparse) and of R belongs to `states[i]` and `actions[i]`."""
        listing = list_pairs(P, R, states, actions, read_sense(sense) == "max")
        return cls.from_listing(listing, discount, sense=sense, floats=floats, must_end=must_end)

    @classmethod
    def from_gymnasium(
        cls,
        env: Any,
        discount: Any = NO_DISCOUNT,
        *,
        sense: Sense = "max",
        floats: FloatReading = "simple",
        must_end: bool = False,
    ) -> Self:
        """From the table `P` of a Gymnasium environment whose wrappers leave that true."""
        return cls(gymnasium_table(env), discount, sense, floats=floats, must_end=must_end)

    @classmethod
    def from_listing(
        cls,
        listing: Listing,
        discount: Any = NO_DISCOUNT,
        *,
        sense: Sense = "max",
        floats: FloatReading = "simple",
        must_end: bool = False,
    ) -> Self:
        """For exactdp's own readers: from labels and flat arrays, whose layout is trusted."""
        mdp = cls.__new__(cls)
        mdp._build(listing, discount, sense, floats, must_end)
        return mdp

    def _build(
        self, listing: Listing, discount: Any, sense: Sense, floats: FloatReading, must_end: bool
    ) -> None:
        if not isinstance(must_end, bool | np.bool_):
            raise ModelError(f"must_end is {shown(must_end)}. Use True or False.")
        sense, self._floats = read_sense(sense), floats
        given = read_discount(1 if discount is NO_DISCOUNT else discount, floats)
        self._discount = None if discount is NO_DISCOUNT else given
        try:
            outcomes, self._changes = read_outcomes(listing, floats)
        except InputError as error:
            raise ModelError(str(error)) from None
        self._states, self._actions = listing.states, tuple(listing.actions)
        self._initial = Labels()
        indptr = integers.offsets(np.fromiter(map(len, self._actions), np.intp).clip(min=1))
        for array in indptr, *outcomes.arrays():
            array.setflags(write=False)
        self._ask(
            ModelData(indptr, outcomes, Fraction(1), sense, "forbidden" if must_end else "total")
        )

    def _ask(self, data: ModelData) -> None:
        """Set the question. A target or an average has no discount, and no rule for not ending."""
        is_bare = data.average or data.target is not None
        discount = Fraction(1) if is_bare or self._discount is None else self._discount
        endless = "total" if is_bare or data.horizon is not None else data.endless
        self._data = replace(data, discount=discount, endless=endless)
        self._rows = rows = Rows.of(self._data)
        rows.reward.setflags(write=False)
        rows.scale.setflags(write=False)
        if discount < 1 and len(rows.matrix.indices) > _LARGE:
            rows.blocks  # noqa: B018

    def _asking(self, **changes: Any) -> Self:
        data = replace(self._data, **changes)
        if data.average and (data.horizon is not None or data.target is not None):
            raise ModelError("An average does not combine with a horizon or a target. Choose one.")
        if data.target is not None and data.terminal is not None:
            raise ModelError(
                "Terminal values do not combine with a target, which is worth 1 at the horizon. "
                "Leave out one of them."
            )
        mdp = copy(self)
        mdp._ask(data)
        return mdp

    @property
    def states(self) -> Labels:
        return self._states

    @property
    def action_sets(self) -> tuple[Labels, ...]:
        """The actions of each state, in the order of `states`."""
        return self._actions

    @cached_property
    def all_actions(self) -> Labels:
        """The actions of all states together, in the order in which they first appear."""
        return Labels(dict.fromkeys(chain.from_iterable(dict.fromkeys(self._actions))))

    @property
    def initial(self) -> Labels:
        """The initial states, where the model names any."""
        return self._initial

    @property
    def criterion(self) -> CriterionName:
        """The question that the model asks. To reach a target within a horizon is a "horizon"."""
        data = self._data
        if data.horizon is not None:
            return "horizon"
        if data.target is not None:
            return "reach"
        if data.average:
            return "average"
        if self._discount is None:
            raise ModelError(
                "The model has no discount. Give one, such as discount=0.99 or 1; or ask another "
                "question, with with_horizon, with_target or with_average."
            )
        return "discounted" if data.discount < 1 else "total"

    @property
    def discount(self) -> Fraction:
        """1 under a target or an average, and where none was given."""
        return self._data.discount

    @property
    def has_discount(self) -> bool:
        """Whether a discount was given, and is part of the question."""
        return self._discount is not None and self._data.target is None and not self._data.average

    @property
    def sense(self) -> Sense:
        return self._data.sense

    @property
    def horizon(self) -> int | None:
        return self._data.horizon

    @property
    def terminal(self) -> tuple[Fraction, ...] | None:
        """The value of each state after the horizon, if any is not 0."""
        return self._data.terminal

    @property
    def target(self) -> Labels | None:
        return self._marked(self._data.target)

    @property
    def avoid(self) -> Labels:
        return self._marked(self._data.avoid) or Labels()

    def _marked(self, states: integers.Mask | None) -> Labels | None:
        return None if states is None else Labels(compress(self._states, states.tolist()))

    @property
    def endless(self) -> Endless:
        """What a policy that may never end is worth under total reward.

        Its "total" reward; the worst infinity if that is "forbidden"; or +∞ if it is "infinite".
        """
        return self._data.endless

    @property
    def must_end(self) -> bool:
        """Whether, at discount 1, only the policies that end with probability 1 count."""
        return self.endless == "forbidden" or (self.endless, self.sense) == ("infinite", "min")

    @cached_property
    def adjustments(self) -> tuple[Adjustment, ...]:
        """Every row of probabilities that was changed beyond an exact round trip."""
        by_row = {
            row: Adjustment(*self.pair(row), kind, fraction(*distance))
            for kind, changes in self._changes.items()
            for row, *distance in zip(changes.rows.tolist(), *changes.distances, strict=True)
        }
        return tuple(by_row[row] for row in sorted(by_row))

    @property
    def changes(self) -> dict[Kind, Changes]:
        """The storage of `adjustments`: arrays, by `rows`, for each kind that occurs."""
        return dict(self._changes)

    @property
    def flat_outcomes(self) -> Outcomes:
        """The storage: every outcome, in flat arrays of integers."""
        return self._data.outcomes

    @property
    def data(self) -> ModelData:
        """The outcomes and the question: what the kernel reads."""
        return self._data

    @property
    def rows(self) -> Rows:
        """The Bellman equations, in integers."""
        return self._rows

    @cached_property
    def action_rows(self) -> integers.Indices:
        """The rows that stand for an action: all but those of terminal states."""
        has_actions = np.array(list(map(bool, self._actions)))
        rows = integers.spread(has_actions, self._data.indptr).nonzero()[0]
        rows.setflags(write=False)
        return rows

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {state: s for s, state in enumerate(self._states)}

    def index(self, state: Hashable) -> int:
        """The position of a state in `states`."""
        try:
            return self._positions[state]
        except (KeyError, TypeError):
            raise LabelError(
                f"There is no state {shown(state)}. Use one of {listed(self._states)}."
            ) from None

    def actions(self, state: Hashable) -> Labels:
        return self._actions[self.index(state)]

    def pair(self, row: int) -> tuple[Hashable, Hashable]:
        """The state and action of one of `rows`. The action of a terminal state is None."""
        s = integers.owner(self._data.indptr, row)
        return self._states[s], (self._actions[s] or (None,))[row - self._data.indptr[s]]

    def table(self) -> dict[Hashable, dict[Hashable, list[Outcome]]]:
        """A fresh table of the exact model, from which `MDP` builds an equal one."""
        flat = self._data.outcomes
        weight, _, successor, numerator, denominator, ends = (a.tolist() for a in flat.arrays()[1:])
        total = integers.spread(flat.total, flat.indptr).tolist()
        states = map(self._states.__getitem__, successor)
        rewards = map(coprime, numerator, denominator)
        outcomes = list(map(Outcome, map(fraction, weight, total), states, rewards, ends))
        cuts = flat.indptr.tolist()
        return {
            state: {a: outcomes[cuts[i] : cuts[i + 1]] for i, a in enumerate(actions, start)}
            for state, actions, start in zip(
                self._states, self._actions, self._data.indptr[:-1].tolist(), strict=True
            )
        }

    def with_discount(self, discount: Any, *, floats: FloatReading | None = None) -> Self:
        """A copy with another discount. Floats are read as before, or from now on as `floats`."""
        mdp = copy(self)
        mdp._floats = floats or self._floats
        mdp._discount = read_discount(discount, mdp._floats)
        return mdp._asking()

    def with_sense(self, sense: Sense) -> Self:
        return self._asking(sense=read_sense(sense))

    def with_endless(self, endless: Endless) -> Self:
        if not isinstance(endless, str) or endless not in get_args(Endless):
            raise ModelError(f"endless is {shown(endless)}. Use {listed(get_args(Endless))}.")
        return self._asking(endless=endless)

    def with_horizon(self, horizon: int, terminal: Any = None) -> Self:
        """The reward of `horizon` decisions, and then the `terminal` value of the state reached.

        A mapping may leave out states, which are then worth 0, as are those without actions.
        """
        try:
            horizon = read_count(horizon, "The horizon", least=0, most=MAX_HORIZON)
            values = None if terminal is None else self._read_terminal(terminal)
        except InputError as error:
            raise ModelError(str(error)) from None
        return self._asking(horizon=horizon, terminal=values if any(values or ()) else None)

    def _read_terminal(self, terminal: Any) -> tuple[Fraction, ...]:
        from exactdp.inputs.by_state import in_state_order  # which needs this module

        if isinstance(terminal, Mapping):
            terminal = dict.fromkeys(self._states, 0) | dict(terminal)
        items = in_state_order(self, terminal, "the terminal values")
        read = reader(self._floats)
        return tuple(
            exact(item if actions else 0, f"State {shown(state)}: the terminal value", read)
            for state, actions, item in zip(self._states, self._actions, items, strict=True)
        )

    def with_target(self, states: Any, avoid: Any = ()) -> Self:
        """The probability of reaching one of the `states`, before any of those to `avoid`."""
        target = self._read_states(states, "The target")
        return self._asking(target=target, avoid=self._read_states(avoid, "avoid") & ~target)

    def with_average(self) -> Self:
        """The long-run reward for each step."""
        return self._asking(average=True)

    def with_initial(self, states: Any) -> Self:
        """A copy that names its initial states. No answer depends on them."""
        mdp = copy(self)
        mdp._initial = self._marked(self._read_states(states, "initial")) or Labels()
        return mdp

    def _read_states(self, given: Any, what: str) -> integers.Mask:
        """One state, a collection of them, or a truth value for each."""
        given = read_truths(given, self._states, what)
        if is_mask(given):
            marked: integers.Mask = given
        else:
            is_one = (
                isinstance(given, str) or not isinstance(given, Iterable) or self._is_state(given)
            )
            states, marked = [given] if is_one else given, np.zeros(len(self._states), bool)
            try:
                marked[list(map(self.index, states))] = True
            except LabelError as error:
                raise LabelError(f"{what}: {error}") from None
        marked.setflags(write=False)
        return marked

    def _is_state(self, label: Any) -> bool:
        try:
            hash(label)  # a list needs no index of the states
            return label in self._positions
        except TypeError:
            return False

    def __eq__(self, other: object) -> bool:
        """Equal models ask the same of the same exact outcomes, in the same order and labels."""
        if not isinstance(other, MDP):
            return NotImplemented
        return self._heading() == other._heading() and all(
            map(np.array_equal, self.flat_outcomes.arrays(), other.flat_outcomes.arrays())
        )

    def __hash__(self) -> int:
        return hash(self._heading())

    def _heading(self) -> Hashable:
        question = self.horizon, self.terminal, self.target, self.avoid, self._data.average
        discount = self.discount if self.has_discount or self.horizon is not None else None
        return discount, self.sense, self.endless, question, self._states, self._actions

    @property
    def question(self) -> str:
        """The criterion in words, such as "discount 9/10" or "horizon 3, discount 1"."""
        data = self._data
        parts = [] if data.horizon is None else [f"horizon {data.horizon:,}"]
        if data.target is not None:
            parts.append(f"reaching {counted(int(data.target.sum()), 'state')}")
        elif data.average:
            parts.append("average reward")
        elif self._discount is not None:
            parts.append(f"discount {brief(data.discount)}")
        return ", ".join(parts) or "no discount"

    def _repr_html_(self) -> str:
        return display.html(self)

    def __repr__(self) -> str:
        pairs = sum(map(len, self._actions))
        ending = "" if self.endless == "total" else f", never ending is {self.endless}"
        return (
            f"<MDP: {len(self._states):,} states, {pairs:,} state-action pairs, "
            f"{self.question}, {self.sense}{ending}>"
        )


def require_model(mdp: object) -> MDP:
    if not isinstance(mdp, MDP):
        cure = "Make one with MDP(table, discount=...)."
        if hasattr(mdp, "subs"):
            cure = "Give its symbols values with `.subs`, or use exactdp.symbolic."
        raise InputError(f"{shown(mdp)} is not a model. {cure}")
    return mdp


def read_sense(sense: Sense) -> Sense:
    if not isinstance(sense, str) or sense not in ("max", "min"):
        raise ModelError(f"sense is {shown(sense)}. Use 'max' for rewards or 'min' for costs.")
    return sense


def read_discount(discount: Any, floats: FloatReading) -> Fraction:
    if floats not in ("simple", "binary"):
        raise ModelError(f"floats is {shown(floats)}. Use 'simple' or 'binary'.")
    try:
        value = coprime(*reader(floats)(discount))
    except InputError as error:
        raise ModelError(f"The discount: {error}") from None
    if not 0 <= value <= 1:
        raise ModelError(f"The discount is {brief(value)}. Give one in [0, 1], such as 0.99.")
    return value
