"""The exact numbers in the model of a PRISM program, from doubles and a bound on denominators.

An expression made of +, -, *, min, max and ?: has a denominator that divides the product of those
of its literals; a division adds the divisor. A branch's probability is a sum of products with one
factor from each module. A reward is a sum of items. A DTMC averages both over its enabled commands.
"""

import re
from fractions import Fraction
from functools import cache
from itertools import product, starmap
from math import lcm, prod
from operator import add, mul, sub
from typing import Any, NamedTuple

import numpy as np

from exactdp.exact.integers import Array, compact
from exactdp.formats.storm_expressions import reward_items
from exactdp.formats.valuations import distinct_records
from exactdp.inputs.column import Parsed

_UNKNOWN = 0  # which products and least common multiples pass on
_WORD = re.compile(r"[^\W\d]\w*|[^-+*/\w\s(),?:<>=!&|]")
_PLAIN_WORDS = {"min", "max", "floor", "ceil", "true", "false"}
_DIVISOR = re.compile(r"/ ?(?:(\w+)\b(?!\()|\((\w+) ([-+*]) (\w+)\))?")
_OPERATIONS = {"+": add, "-": sub, "*": mul}
_LARGEST = 2**50
_MOST_DISTINCT = 1000  # numbers, or values of a divisor; with more, text is the quicker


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
        largest = _LARGEST // (self.common * self.commands**2)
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
    variables = {each.name: each for each in model.state_valuations.get_all_variables()}

    @cache
    def values(word: str) -> set[int]:
        if word in variables:
            return set(model.state_valuations.get_values_states(variables[word]))
        return {int(word)} if re.fullmatch(r"\d{1,15}", word) else set()

    @cache
    def of_divisor(word: str, left: str, sign: str, right: str) -> int:
        sides = (values(left), values(right)) if sign else (values(word), {1})
        if not 0 < prod(map(len, sides)) <= _MOST_DISTINCT:
            return _UNKNOWN
        return _capped(lcm(*filter(None, starmap(_OPERATIONS[sign or "*"], product(*sides)))))

    def of_sum(texts: set[str]) -> int:
        if set(_WORD.findall(" ".join(texts))) - _PLAIN_WORDS - variables.keys():
            return _UNKNOWN
        return _capped(lcm(*(prod(starmap(of_divisor, _DIVISOR.findall(x))) for x in texts)))

    modules = [module.commands for module in program.modules]
    of_probabilities = prod(
        of_sum({str(update.probability_expression) for each in own for update in each.updates})
        for own in modules
    )
    common = lcm(of_probabilities, of_sum({amount for *_, amount in reward_items(program, model)}))
    commands = 1 if model.is_nondeterministic_model else prod(len(own) + 1 for own in modules)
    return None if common == _UNKNOWN else Denominators(common, commands)


def _capped(denominator: int) -> int:
    return denominator if denominator <= _LARGEST else _UNKNOWN
