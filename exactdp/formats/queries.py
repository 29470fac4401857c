"""A query: how it is put to Storm, and the criterion that it asks once Storm has parsed it."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from stormpy import logic, parse_property

from exactdp.errors import InputError
from exactdp.exact.numbers import shown
from exactdp.model.data import Sense
from exactdp.model.labels import listed

_KNOWN = (
    "exactdp answers P=? with F, U, F<=k or U<=k, and R=? or T=? with F, C<=k or LRA, "
    "each with min or max"
)
_FILTER = re.compile(r"""Obtain the (values|maximum|min[iu]mum) of the '"init"'-states""")  # sic
_ACCUMULATION = r"(?:\[(?P<accumulated>[a-z, ]*)\])?"
_BOUND = r"(?:steps)?(?P<relation><=|<)(?P<bound>.+)"
_PARTS = {"steps": "choices", "exit": "states"}

_TOKEN = re.compile(r'//.*|"[^"]*"|[\d.]+(?:[eE][-+]?\d+)?|\w+|<=>|=[>?]|[<>!]=|\S')
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_FUNCTIONS = "min", "max", "floor", "ceil", "round", "pow", "mod", "log", "func"
_CONNECTIVES = (",",), ("?", ":"), ("=>",), ("<=>",), ("|",), ("&",)  # the loosest first
_MODULO = re.compile(r"\(\((.+?) >= 0\) \? (\(\1 % (.+?)\)) : \(\2 \+ \3\)\)")
"""What Storm's parser makes of mod, and would expand once more."""
_JANI_OPERATORS = "Pmin", "Pmax", "Emin", "Emax", "Smin", "Smax"
_JANI_PATHS = "U", "W", "R", "F", "G"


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


def bracketed(query: str) -> str:
    """The query, with PRISM's precedence spelt out inside its square brackets.

    Storm takes the longest stretch without a label as one operand, so that it would read
    `"a" & b | c` as `"a" & (b | c)`, and `!x=1 & b` as `!(x=1 & b)`.
    """
    tokens = (token for token in _TOKEN.findall(query) if not token.startswith("//"))
    return _joined(_items(tokens, None))


def _items(tokens: Iterator[str], closing: str | None) -> list[str]:
    """The tokens up to a closing bracket. All in an inner pair of brackets is one, rewritten."""
    items: list[str] = []
    for token in tokens:
        if token == closing:
            return [*map(_grouped, _expressions(items)), token]
        items.append(
            token + _joined(_items(tokens, _CLOSING[token])) if token in _CLOSING else token
        )
    return items


def _expressions(items: list[str]) -> Iterator[list[str]]:
    """Cuts `a & b U<=k c | d` in three: one ends where an operand follows another."""
    start = 0
    for i, (left, right) in enumerate(pairwise(items), 1):
        ends = re.match(r'[\w."(\[{]', left) and left not in _FUNCTIONS
        if ends and (re.match(r'[\w."(]|!$', right) or (left in ("F", "U") and right == "-")):
            yield items[start:i]
            start = i
    yield items[start:]


def _grouped(items: list[str]) -> str:
    for connectives in _CONNECTIVES:
        if not (cuts := [i for i, item in enumerate(items) if item in connectives]):
            continue
        parts = [_grouped(items[i + 1 : j]) for i, j in pairwise([-1, *cuts, len(items)])]
        match connectives[0], parts:
            case ",", _:
                return ",".join(parts)
            case "=>", [premise, conclusion]:  # Storm has no => between labels
                return f"((!({premise})) | ({conclusion}))"
            case "<=>", [left, right]:
                return f"((({left}) & ({right})) | ((!({left})) & (!({right}))))"
            case "=>" | "<=>" as sign, _:
                raise InputError(
                    f"the query has a chain of {sign}, which can be grouped in two ways. "
                    f"Add brackets, as in a {sign} (b {sign} c)."
                )
        signs = [*(items[i] for i in cuts), ""]
        return f"({''.join(f'({part}){sign}' for part, sign in zip(parts, signs, strict=True))})"
    return f"(!({_grouped(items[1:])}))" if items[:1] == ["!"] else _joined(items)


def _joined(items: list[str]) -> str:
    """With a blank only where two words would run together."""
    pairs = pairwise(["", *items])
    return "".join(" " * bool(re.fullmatch(r"[\w.]{2}", a[-1:] + b[:1])) + b for a, b in pairs)


def with_one_property(jani: str, query: str | None) -> str:
    """A JANI text with no property but the one asked for, since Storm crashes on some."""
    try:  # a decimal is marked and kept as text, for a double would round it
        model = json.loads(jani, parse_float="\0{}".format)
        own = {each["name"]: each for each in model.get("properties", ())}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"this is not JANI ({error!r}). Export it again.") from None
    if query in own:
        if not _is_plain(own[query].get("expression")):
            raise InputError(
                f"the property {shown(query)} is no filter of one P, E or S over the initial "
                f"states. Give a query in its place: {_KNOWN}."
            )
    elif own and query is not None and "[" not in query:
        raise InputError(f"there is no property {shown(query)}. Use one of {listed(own, 50)}.")
    model["properties"] = [own[query]] if query in own else []
    return re.sub(r'"\\u0000([^"]*)"', r"\1", json.dumps(model, ensure_ascii=False))


def _is_plain(expression: Any) -> bool:
    """Whether no operator of the property language stands where Storm expects a number."""
    match expression:
        case {"states": {"op": "initial"}, "values": {"op": operator, **parts}}:
            match parts.get("exp"):
                case {"op": path, **operands} if path in _JANI_PATHS and operator in (
                    "Pmin",
                    "Pmax",
                ):
                    parts["exp"] = operands
            return operator in _JANI_OPERATORS and not _has_operator(parts)
    return False


def _has_operator(part: Any) -> bool:
    if isinstance(part, dict):
        return part.get("op") in _JANI_OPERATORS + _JANI_PATHS or _has_operator([*part.values()])
    return isinstance(part, list) and any(map(_has_operator, part))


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


def read_query(storm_property: Any) -> Query:
    """stormpy shows some parts of a formula only in its text, so that is matched too."""
    formula = storm_property.get_raw_formula()

    def refusal(cause: str) -> InputError:
        return InputError(f"the query {formula} {cause}. {_KNOWN}.")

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
