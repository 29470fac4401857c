"""A bound on the denominators in the model of a PRISM program. Below it, doubles tell them apart.

An expression made of +, -, *, min, max and ?: has a denominator that divides the product of those
of its literals; a division adds the divisor. A branch's probability is a sum of products with one
factor from each module. A reward is a sum of items. A DTMC averages both over its enabled commands.
"""

import re
from fractions import Fraction
from functools import cache
from math import lcm, prod
from typing import Any, NamedTuple

import numpy as np

from exactdp.exact.integers import Array, compact
from exactdp.formats.storm_expressions import at, exact_value, reparsed, reward_items, valuations
from exactdp.formats.valuations import distinct_records
from exactdp.inputs.column import Parsed

_UNKNOWN = 0  # which products and least common multiples pass on
_WORD = re.compile(r"[^\W\d]\w*|[^-+*/\w\s(),?:<>=!&|]")
_PLAIN_WORDS = {"min", "max", "floor", "ceil", "true", "false"}
_DIVISOR = re.compile(r"/ ?(\w+\b(?!\()|\(\w+ [-+*] \w+\)|)")
_MOST_DISTINCT = 1000  # each takes a Fraction, so that more are quicker as text


class Denominators(NamedTuple):
    """Each number is a multiple of 1 / (`common` * k), for some k up to `commands`."""

    common: int
    commands: int

    def rationals(self, doubles: Array) -> Parsed | None:
        """The numbers that these were rounded from, if only one can be.

        Two such numbers differ by at least 1 / (common * commands^2). Storm rounds to 52 bits.
        """
        items, index = distinct_records(doubles.view(np.uint8).reshape(-1, 8))
        distinct = np.frombuffer(b"".join(items), "<f8")
        largest = 2**50 // (self.common * self.commands**2)
        if len(distinct) > _MOST_DISTINCT or not np.abs(distinct).max(initial=1) <= largest:
            return None
        numbers = []
        for rounded in map(Fraction, distinct.tolist()):
            number = (rounded * self.common).limit_denominator(self.commands) / self.common
            if abs(number - rounded) > abs(number) / 2**52:
                return None
            numbers.append(number.as_integer_ratio())
        above, below = (compact([each[i] for each in numbers]) for i in (0, 1))
        return Parsed(index, above, below, np.zeros(len(numbers), dtype=bool))


def denominators(program: Any, model: Any) -> Denominators | None:
    """None if a probability or reward has a power, a logarithm or a complicated divisor."""
    words = _PLAIN_WORDS | {each.name for each in model.state_valuations.get_all_variables()}

    @cache
    def of_divisor(text: str) -> int:
        if text.isdigit() or not text:
            return int(text or _UNKNOWN)
        variables, rows = valuations(divisor := reparsed(text, program), model)
        if len(rows := [*set(rows)]) > _MOST_DISTINCT:
            return _UNKNOWN
        return lcm(*(exact_value(at(divisor, variables, row)).numerator or 1 for row in rows))

    def of_sum(texts: set[str]) -> int:
        if not words.issuperset(_WORD.findall(" ".join(texts))):
            return _UNKNOWN
        return lcm(*(prod(map(of_divisor, _DIVISOR.findall(text))) for text in texts))

    modules = [module.commands for module in program.modules]
    of_probabilities = prod(
        of_sum({str(update.probability_expression) for each in own for update in each.updates})
        for own in modules
    )
    common = lcm(of_probabilities, of_sum({amount for *_, amount in reward_items(program, model)}))
    commands = 1 if model.is_nondeterministic_model else prod(len(own) + 1 for own in modules)
    return None if common == _UNKNOWN else Denominators(common, commands)
