"""Integers that Storm would round, truncate or wrap around without a word.

Both languages are checked in the form of JANI's expressions, before Storm simplifies any.
"""

import json
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial
from math import ceil, floor
from operator import add, and_, eq, ge, gt, le, lt, mod, mul, ne, not_, or_, sub
from typing import Any, NamedTuple

from exactdp.errors import InputError
from exactdp.exact.numbers import exact
from exactdp.formats.jani_syntax import Part, assigned, parts
from exactdp.formats.storm_input import parsed_prism

Known = dict[str, Any]
"""The value of each constant and function, as `_value` gives it."""


class _TooLarge(NamedTuple):
    text: str


_QUOTIENT = object()
"""A value that depends on the state and may be a fraction, though Storm types it as an integer."""


def _power(base: Fraction | int, exponent: Fraction | int) -> Fraction | int | None:
    if exponent.denominator != 1:
        return None
    if type(base) is type(exponent) is int and exponent >= 0:
        return int(base ** min(exponent, 64 + exponent % 2))  # any more is too large as well
    return Fraction(base) ** int(exponent)


_LARGEST = 2**53
_ARITHMETIC: dict[str, Any] = {"+": add, "-": sub, "*": mul, "/": Fraction, "pow": _power}
_ARITHMETIC |= {"min": min, "max": max, "abs": abs}
_EXACTLY: dict[str, Any] = _ARITHMETIC | {
    "%": mod,
    "floor": floor,
    "ceil": ceil,
    "=": eq,
    "<": lt,
    ">": gt,
}
_EXACTLY |= {"≠": ne, "≤": le, "≥": ge, "¬": not_, "∧": and_, "∨": or_}
_IN_JANI = {"^": "pow", "!=": "≠", "<=": "≤", ">=": "≥", "!": "¬", "&": "∧", "|": "∨"}
_NO_OPERANDS = "op", "ref", "comment", "location", "action", "name"
_TOKEN = re.compile(r'"[^"]*"|\d+/\d+|-?\d+|[-!\w]*\(|\w+|[<>!]=|=>|[^\s,]')
_DECIMAL = re.compile(r"(?<![\w.])(?:\d*\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?")


def from_jani(text: str) -> Part:
    return json.loads(text, parse_float=partial(exact, place="a number"))  # type: ignore[no-any-return]


def from_prism(text: str) -> Part:
    """As much of its JANI as is checked here. Storm's own has the literals multiplied out."""
    marked = _DECIMAL.sub(r"(\g<0>+0.5-0.5)", text)  # or Storm would print 3.0 as 3
    constants, variables, functions, others = [], [], [], []
    for line in dict.fromkeys(str(parsed_prism(marked, simplify=False)).splitlines()):
        match _tree(_TOKEN.findall(line.removeprefix("global "))):
            case ["const", kind, name, *definition]:
                value = definition[1] if definition[0] == "=" else None
                constants.append({"name": name, "type": kind, "value": value})
            case ["formula", name, "=", body, ";"]:
                functions.append({"name": name, "body": body})
            case [name, ":", "[", low, ".", ".", high, "]", *rest]:
                kind = {"kind": "bounded", "base": "int", "lower-bound": low, "upper-bound": high}
                first = rest[1] if rest[0] == "init" else None
                variables.append({"name": name, "type": kind, "initial-value": first})
            case [name, ":", "int", *_]:
                variables.append({"name": name, "type": "int"})
            case other:
                others.append(other)
    automaton = {"variables": variables, "functions": functions, "edges": others}
    return {"constants": constants, "automata": [automaton]}


def _tree(tokens: list[str]) -> list[Any]:
    """From a line of Storm's text, in which each operation has its own brackets."""
    opened: list[tuple[str, list[Any]]] = [("", [])]
    for token in tokens:
        if token.endswith("("):
            opened.append((token[:-1], []))
            continue
        item: Any = {"true": True, "false": False}.get(token, token)
        if token == ")":
            item = _operation(*opened.pop())
        elif token.lstrip("-")[:1].isdigit():
            item = exact(token, "a number") if "/" in token else int(exact(token, "a number"))
        opened[-1][1].append(item)
    return opened[0][1]


def _operation(function: str, items: list[Any]) -> Any:
    match function, items:
        case "", [operand]:
            return operand
        case "-", [operand]:
            return {"op": "-", "left": 0, "right": operand}
        case "", [name, "'", "=", value]:
            return {"ref": name, "value": value}
        case "", [condition, "?", then, ":", otherwise]:
            return {"op": "ite", "if": condition, "then": then, "else": otherwise}
        case ("", [left, str(sign), right]) | (sign, [left, right]):
            return {"op": _IN_JANI.get(sign, sign), "left": left, "right": right}
        case sign, [operand]:
            return {"op": _IN_JANI.get(sign, sign), "exp": operand}
    return {"items": items}


def require_exact_integers(model: Part, given: Mapping[str, str]) -> None:
    """`given` has the text of each constant that the model leaves open."""
    known: Known = {}
    for constant in model.get("constants", ()):
        name, kind = constant["name"], _base(constant["type"])
        if name not in given:
            value = _checked(constant.get("value"), known)
        else:
            value = given[name] == "true" if kind == "bool" else exact(given[name], name)
        if isinstance(value, int | Fraction) and kind != "bool":
            value = _whole(value, f"the constant {name}") if kind == "int" else Fraction(value)
        known[name] = value
    changed = {assigned(part) for part in parts(model) if part.get("ref") != part.get("value")}
    for automaton in model["automata"]:
        declared = [*model.get("variables", ()), *automaton.get("variables", ())]
        integers = {each["name"]: each for each in declared if _base(each["type"]) == "int"}
        # Storm makes a constant of a variable that never changes.
        first = {name: _initial_value(each, known) for name, each in integers.items()}
        own = known | {name: first[name] for name in first.keys() - changed}
        for function in (*model.get("functions", ()), *automaton.get("functions", ())):
            parameters = {each["name"]: None for each in function.get("parameters", ())}
            own[function["name"]] = _value(function["body"], ChainMap(parameters, own))
        _checked([automaton.get("edges"), automaton.get("locations")], own)
        for part in parts(automaton):
            if (name := assigned(part)) in integers and _may_be_fraction(
                _value(part["value"], own)
            ):
                raise InputError(
                    f"{name} is an integer, but an update of it divides, and Storm would drop the "
                    "fraction. Use floor or ceil, as in floor(x/2)."
                )


def _base(kind: Any) -> Any:
    return _base(kind["base"]) if isinstance(kind, dict) else kind


def _checked(expression: Any, known: Mapping[str, Any]) -> Any:
    if isinstance(value := _value(expression, known), _TooLarge):
        raise InputError(
            f"the integer {value.text} is above 2^53, where Storm rounds. Compute with decimals, "
            "as in pow(3.0, 39): they are exact."
        )
    return value


def _value(expression: Any, known: Mapping[str, Any]) -> Any:
    """A number or a truth value if it is constant; else `_TooLarge`, `_QUOTIENT` or None.

    Tables are written as long chains of `?:`, so this does not recurse.
    """
    found: dict[int, Any] = {}

    def of(item: Any) -> Any:
        match item:
            case dict():
                return found[id(item)]
            case list():
                return _too_large(map(of, item))
        return known.get(item) if isinstance(item, str) else item

    for part in reversed([*parts(expression)]):
        operands = {key: of(item) for key, item in part.items() if key not in _NO_OPERANDS}
        found[id(part)] = _applied(str(part.get("op")), operands)
    return of(expression)


def _applied(operator: str, operands: Known) -> Any:
    if operator == "ite" and isinstance(condition := operands["if"], bool):
        return operands["then" if condition else "else"]
    if (too_large := _too_large(operands.values())) is not None:
        return too_large
    if operator == "call":
        return operands["function"]
    numbers = [operands[key] for key in ("left", "right", "exp") if key in operands]
    if operator in _EXACTLY and all(isinstance(each, int | Fraction) for each in numbers):
        with suppress(ArithmeticError, TypeError):
            if type(value := _EXACTLY[operator](*numbers)) is not int or abs(value) <= _LARGEST:
                return value
            texts = [*map(str, numbers)]
            call = f"{operator}({', '.join(texts)})"
            return _TooLarge(call if operator.isalpha() else operator.join(texts))
    keeps_fractions = operator == "ite" or operator in _ARITHMETIC
    is_quotient = operator == "/" or (
        keeps_fractions and any(map(_may_be_fraction, operands.values()))
    )
    return _QUOTIENT if is_quotient else None


def _too_large(values: Iterable[Any]) -> _TooLarge | None:
    return next((each for each in values if isinstance(each, _TooLarge)), None)


def _may_be_fraction(value: Any) -> bool:
    return value is _QUOTIENT or (isinstance(value, Fraction) and value.denominator != 1)


def _whole(value: Fraction | int, what: str) -> int:
    if value.denominator != 1:
        raise InputError(f"{what} is an integer, but its value is {value}. Use floor or ceil.")
    return int(value)


def _initial_value(variable: Part, known: Known) -> int | None:
    """None for an array, whose elements must also start within their range."""
    name, kind, first = variable["name"], variable["type"], variable.get("initial-value")
    while isinstance(kind, dict) and kind["kind"] == "array":
        kind = kind["base"]
    bounds = kind if isinstance(kind, dict) else {}
    low, high = (_checked(bounds.get(end), known) for end in ("lower-bound", "upper-bound"))
    for each in first.get("elements", [first]) if isinstance(first, dict) else [first]:
        if isinstance(value := _checked(each, known), int | Fraction):
            ends = [
                end for end in (low, _whole(value, name), high) if isinstance(end, int | Fraction)
            ]
            if ends != sorted(ends):
                raise InputError(
                    f"{name} starts at {value}, outside its range [{low}..{high}]. Change either."
                )
    return int(value) if isinstance(value := _value(first, known), int | Fraction) else None
