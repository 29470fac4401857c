"""Test cases: small models as plain tuples, written out or drawn from a fixed seed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import chain, pairwise, repeat
from random import Random
from typing import Any, NamedTuple, TypeAlias, TypeVar

from exactdp.conformance.options import Options
from exactdp.exact.numbers import as_decimal
from exactdp.model.data import Endless, Policy
from exactdp.model.mdp import MDP
from exactdp.solutions import Evaluation


class Transition(NamedTuple):
    """One outcome of an action, in a model whose states are numbered."""

    probability: Fraction
    next_state: int
    reward: Fraction
    terminated: bool


Action: TypeAlias = tuple[Transition, ...]
"""An empty one is a gap: the state lacks the action of that number."""
Table: TypeAlias = tuple[tuple[Action, ...], ...]
Exact: TypeAlias = int | str | Fraction
Item = TypeVar("Item")

VARIANTS = range(4)
PLAIN_DISCOUNTS = tuple(map(Fraction, ["0.5", "0.9", "0.99", "0.999"]))
DISCOUNTS = tuple(
    map(Fraction, ["0.9", "0.5", "0.95", "0", "0.37", "0.99", "0.8", "0.001", "0.666", "0.9731"])
)
COSTS = range(-99, 0)


class PlainModel(NamedTuple):
    """A model as nested tuples, which are cheap to write, rewrite and shrink."""

    table: Table
    discount: Fraction
    variant: int = 0
    """Picks what the model leaves open: the order of pairs, and the policy to evaluate."""
    endless: Endless = "total"
    horizon: int | None = None
    terminal: tuple[Fraction, ...] = ()
    """Those of the first states. The others are worth 0 at the horizon."""
    target: tuple[int, ...] | None = None
    avoid: tuple[int, ...] = ()
    average: bool = False

    @property
    def terminal_values(self) -> list[Fraction]:
        """A state without actions has ended, and is worth 0 at the horizon too."""
        given = chain(self.terminal, repeat(Fraction(0)))
        return [value * bool(actions) for actions, value in zip(self.table, given, strict=False)]

    def question(self) -> dict[str, tuple[Any, ...]]:
        """The methods of `MDP` that ask this model's question, with their arguments."""
        calls: dict[str, tuple[Any, ...]] = {}
        if self.endless != "total":
            calls["with_endless"] = (self.endless,)
        if self.horizon is not None:
            terminal = [list(map(float, self.terminal_values))] * any(self.terminal)
            calls["with_horizon"] = self.horizon, *terminal
        if self.target is not None:
            calls["with_target"] = list(self.target), *[list(self.avoid)] * bool(self.avoid)
        if self.average:
            calls["with_average"] = ()
        return calls

    @property
    def width(self) -> int:
        """The most actions of any state."""
        return max(map(len, self.table))

    def outcomes(self) -> Iterator[Transition]:
        return (outcome for state in self.table for action in state for outcome in action)

    def with_table(self, table: Iterable[Iterable[Iterable[Transition]]]) -> "PlainModel":
        return self._replace(table=frozen(table))

    def with_actions(self, change: Callable[[Action], Iterable[Transition]]) -> "PlainModel":
        return self.with_table((a and change(a) for a in state) for state in self.table)

    def with_outcomes(self, change: Callable[[Transition], Transition]) -> "PlainModel":
        return self.with_actions(lambda action: map(change, action))

    def with_rewards(self, change: Callable[[Fraction], Fraction | int]) -> "PlainModel":
        """The terminal values change too."""
        terminal = tuple(Fraction(change(value)) for value in self.terminal)
        return self._replace(terminal=terminal).with_outcomes(
            lambda outcome: outcome._replace(reward=Fraction(change(outcome.reward)))
        )


class Case(NamedTuple):
    name: str
    probes: str
    model: PlainModel
    harsh: bool = False
    shallow: bool = False
    """It ends within two steps, so that neither a stop nor rounding spoils it at any scale."""
    large: bool = False
    """A right solver may be too slow for it, so no answer in time is no failure."""


def _discount(model: PlainModel, options: Options) -> dict[str, Any]:
    return {"discount": float(model.discount)}


class Criterion(NamedTuple):
    """All that `check` needs to know of one optimality criterion."""

    cases: Callable[[Options], list[Case]]
    adapt: Callable[[Case, Options], Case | None]
    """From a case that was made without this criterion in mind, one that asks its question."""
    effective_horizon: Callable[[Evaluation, Policy | None], float]
    """By how much the error of a sweep can exceed its change, near the answer."""
    least_gap: float
    """Between a best action and the next in a default case, as a share of the largest number."""
    irregularities: Callable[[Evaluation, Policy | None, bool], frozenset[str]] = lambda *_: (
        frozenset()
    )
    """What a solver may refuse or read otherwise, given whether the layout marks endings."""
    loop_faults: tuple[str, ...] = ()
    """The diagnoses that a single answer is enough to show."""
    parameters: Callable[[PlainModel, Options], dict[str, Any]] = _discount
    """What the solver gets after the model and any policy."""
    takes_discount: Callable[[Fraction], bool] | None = None
    """The discounts that a case may be given in place of its own; None if it keeps that."""
    is_within_limits: Callable[[PlainModel, Options], bool] = lambda *_: True
    around: Callable[[float, Options], list[Case]] = lambda *_: []
    """Cases beyond a constant in the solver's code, in a magnitude that only this criterion has."""
    least_stop_error: int = 1
    """The error that a stop on a change of θ can leave in even the quickest model, in θ."""


def frozen(table: Iterable[Iterable[Iterable[Transition]]]) -> Table:
    return tuple(tuple(map(tuple, state)) for state in table)


def plain_model(mdp: MDP) -> PlainModel:
    """The model with its states numbered. Actions keep small numbers and lose other labels."""
    table = []
    for choices in mdp.table().values():
        numbered = all(type(a) is int and 0 <= a < 1000 for a in choices)
        actions = dict(
            zip(choices if numbered else range(len(choices)), choices.values(), strict=True)
        )
        table.append(
            [
                [Transition(p, mdp.index(t), r, ends) for p, t, r, ends in actions.get(a, ())]
                for a in range(max(actions, default=-1) + 1)  # type: ignore[type-var,operator]
            ]
        )
    return PlainModel(
        frozen(table),
        mdp.discount,
        endless=mdp.endless if mdp.criterion == "total" else "total",
        horizon=mdp.horizon,
        terminal=mdp.terminal or (),
        target=None if mdp.target is None else tuple(map(mdp.index, mdp.target)),
        avoid=tuple(map(mdp.index, mdp.avoid)),
        average=mdp.criterion == "average",
    )


def expected_reward(action: Iterable[Transition]) -> Fraction:
    return sum((outcome.probability * outcome.reward for outcome in action), Fraction(0))


def merged(action: Action) -> Action:
    """One outcome for each successor and flag, with the mean of the rewards."""
    alike: dict[tuple[int, bool], list[Transition]] = {}
    for outcome in action:
        alike.setdefault((outcome.next_state, outcome.terminated), []).append(outcome)
    return tuple(map(_joined, alike.values()))


def _joined(outcomes: list[Transition]) -> Transition:
    if len(outcomes) == 1 or not (total := sum(outcome.probability for outcome in outcomes)):
        return outcomes[0]
    return outcomes[0]._replace(probability=total, reward=expected_reward(outcomes) / total)


def has_duplicates(model: PlainModel) -> bool:
    return any(
        len({outcome.next_state for outcome in a}) < len(a) for state in model.table for a in state
    )


def has_endings(model: PlainModel) -> bool:
    return any(outcome.terminated for outcome in model.outcomes())


def has_both_signs(model: PlainModel) -> bool:
    rewards = [expected_reward(action) for state in model.table for action in state]
    return min(rewards, default=0) < 0 < max(rewards, default=0)


def has_unequal_actions(model: PlainModel) -> bool:
    width = model.width
    return any(len(state) < width or not all(state) for state in model.table)


def keeping(model: PlainModel, states: Iterable[int], instead: int | None = None) -> PlainModel:
    """These states, renumbered in this order. Moves to others go to `instead`, or stay put."""
    number = {state: s for s, state in enumerate(states)}
    terminal = model.terminal and model.terminal_values
    model = model._replace(
        terminal=tuple(terminal[state] for state in number if terminal),
        target=model.target and tuple(number[t] for t in model.target if t in number),
        avoid=tuple(number[t] for t in model.avoid if t in number),
    )
    return model.with_table(
        (
            [
                outcome._replace(
                    next_state=number.get(outcome.next_state, s if instead is None else instead)
                )
                for outcome in action
            ]
            for action in model.table[state]
        )
        for state, s in number.items()
    )


def complexity(model: PlainModel) -> tuple[Any, ...]:
    """The order from simple to complex. Shrinking only ever descends in it, and so ends."""
    outcomes = list(model.outcomes())
    return (
        len(model.table),
        sum(bool(action) for state in model.table for action in state),
        len(outcomes),
        (model.horizon or 0) + len(model.target or ()) + len(model.avoid),
        sum(outcome.terminated for outcome in outcomes),
        sum(map(len, model.table)),
        (*PLAIN_DISCOUNTS, model.discount).index(model.discount),
        sum(_length(outcome.probability) + _length(outcome.reward) for outcome in outcomes),
        sum(map(_length, filter(None, model.terminal))),
        sum(abs(magnitude(outcome.reward)) for outcome in outcomes),
        sum(abs(outcome.reward) for outcome in outcomes),
        sum(outcome.next_state for outcome in outcomes),
        model.variant,
    )


@lru_cache(maxsize=4096)  # shrinking asks about the same few numbers again and again
def _length(number: Fraction) -> int:
    """About the characters that it takes to write; a power of ten is short."""
    digits = as_decimal(number, 17).partition("e")[0].strip("-0.")
    return 4 * len(digits) + (number < 0) + 2 * (number.denominator > 1)


@lru_cache(maxsize=4096)
def magnitude(number: Fraction) -> int:
    """The power of ten of the first digit."""
    return Decimal(as_decimal(number, 17)).adjusted()


def go(target: int, reward: Exact = 0, probability: Exact = 1, terminated: bool = False) -> Action:
    """A move. The sum of several is an action with several outcomes."""
    return (Transition(Fraction(probability), target, Fraction(reward), terminated),)


def end(target: int, reward: Exact = 0, probability: Exact = 1) -> Action:
    return go(target, reward, probability, terminated=True)


def case(name: str, probes: str, discount: Exact, table: Iterable[Iterable[Action]]) -> Case:
    return Case(name, probes, PlainModel(frozen(table), Fraction(discount)))


class FixedRandom:
    """Built on `Random.random` alone, whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self.random = Random(seed).random

    def below(self, count: int) -> int:
        return int(self.random() * count)

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def shuffled(self, count: int) -> list[int]:
        return sorted(range(count), key=lambda _: self.random())

    def distribution(self, count: int) -> list[Fraction]:
        parts = self.pick([n for n in (4, 8, 10, 20, 100) if n >= count])
        cuts = sorted(cut + 1 for cut in self.shuffled(parts - 1)[: count - 1])
        return [Fraction(b - a, parts) for a, b in pairwise([0, *cuts, parts])]


@dataclass(frozen=True)
class Family:
    """Random models with given features. Each is seeded with its own name."""

    name: str
    probes: str
    count: int = 3
    states: Sequence[int] = (2, 3, 4, 5)
    actions: Sequence[int] = (2, 3)
    outcomes: Sequence[int] = (1, 2, 3)
    rewards: Sequence[int] = range(-99, 100)
    unit: Fraction = Fraction(1, 10)
    endings: float = 0
    duplicates: bool = False
    unequal: bool = False
    discounts: Sequence[Fraction] = DISCOUNTS

    def cases(self, harsh: bool = False) -> Iterator[Case]:
        for k in range(self.count):
            name = f"{self.name}-{k + 1}"
            random = FixedRandom(name)
            size, width = self.states[k % len(self.states)], self.actions[k % len(self.actions)]
            table = frozen(self._state(random, size, width) for _ in range(size))
            discount = self.discounts[k % len(self.discounts)]
            yield Case(name, self.probes, PlainModel(table, discount), harsh)

    def _state(self, random: FixedRandom, size: int, width: int) -> list[Action]:
        present = random.shuffled(width)[: 1 + random.below(width) if self.unequal else width]
        return [self._action(random, size) if a in present else () for a in range(width)]

    def _action(self, random: FixedRandom, size: int) -> Action:
        count = random.pick(self.outcomes)
        if self.duplicates or count == 1:
            targets = [random.below(size) for _ in range(count)]
        else:
            targets = random.shuffled(size)[:count]
        return tuple(
            Transition(p, t, random.pick(self.rewards) * self.unit, random.random() < self.endings)
            for p, t in zip(random.distribution(len(targets)), targets, strict=True)
        )


def asking_instead(case: Case, **question: Any) -> Case:
    return case._replace(model=case.model._replace(**question))


def with_variants(cases: Iterable[Case]) -> list[Case]:
    """The cases, with the variants dealt out in turn."""
    return [asking_instead(case, variant=k % len(VARIANTS)) for k, case in enumerate(cases)]
