"""A claimed answer, read at face value. What cannot be read is a flaw of the answer."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from exactdp.answers import one_for_each_decision
from exactdp.errors import InputError, NumberError, PolicyError
from exactdp.exact.vector import Rationals, concatenate
from exactdp.inputs.by_state import (
    By,
    by_time,
    gain_by_state,
    in_state_order,
    lone_number,
    read_q,
    read_values,
    require_by,
)
from exactdp.inputs.policy import list_policies, read_policy
from exactdp.model.data import Policy
from exactdp.model.labels import is_list
from exactdp.model.mdp import MDP
from exactdp.text import counted

T = TypeVar("T")

Part: TypeAlias = Literal["values", "bias", "q", "policy"]
Given: TypeAlias = Part | Literal["policies"]
FlawKind: TypeAlias = Literal["shape", "number", "action", "total"]
Policies: TypeAlias = Policy | tuple[Policy, ...]
"""One policy for all times, or one for each."""


class Flaw(NamedTuple):
    """A wrong shape, an entry that is no number or no action, or a policy without a total."""

    part: Part
    kind: FlawKind
    message: str


@dataclass(frozen=True, slots=True)
class ClaimedAnswer:
    """The parts that were given and have no flaw. A table of stages is flat, time first."""

    numbers: dict[Part, Rationals]  # Q has one for each of `mdp.action_rows`
    policy: Policies | None
    flaws: tuple[Flaw, ...] = ()


class _ActionError(InputError):
    """Unlike a `PolicyError`, this is a fault of the answer."""


_KINDS: dict[type, FlawKind] = {NumberError: "number", _ActionError: "action"}


def read_claim(mdp: MDP, parts: Mapping[Given, Any], by: By = None) -> ClaimedAnswer:
    """Read each of the parts. Only a fault of the caller, not of the answer, raises."""
    require_by(by)
    if "bias" in parts and mdp.criterion != "average":
        raise InputError("Only an average has a bias. Leave it out, or use mdp.with_average().")
    if "policies" in parts and (mdp.horizon is None or "policy" in parts):
        raise PolicyError("Give one `policy` for all times or, under a horizon, `policies`.")
    if "q" in parts and mdp.horizon == 0:
        raise InputError("A horizon of 0 leaves no decision, and so no Q. Leave it out.")
    read: dict[Part, Any] = {}
    flaws = []
    for name in sorted(parts, key=list(_READERS).index):
        part: Part = "policy" if name == "policies" else name
        try:
            given = list(parts[name]) if isinstance(parts[name], Iterator) else parts[name]
            read[part] = _READERS[name](mdp, given, by)
        except PolicyError:
            raise
        except InputError as error:
            flaws.append(Flaw(part, _KINDS.get(type(error), "shape"), str(error)))
    policy = read.pop("policy", None)
    return ClaimedAnswer(read, policy, tuple(flaws))


def _is_cell(row: Any) -> bool:
    return (hasattr(row, "iloc") and len(row) == 1) or bool(lone_number(row))


def _read_values(mdp: MDP, given: Any, by: By) -> Rationals:
    size, read = len(mdp.states), partial(read_values, mdp, infinite=mdp.criterion == "total")
    if mdp.horizon is None or (stages := _stages(mdp, given, depth=1)) is None:
        return read(gain_by_state(mdp, given))
    if len(stages) == size > 1 and all(map(_is_cell, stages)):
        return read(given)  # a column vector
    if len(stages) != mdp.horizon + 1 and len(stages) * size > 1:
        raise InputError(
            f"Wrong shape for the values: {counted(len(stages), 'row')}, but a horizon of "
            f"{mdp.horizon:,} has {counted(mdp.horizon + 1, 'stage')}. Give the values of time 0, "
            f"or a row for each time from 0 to {mdp.horizon:,} and a column for each state."
        )
    return concatenate(_at_each_time(read, stages))


def _read_q(mdp: MDP, given: Any, by: By) -> Rationals:
    read = partial(read_q, mdp, by=by, nan=mdp.criterion == "total")
    if mdp.horizon is None or (stages := _stages(mdp, given, depth=2)) is None:
        return read(given)
    return concatenate(_at_each_time(read, one_for_each_decision(mdp, stages, "tables of Q")))


def _read_policies(mdp: MDP, given: Any, by: By) -> Policies:
    policies = one_for_each_decision(mdp, list_policies(mdp, given), "policies")
    return tuple(_at_each_time(partial(_read_policy, mdp, by=by), policies))


def _stages(mdp: MDP, given: Any, depth: int) -> list[Any] | None:
    """Its rows, if the answer is nested deeper than that of one time."""
    if hasattr(given, "iloc") and (depth > 1 or "state" in getattr(given, "columns", ())):
        return None
    return by_time(given) if _is_deeper(given, depth) else None


def _is_deeper(given: Any, depth: int) -> bool:
    if hasattr(given, "iloc") or getattr(given, "dtype", object) != object:  # noqa: E721
        return bool(given.ndim > depth)
    if isinstance(given, Rationals):
        return depth == 0
    if not (is_list(given) or hasattr(given, "items")):
        return False
    items = given.values() if hasattr(given, "items") else given
    return depth == 0 or any(_is_deeper(item, depth - 1) for item in items)


def _at_each_time(read: Callable[[Any], T], items: list[Any]) -> list[T]:
    found: list[T] = []
    try:
        found.extend(map(read, items))
    except InputError as error:
        raise type(error)(f"At time {len(found)}: {error}") from None
    return found


def _read_policy(mdp: MDP, given: Any, by: By) -> Policy:
    if mdp.horizon == 0:  # no action is ever taken
        return Policy.choosing(mdp.rows.indptr[:-1])
    try:
        return read_policy(mdp, given, by)
    except PolicyError as error:
        in_state_order(mdp, given, "the policy")  # raises if the shape is at fault
        if by is None and _is_policy(mdp, given, "label") and _is_policy(mdp, given, "index"):
            raise
        raise _ActionError(str(error)) from None


def _is_policy(mdp: MDP, given: Any, by: By) -> bool:
    with suppress(PolicyError):
        return bool(read_policy(mdp, given, by))
    return False


_READERS: dict[Given, Callable[[MDP, Any, By], Any]] = {
    "values": _read_values,
    "bias": lambda mdp, given, by: read_values(mdp, given, "the bias"),
    "q": _read_q,
    "policy": _read_policy,
    "policies": _read_policies,
}
