"""The expressions that Storm prints, read back."""

import re
from collections.abc import Iterator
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
