"""The criterion that a query asks, once Storm has parsed it."""

import re
from typing import Any, NamedTuple

from stormpy import logic

from exactdp.errors import InputError
from exactdp.formats.storm_expressions import reparsed
from exactdp.formats.storm_input import KNOWN
from exactdp.model.data import Sense

_FILTER = re.compile(r"""Obtain the (values|maximum|min[iu]mum) of the '"init"'-states""")  # sic
_ACCUMULATION = r"(?:\[(?P<accumulated>[a-z, ]*)\])?"
_BOUND = r"(?:steps)?(?P<relation><=|<)(?P<bound>.+)"
_PARTS = {"steps": "choices", "exit": "states"}


class Query(NamedTuple):
    """`goal` and `safe` are Storm's state formulas: the right and the left side of U."""

    operator: str  # P, R or T
    sense: Sense | None
    goal: Any = None
    safe: Any = None
    horizon: int | None = None
    average: bool | None = None
    rewarded: tuple[str, ...] = tuple(_PARTS.values())  # JANI may count only one of them
    step: int = 1  # what T counts for each step


def read_query(storm_property: Any) -> Query:
    """stormpy shows some parts of a formula only in its text, so that is matched too."""
    formula = storm_property.get_raw_formula()

    def refusal(cause: str) -> InputError:
        return InputError(f"the query {formula} {cause}. {KNOWN}.")

    operators = {
        logic.ProbabilityOperatorFormula: "P",
        logic.RewardOperatorFormula: "R",
        logic.TimeOperatorFormula: "T",
    }
    if (operator := operators.get(type(formula))) is None:
        raise refusal("is of another kind")
    if formula.has_bound:
        raise refusal("compares with a bound, where =? asks for the value")
    if not _FILTER.search(str(storm_property)):
        raise refusal("has a filter, though every state's value is given anyway")
    sense: Sense | None = None
    if formula.has_optimality_type:
        sense = "max" if formula.optimality_type == logic.OptimizationDirection.MAXIMIZE else "min"
    query, path = Query(operator, sense), formula.subformula
    text = str(path)
    match operator, type(path):
        case _, logic.EventuallyFormula:
            query = query._replace(goal=path.subformula)
            pattern = f"F {_ACCUMULATION}{_operand(query.goal)}"
        case "P", logic.UntilFormula | logic.BoundedUntilFormula if " U^" not in text:
            query = query._replace(goal=path.right_subformula, safe=path.left_subformula)
            pattern = f"{_operand(query.safe)} U(?:{_BOUND})? {_operand(query.goal)}"
        case "R", logic.CumulativeRewardFormula:
            pattern = f"C{_ACCUMULATION}{_BOUND}"
        case "R", logic.LongRunAverageRewardFormula:
            query, pattern = query._replace(average=True), f"LRA{_ACCUMULATION}"
        case _:
            raise refusal("is of another kind")
    if not (match := re.fullmatch(pattern, text)):
        raise refusal("has a bound other than the most steps")
    if any(" [" in re.sub('"[^"]*"', "", str(side)) for side in (query.goal, query.safe)):
        raise refusal("has another inside it")
    if any(not isinstance(side, logic.StateFormula | None) for side in (query.goal, query.safe)):
        raise refusal("has a path formula inside it")
    found = match.groupdict()
    if (accumulated := found.get("accumulated")) is not None:
        query = query._replace(rewarded=tuple(_PARTS[k] for k in _PARTS if k in accumulated))
        query = query._replace(step=len(query.rewarded))  # Storm turns JANI's reward 1 into T
        if not query.rewarded:
            raise InputError(
                f'the query {formula} accumulates nothing in discrete time. Give it "accumulate": '
                '["steps"], ["exit"] or both.'
            )
    if found.get("bound"):
        if re.search(r"\b[^\W\d]\w*\b(?!\()", re.sub("true|false", "", found["bound"])):
            raise refusal("has a variable in its bound")
        # Of a bound on C, stormpy shows only the text.
        bound = path.upper_bound_expression if operator == "P" else reparsed(found["bound"])
        steps = bound.evaluate_as_rational()
        if "/" in str(steps):
            raise refusal("has a bound that is no whole number")
        query = query._replace(horizon=int(str(steps)) - (found["relation"] == "<"))
    return query


def _operand(formula: Any) -> str:
    """A pattern for its text inside another formula, where it may stand in brackets."""
    text = re.escape(str(formula))
    return rf"(?:{text}|\({text}\))"
