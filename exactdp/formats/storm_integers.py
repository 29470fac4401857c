"""Integers that Storm would round, truncate or wrap around without a word.

Both languages are checked in the form of JANI's expressions, before Storm simplifies any.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial
from math import ceil, floor
from operator import add, mod, mul, sub
from typing import Any

from exactdp.errors import InputError
from exactdp.exact.numbers import exact
from exactdp.formats.jani import Part, assigned, parts
from exactdp.formats.storm_input import parsed_prism

Known = dict[str, Any]
"""The constants: an int, a Fraction if the type is real, or None if the value is not followed."""


def _power(base: Fraction | int, exponent: Fraction | int) -> Fraction | int | None:
    if exponent.denominator != 1:
        return None
    if type(base) is type(exponent) is int and exponent >= 0:
        return int(base ** min(exponent, 64 + exponent % 2))  # any more is too large as well
    return Fraction(base) ** int(exponent)


_LARGEST = 2**53
_EXACTLY: dict[str, Any] = {"+": add, "-": sub, "*": mul, "%": mod, "min": min, "max": max}
_EXACTLY |= {"/": Fraction, "floor": floor, "ceil": ceil, "abs": abs, "pow": _power}
_TOKEN = re.compile(r'"[^"]*"|\d+/\d+|-?\d+|[-!\w]*\(|\w+|[^\s,]')
_DECIMAL = re.compile(r"(?<![\w.])(?:\d*\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?")


def from_jani(text: str) -> Part:
    return json.loads(text, parse_float=partial(exact, place="a number"))  # type: ignore[no-any-return]


def from_prism(text: str) -> Part:
    """As much of its JANI as is checked here. Storm's own has the literals multiplied out."""
    marked = _DECIMAL.sub(r"(\g<0>+0.5-0.5)", text)  # or Storm would print 3.0 as 3
    constants, variables, functions, others = [], [], [], []
    for line in dict.fromkeys(str(parsed_prism(marked, simplify=False)).splitlines()):
        match _tree(iter(_TOKEN.findall(line.removeprefix("global ")))):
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


def require_exact_integers(model: Part, given: Mapping[str, str]) -> None:
    """`given` has the text of each constant that the model leaves open."""
    bodies = {each["name"]: each["body"] for each in parts(model) if "body" in each}
    known = _constants(model, given, bodies)
    _value(model, known)
    for automaton in model["automata"]:
        declared = [*model.get("variables", ()), *automaton.get("variables", ())]
        integers = {each["name"]: each for each in declared if _base(each["type"]) == "int"}
        for variable in integers.values():
            _require_initial_value_in_range(variable, known)
        for part in parts(automaton):
            if (name := assigned(part)) in integers and _divides(part["value"], known, bodies):
                raise InputError(
                    f"{name} is an integer, but an update of it divides, and Storm would drop the "
                    "fraction. Use floor or ceil, as in floor(x/2)."
                )


def _tree(tokens: Iterator[str], function: str = "") -> Any:
    """From Storm's text, in which each operation has its own brackets."""
    items: list[Any] = []
    for token in tokens:
        if token == ")":
            break
        if token.endswith("("):
            items.append(_tree(tokens, token[:-1]))
        elif token.lstrip("-")[:1].isdigit():
            number = exact(token, "a number")
            items.append(number if "/" in token else int(number))
        else:
            items.append(token)
    match function, items:
        case "", [operand]:
            return operand
        case "-", [operand]:
            return {"op": "-", "left": 0, "right": operand}
        case "", [name, "'", "=", value]:
            return {"ref": name, "value": value}
        case "", [left, str(sign), right]:
            return {"op": sign.replace("^", "pow"), "left": left, "right": right}
        case "", [condition, "?", then, ":", otherwise]:
            return {"op": "ite", "if": condition, "then": then, "else": otherwise}
        case _, [operand]:
            return {"op": function, "exp": operand}
        case _, [left, right]:
            return {"op": function, "left": left, "right": right}
    return items


def _constants(model: Part, given: Mapping[str, str], bodies: Part) -> Known:
    known: Known = {}
    for constant in model.get("constants", ()):
        name, kind = constant["name"], _base(constant["type"])
        if kind == "bool":
            continue
        value = exact(given[name], name) if name in given else _value(constant.get("value"), known)
        if value is not None:
            known[name] = (
                _whole(value, f"the constant {name}") if kind == "int" else Fraction(value)
            )
    for name, body in bodies.items():  # a formula of PRISM is used by its bare name
        known[name] = _value(body, known)
    return known


def _base(kind: Any) -> Any:
    return _base(kind["base"]) if isinstance(kind, dict) else kind


def _value(expression: Any, known: Known) -> Any:
    """None unless it is constant. Each integer that is computed on the way must fit a double."""
    match expression:
        case bool():
            return None
        case int() | Fraction():
            return expression
        case str():
            return known.get(expression)
        case {"op": operator, "left": left, "right": right}:
            operands = [_value(left, known), _value(right, known)]
        case {"op": operator, "exp": operand} if operator in _EXACTLY:
            operands = [_value(operand, known)]
        case dict() | list():
            for part in expression.values() if isinstance(expression, dict) else expression:
                _value(part, known)
            return None
        case _:
            return None
    if operator not in _EXACTLY or None in operands:
        return None
    with suppress(ArithmeticError):
        if type(value := _EXACTLY[operator](*operands)) is int and abs(value) > _LARGEST:
            call = f"{operator}({', '.join(map(str, operands))})"
            raise InputError(
                f"the integer {call if operator.isalpha() else operator.join(map(str, operands))} "
                "is above 2^53, where Storm rounds. Compute with decimals, as in pow(3.0, 39): "
                "they are exact."
            )
        return value
    return None


def _whole(value: Fraction | int, what: str) -> int:
    if value.denominator != 1:
        raise InputError(f"{what} is an integer, but its value is {value}. Use floor or ceil.")
    return int(value)


def _divides(expression: Any, known: Known, bodies: Part) -> bool:
    """Whether its value may be a fraction, though Storm takes its type for an integer."""
    if (value := _value(expression, known)) is not None:
        return bool(value.denominator != 1)
    match expression:
        case {"op": "/"}:
            return True
        case {"op": "call", "function": str(name)} | str(name) if name in bodies:
            return _divides(bodies[name], known, bodies | {name: None})
        case {"op": "ite" | "+" | "-" | "*" | "min" | "max" | "pow" | "abs", **operands}:
            return any(_divides(each, known, bodies) for each in operands.values())
    return False


def _require_initial_value_in_range(variable: Any, known: Known) -> None:
    name, kind = variable["name"], variable["type"]
    while isinstance(kind, dict) and kind["kind"] == "array":
        kind = kind["base"]
    bounds = kind if isinstance(kind, dict) else {}
    low, high = (_value(bounds.get(end), known) for end in ("lower-bound", "upper-bound"))
    first = variable.get("initial-value")
    for each in first.get("elements", [first]) if isinstance(first, dict) else [first]:
        if (value := _value(each, known)) is None:
            continue
        value = _whole(value, name)
        if (low is not None and value < low) or (high is not None and value > high):
            raise InputError(
                f"{name} starts at {value}, outside its range [{low}..{high}]. Change one of them."
            )
