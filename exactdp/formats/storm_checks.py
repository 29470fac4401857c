"""Where the model that Storm has built is not the one that the file describes.

It decides comparisons, floor and ceil in doubles, and pays no reward in a deadlock.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import filterfalse
from math import ceil, floor, isclose, isfinite
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import stormpy

from exactdp.errors import InputError
from exactdp.formats.storm_expressions import reparsed, reward_items, unambiguous
from exactdp.formats.storm_input import parsed_prism

_MARK = re.compile(r"(?:floor|ceil)?\(|\)|(?<!') (?:[<>!]?=|[<>]) ")
_ONE_DIVISION = re.compile(r"\w*\(\(\w+ / \w+\)(?: [<>!=]+ \w+)?\)")
"""Common, and safe: a quotient of integers is rounded correctly, so a whole one is exact."""
_AS_PRINTED = r"\g<0>"
_EXACTLY: dict[str, Any] = {"FLOOR": floor, "CEIL": ceil, "EQUAL": eq, "NOT_EQUAL": ne}
_EXACTLY |= {"LESS": lt, "LESS_OR_EQUAL": le, "GREATER": gt, "GREATER_OR_EQUAL": ge}


def require_no_rounding(program: Any, model: Any, query: str | None) -> None:
    """Compares Storm's result with the exact one wherever it is a close call in a built state."""
    printed = "\n".join([str(program), *model.labeling.get_labels()])  # the query's are labels
    if wholes := "|".join(_whole_decimals(program, query)):
        printed = re.sub(rf"(?<![\w/])(?:{wholes})(?![\w/])", r"\g<0>/1", printed)
    # A definition counts only where it is used, and there Storm may have simplified it exactly.
    lines = {line for line in printed.splitlines() if not line.startswith(("const ", "formula "))}
    texts = {text for line in lines if "/" in line for text in _decisions(line)}
    for text in sorted(filterfalse(_ONE_DIVISION.fullmatch, texts)):
        try:
            decision = reparsed(text, program)
            variables, rows = _valuations(decision, model)
        except RuntimeError:  # JANI has more: arrays, transient variables, any text as a name
            continue
        exact = {}
        for row in sorted(set(rows)):
            with suppress(ArithmeticError, RuntimeError, ValueError):  # it has no rational value
                case = _at(decision, variables, row)
                left, *right = (each.evaluate_as_double() for each in _operands(case))
                is_close = isclose(left, *right or [round(left)], rel_tol=1e-6, abs_tol=1e-6)
                if is_close and _is_defined(case):
                    exact[row] = _EXACTLY[case.operator.name](*map(_exact_value, _operands(case)))
        if exact:
            _require_agreement(text, [each.name for each in variables], exact)


def _valuations(expression: Any, model: Any) -> tuple[list[Any], list[tuple[int, ...]]]:
    """Its variables, and their values in each state."""
    variables = sorted(expression.get_variables(), key=lambda each: each.name)
    columns = map(model.state_valuations.get_values_states, variables)
    return variables, list(zip(*columns, strict=True)) or [()] * model.nr_states


def _at(expression: Any, variables: list[Any], row: tuple[int, ...]) -> Any:
    manager = expression.manager
    literals = [(manager.boolean if type(n) is bool else manager.integer)(n) for n in row]
    return expression.substitute(dict(zip(variables, literals, strict=True)))


def _exact_value(case: Any) -> Fraction:
    return Fraction(str(case.simplify().evaluate_as_rational()))


def _whole_decimals(program: Any, query: str | None) -> set[str]:
    """Storm misreads some from 109.0 up, and only its JANI tells them from integers."""
    with suppress(RuntimeError):
        program = program.to_jani() if isinstance(program, stormpy.io.PrismProgram) else program
    text = re.sub(r'\.0,\s*"op": "/",\s*"right": \d+\.0', "", f"{program} {query}")  # 1.0/200.0
    return set(re.findall(r"\b(\d{3,})\.0+\b", text))


def _decisions(line: str) -> Iterator[str]:
    """Those with a fraction in them. Storm prints each operation in its own brackets."""
    opened: list[tuple[int, bool]] = []
    for mark in _MARK.finditer(line):
        if mark[0].endswith("("):
            opened.append((mark.start(), mark[0] != "("))
        elif opened:
            start, decides = opened.pop()
            if mark[0] != ")":
                opened.append((start, True))
            elif decides and "/" in line[start : mark.end()]:
                yield line[start : mark.end()]


def _operands(case: Any) -> list[Any]:
    return [case.get_operand(i) for i in range(case.arity)] if case.is_function_application else []


def _is_defined(case: Any) -> bool:
    """In rationals, Storm would end the process on a division by 0."""
    is_finite = case.has_boolean_type() or isfinite(case.evaluate_as_double())
    return is_finite and all(map(_is_defined, _operands(case)))


def _require_agreement(text: str, names: list[str], exact: dict[tuple[int, ...], int]) -> None:
    """Storm's builder regroups arithmetic, so it is asked itself, with one state per case."""
    rows = [(*row, result, True) for row, result in exact.items()]
    columns = [*names, "exact__", "set__"]
    variables = "".join(
        f"{name} : {'bool' if type(own[0]) is bool else f'[{min(own)}..{max(own) + 1}]'};"
        for name, own in zip(columns, zip(*rows, strict=True), strict=True)
    )
    states = [
        [f"{name}'={str(n).lower()}" for name, n in zip(columns, row, strict=True)] for row in rows
    ]
    branches = "+".join(f"1 : ({')&('.join(state)})" for state in states)
    # Storm rounds the number 3/10 otherwise than the quotient, and only a constant can give it one.
    numbers = {f"q{a}_{b}__": f"{a}/{b}" for a, b in re.findall(r"(\d+)/(\d+)", text)}
    constants = "".join(f"const double {name};" for name in numbers)
    asked = unambiguous(text, r"q\1_\2__")
    program = parsed_prism(
        f"dtmc {constants} module cases__ {variables} [] !set__ -> {branches}; endmodule "
        f'label "wrong" = set__ & {asked} != exact__;',
        simplify=False,
    )
    given = ",".join(map("=".join, numbers.items()))
    chain = stormpy.build_model(stormpy.instantiate_constants(program, given)[0])
    for state in chain.labeling.get_states("wrong"):
        place = ", ".join(states[state - 1][:-2]).replace("'", "")
        raise InputError(
            f"Storm computes {unambiguous(text, _AS_PRINTED)} in doubles, and gets it wrong"
            f"{place and f' at {place}'}. Scale to integers: 10*x <= 3 for x <= 0.3, or "
            "floor((29*x + 0.5)/100) for floor(0.29*x). Make a whole constant an int."
        )


def paid_deadlocks(program: Any, model: Any, only: str | None) -> Iterator[tuple[str, list[int]]]:
    """Each state reward that PRISM pays in deadlocks, and where. `only` may name the rewards."""
    stuck = list(model.labeling.get_states("deadlock"))
    for name, guard, amount in reward_items(program, model) if stuck else ():
        if only in (None, name) and not guard.startswith("["):
            pay = reparsed(f"(({guard}) ? ({amount}) : 0)", program)
            variables, rows = _valuations(pay, model)
            own = {row: _at(pay, variables, row) for row in {rows[s] for s in stuck}}
            if paid := {row for row in own if _exact_value(own[row])}:
                reward = unambiguous(f"{guard} : {amount}", _AS_PRINTED)
                yield reward, [s for s in stuck if rows[s] in paid]
