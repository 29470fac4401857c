"""The expressions that Storm prints, read back and evaluated in the states that it has built."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from stormpy import parse_property

_MODULO = re.compile(r"\(\((.+?) >= 0\) \? (\(\1 % (.+?)\)) : \(\2 \+ \3\)\)")
"""What Storm's parser makes of mod, and would expand once more."""
_REWARDS = re.compile(r'^rewards *(?:"(.*?)")?\n(.*?)^endrewards', re.MULTILINE | re.DOTALL)
_REWARD_ITEM = re.compile(r"^\t(.*?)(?<! ): (.*);$", re.MULTILINE)


def unambiguous(printed: str, literal: str = r"(\1.0/\2.0)") -> str:
    """Storm's text for an expression, in which `10 / 1/2` stands for 20, fit to be parsed."""
    while (shorter := _MODULO.sub(r"\2", printed)) != printed:
        printed = shorter
    return re.sub(r"(\d+)/(\d+)", literal, printed)


def reparsed(printed: str, context: Any = None) -> Any:
    """The expression that Storm printed. Only a condition can be parsed, so it is put in one."""
    text = unambiguous(printed)
    path = parse_property(f"P=? [F ({text}) = ({text})]", context).get_raw_formula().subformula
    return path.subformula.get_expression().get_operand(0)


def reward_items(program: Any, model: Any) -> Iterator[tuple[str, str, str]]:
    """The name, guard and amount of each that is built. An action's guard starts with `[`."""
    for name, items in _REWARDS.findall(str(program)) if model.reward_models else ():
        if model.has_reward_model(name):
            yield from ((name, guard, amount) for guard, amount in _REWARD_ITEM.findall(items))


def valuations(expression: Any, model: Any) -> tuple[list[Any], list[tuple[int, ...]]]:
    """Its variables, and their values in each state."""
    variables = sorted(expression.get_variables(), key=lambda each: each.name)
    columns = map(model.state_valuations.get_values_states, variables)
    return variables, list(zip(*columns, strict=True)) or [()] * model.nr_states


def at(expression: Any, variables: list[Any], row: tuple[int, ...]) -> Any:
    manager = expression.manager
    literals = [(manager.boolean if type(n) is bool else manager.integer)(n) for n in row]
    return expression.substitute(dict(zip(variables, literals, strict=True)))


def exact_value(case: Any) -> Fraction:
    return Fraction(str(case.simplify().evaluate_as_rational()))
