"""Label expressions, such as `done & !(lost | late)`, which stand for sets of states."""

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, reduce
from operator import and_, or_
from typing import Any

import numpy as np

from exactdp.errors import InputError
from exactdp.exact.integers import Indices, Mask
from exactdp.exact.numbers import shown
from exactdp.formats.labels import MAX_DEPTH, Spellings
from exactdp.inputs.state_sets import is_mask, read_truths
from exactdp.model.labels import listed

_SYNTAX = re.compile(r'"[^"]*"|[()|&,]')
_TUPLE = re.compile(r"\([^|&!]*,[^|&!]*\)")


class StateSets:
    """Finds states by their names, or by the labels that a model checker has `marked` them with."""

    def __init__(self, states: Sequence[Hashable], marked: Mapping[str, Indices] | None) -> None:
        self._states, self._marked = states, marked

    def find(self, given: Any) -> Mask:
        """The states of an expression or a state, or of any in a list or set of them."""
        if is_mask(given := read_truths(given, self._states, "it")):
            return np.asarray(given)
        found = np.zeros(len(self._states), dtype=bool)
        several = isinstance(given, list | set | frozenset | range | np.ndarray)
        if isinstance(given, tuple):
            several = given not in self._positions and all(map(self._is_name, given))
        for item in given if several else [] if given is None else [given]:
            if isinstance(item, str):
                found |= self._evaluate(item, 0)
            elif self._is_name(item):
                found[self._positions[item]] = True
            else:
                raise InputError(f"there is no state {shown(item)}. Give one, or a list.")
        return found

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {state: s for s, state in enumerate(self._states)}

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._states, "state")

    def _is_name(self, item: Any) -> bool:
        return isinstance(item, str) or (isinstance(item, Hashable) and item in self._positions)

    def _evaluate(self, text: str, depth: int) -> Mask:
        """`!` binds tighter than `&`, and that than `|`. A name goes before any reading of it."""
        if text in self._spellings if self._marked is None else text in self._marked:
            return self._named(text)
        if depth > 3 * MAX_DEPTH:
            raise InputError(f"the expression is nested over {MAX_DEPTH} deep. Simplify it.")
        for sign, combine in ("|", or_), ("&", and_):
            if len(parts := _operands(text, sign)) > 1:
                return reduce(combine, (self._evaluate(part, depth + 1) for part in parts))
        text = text.strip()
        if text.startswith("!"):
            return ~self._evaluate(text[1:], depth + 1)
        if text.startswith("(") and text.endswith(")") and not _is_tuple(text):
            return self._evaluate(text[1:-1], depth + 1)
        if not text or text.count("(") != text.count(")"):
            lack = "a bracket" if text else "a name"
            raise InputError(f"{lack} is missing. Write an expression such as 'a & !(b | c)'.")
        return self._named(text.strip('"'))

    def _named(self, name: str) -> Mask:
        """A label goes before a state of the same name."""
        found = np.zeros(len(self._states), dtype=bool)
        if self._marked is not None and name in self._marked:
            found[self._marked[name]] = True
        elif self._marked is None or name in self._spellings:
            found[self._positions[self._spellings.find(name)]] = True
        else:
            cure = (
                f"Use one of {listed(self._marked)}" if self._marked else "Give the .lab file too"
            )
            raise InputError(f"there is no label {shown(name)}. {cure}.")
        return found


def _is_tuple(text: str) -> bool:
    """Whether its outer brackets hold a comma of their own."""
    return bool(_TUPLE.fullmatch(text)) and len(_operands(text[1:-1], ",")) > 1


def _operands(text: str, sign: str) -> list[str]:
    """The text, cut at each sign outside brackets and quotes."""
    parts, start, depth = [], 0, 0
    for token in _SYNTAX.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == sign and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]
