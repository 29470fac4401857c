"""A model as its source gives it, and the steps from there to an `MDP`."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from shlex import quote
from typing import Any, NamedTuple

import numpy as np

from exactdp.errors import InputError
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.exact.numbers import shown
from exactdp.formats.digits import (
    joined_texts,
    long_exponents,
    most_digits,
    require_few_digits,
    total_digits,
)
from exactdp.formats.expressions import StateSets
from exactdp.formats.files import MAX_BYTES, naming
from exactdp.formats.notices import notify
from exactdp.formats.questions import Question
from exactdp.formats.similar_labels import misspellings
from exactdp.inputs.column import Parsed
from exactdp.inputs.floats import intended
from exactdp.model.data import Endless
from exactdp.model.labels import Labels, listed
from exactdp.model.listing import Listing
from exactdp.model.mdp import MDP, NO_DISCOUNT, read_discount

DEFAULT_REWARD = ""
"""The name of the reward model that is taken where the caller names none."""


_MOST_NAMED = 1000
_SUGGESTED_SENSE = {
    "min": re.compile("cost|loss|penalt|expens", re.IGNORECASE),
    "max": re.compile("profit|gain|revenue|payoff|utility|income|reward", re.IGNORECASE),
}


class Overrides(NamedTuple):
    """The arguments of `load` that change a model. None leaves it as the source has it."""

    discount: Any
    sense: Any
    until: Any
    reward: Any
    must_end: bool | None
    terminal_states: Any
    question: Question
    """Its states are still label expressions."""


class TableOptions(NamedTuple):
    """The arguments of `load` that say how to read a transition table."""

    reward: Any
    samples: bool
    outcome: Any
    sheet: str | None
    has_target: bool  # then no rewards are needed


@dataclass(frozen=True)
class Draft:
    """What the reader of a format returns. `discount` is None if the source has none."""

    listing: Listing
    discount: Any = None
    sense: Any = "max"
    endless: Endless = "total"
    marked: Mapping[str, Indices] | None = None
    """In a model checker's format, the states that carry each label."""
    rewards: Mapping[str, Callable[[], Parsed | Array]] | None = None
    """Reward models by name, in place of the listing's. Only the one that is used is called."""
    undeclared: Sequence[int] = ()
    """States that are terminal only because the source has no row for them."""
    question: Question = Question()  # noqa: RUF009
    initial: Any = None
    """The initial states, as `MDP.with_initial` takes them, if not those marked `init`."""
    has_added_states: bool = False
    """Whether the source had states that stand for endings, as `save` adds them."""
    is_written_out: Callable[[], bool] = lambda: False
    """Whether each number stands in full wherever it is used, as `save` writes them."""

    def finish(self, given: Overrides, size: int) -> MDP:
        """The model, from a source of `size` bytes."""
        sets = StateSets(self.listing.states, self.marked)

        def find(argument: str, states: Any) -> Mask | None:
            with naming(argument):
                return None if states is None else sets.find(states)

        asked = given.question
        if self.has_added_states and re.search(r"\bterminal\b", str(asked.target)):
            raise InputError(
                "reach: the label `terminal` also marks endings, which are no states once they are "
                "read. Name the states in which they end."
            )
        if asked.target is not None and asked.avoid is None and _has_states(self.question.avoid):
            notify("the new target also replaces the states to avoid. To keep them, give --avoid.")
        asked = asked._replace(target=find("reach", asked.target), avoid=find("avoid", asked.avoid))
        question, goal = self.question.overridden(asked), find("until", given.until)
        ends, declared = np.zeros((2, len(self.listing.states)), dtype=bool)
        if isinstance(given.terminal_states, str | list) and given.terminal_states in ("*", ["*"]):
            ends[list(self.undeclared)] = True
        elif given.terminal_states is not None:
            ends |= find("terminal_states", given.terminal_states)
        ends |= goal is not None and goal
        for named in ends, asked.target, asked.avoid:
            declared |= named is not None and named
        if question.target is not None and given.reward:
            notify("rewards play no part in reaching. For the reward until then, use --until.")
        has_rewards = question.target is None or given.reward is not None
        listing = self.listing._replace(reward=self._rewards(given.reward, has_rewards))
        _require_no_misspelt_state(listing, [s for s in self.undeclared if not declared[s]])
        if ends.any():
            listing = _ending_at(listing, ends)
        discount = self.discount if given.discount is None else given.discount
        if discount is None and question.needs_discount:
            raise InputError(
                "the model has no discount, and none is assumed. Give one: --discount 0.99 on "
                "the command line, or discount=0.99 in Python. Or ask another question, with "
                "--horizon, --reach or --average."
            )
        factor = read_discount(1 if discount is None else discount, "simple")
        digits = total_digits(listing, factor, most_digits(size))
        is_over = digits > most_digits(size) and not long_exponents(joined_texts([discount]))
        if is_over and self.is_written_out():  # what `save` wrote must open, at any cost
            size = MAX_BYTES
            digits = total_digits(listing, factor, most_digits(size))
        require_few_digits(digits, size)
        sense = given.sense
        if sense is None:
            sense = self._sense(given.reward) if has_rewards else self.sense
        endless = self.endless if goal is None else "infinite"
        mdp = MDP.from_listing(
            listing,
            NO_DISCOUNT if discount is None else discount,
            sense=sense,
            must_end=endless == "forbidden" if given.must_end is None else given.must_end,
        )
        if self.initial is not None or "init" in (self.marked or ()):
            mdp = mdp.with_initial(sets.find("init") if self.initial is None else self.initial)
        return _with_endless(question.put_to(mdp), endless, goal, given.must_end)

    def _sense(self, reward: Any) -> Any:
        """The source's sense, unless the name of the rewards suggests the other one."""
        names = list(self.rewards or ())
        is_chosen = isinstance(reward, str) and reward in names
        # A model checker's file has named rewards and no sense.
        used = [reward] if is_chosen else names * (reward is None and self.marked is not None)
        for name in used:
            suggested = [sense for sense, words in _SUGGESTED_SENSE.items() if words.search(name)]
            if suggested and suggested != [self.sense]:
                raise InputError(
                    f"{shown(name)} would be {self.sense}imised, though its name suggests "
                    "otherwise. Give --sense min or --sense max (sense= in Python)."
                )
        return self.sense

    def _rewards(self, reward: Any, are_needed: bool = True) -> Any:
        models = self.rewards or {}
        names = [name for name in models if name != DEFAULT_REWARD]
        if isinstance(reward, str) and reward in names:
            return models[reward]()
        if reward is not None:
            try:
                return Parsed.repeated(intended(reward), len(self.listing.successor))
            except InputError as error:
                known = f"the rewards {listed(names)}" if names else "no named rewards"
                raise InputError(f"reward: this model has {known}, and {error}") from None
        if self.rewards is None:
            return self.listing.reward
        if DEFAULT_REWARD in models or len(names) == 1:
            return models[DEFAULT_REWARD if DEFAULT_REWARD in models else names[0]]()
        if not are_needed:
            return self._rewards(0)
        if names:
            raise InputError(
                f"the model has several rewards: {listed(names)}. Name one: --reward NAME on the "
                "command line, or reward=NAME in Python."
            )
        notify("no rewards are given, so all are 0. To count steps, use --reward 1 (reward=1).")
        return self._rewards(0)


def _has_states(states: Mask | list[Hashable] | None) -> bool:
    return bool(states.any() if isinstance(states, np.ndarray) else states)


def _with_endless(mdp: MDP, endless: Endless, goal: Mask | None, must_end: bool | None) -> MDP:
    has_goal = goal is not None and mdp.criterion == "total"
    if goal is not None and has_goal:
        _notify_of_other_ends(mdp, goal)
    if endless != "infinite" or must_end:
        return mdp
    if must_end is None or mdp.sense == "max":
        return mdp.with_endless("infinite")
    # Under a minimum, to be worth +inf is to be forbidden, which the caller has lifted.
    if has_goal:
        raise InputError(
            "with `until`, a minimum counts only the policies that arrive. Leave out "
            "--no-must-end (must_end=False), or name the goal with --terminal-state instead."
        )
    return mdp


def _require_no_misspelt_state(listing: Listing, undeclared: list[int]) -> None:
    """A misspelt next state has no rows, and so it would pass for a terminal state."""
    if not (names := [listing.states[s] for s in undeclared]):
        return
    for name, meant in misspellings(names, compress(listing.states, listing.actions)):
        raise InputError(
            f"the next state {shown(name)} has no rows, and looks like a slip for {shown(meant)}. "
            f"Correct it or, if it is terminal, declare that: --terminal-state {quote(name)} on "
            f"the command line, or terminal_states=[{shown(name)}] in Python. '*' declares all."
        )
    notify(f"taken as terminal, for want of rows: {listed(names, _MOST_NAMED)}.")


def _ending_at(listing: Listing, ends: Mask) -> Listing:
    """The listing in which these states have no actions."""
    rows = np.flatnonzero(~ends.repeat(list(map(len, listing.actions))))
    kept, indptr = integers.gather(listing.indptr, rows)
    none = Labels()
    return Listing(
        listing.states,
        [none if end else own for own, end in zip(listing.actions, ends.tolist(), strict=True)],
        indptr,
        _taken(listing.probability, kept),
        listing.successor[kept],
        _taken(listing.reward, kept),
        listing.terminated[kept],
    )


def _taken(numbers: Any, positions: Indices) -> Any:
    if isinstance(numbers, list):
        return [numbers[k] for k in positions.tolist()]
    return numbers[positions]


def _notify_of_other_ends(mdp: MDP, goal: Mask) -> None:
    flat = mdp.flat_outcomes
    if (elsewhere := flat.successor[flat.terminated & ~goal[flat.successor]]).size:
        notify(
            f"until: an episode can also end at state {shown(mdp.states[elsewhere[0]])}. Any end "
            "counts as arriving; only a policy that may never end is worth inf."
        )
