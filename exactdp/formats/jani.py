"""A JANI model, rewritten or refused where Storm would not read it as JANI defines it."""

import json
import re
from copy import deepcopy
from typing import Any

from exactdp.errors import InputError
from exactdp.exact.numbers import shown
from exactdp.formats.jani_arrays import add_bounds_checks
from exactdp.formats.jani_syntax import Part, assigned, binary, ite, parts
from exactdp.formats.storm_input import KNOWN
from exactdp.model.labels import listed

_ENDS = {"reach", "step-instant", "time-instant", "reward-instants"}
_OPERATORS = "Pmin", "Pmax", "Emin", "Emax", "Smin", "Smax"
_PATHS = "U", "W", "R", "F", "G"


def prepared(jani: str, query: str | None) -> str:
    """The text for Storm. It has no property but the one asked for, since Storm crashes on some."""
    try:  # a decimal is marked and kept as text, for a double would round it
        model = json.loads(
            jani, parse_float="\0{}".format, parse_int=_integer, object_hook=_rewritten
        )
        model["properties"] = _asked(model, query)
        _require_no_irrational(model)
        _copy_repeated_automata(model)
        _require_plain_transients(model)
        add_bounds_checks(model)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"this is not JANI ({error!r}). Export it again.") from None
    return re.sub(r'"\\u0000([^"]*)"', r"\1", json.dumps(model, ensure_ascii=False))


def _integer(digits: str) -> int | str:
    """Storm wraps one of 64 bits around, but reads a decimal exactly."""
    return number if abs(number := int(digits)) < 2**63 else f"\0{digits}.0"


def _rewritten(part: Part) -> Part:
    """For Storm, -n % n is n, sgn(-1) is 0, and trc(2.5) is 3."""
    match part:
        case {"op": "%"}:
            return part | {"left": part}
        case {"op": "sgn", "exp": x}:
            return ite(binary("<", x, 0), -1, ite(binary("<", 0, x), 1, 0))
        case {"op": "trc", "exp": x}:
            return ite(binary("<", x, 0), {"op": "ceil", "exp": x}, {"op": "floor", "exp": x})
    return part


def _asked(model: Part, query: str | None) -> list[Part]:
    own = {each["name"]: each for each in model.get("properties", ())}
    transient = _transient(model)
    if query in own:
        if not _is_plain(own[query].get("expression")):
            raise InputError(
                f"the property {shown(query)} is no filter of one P, E or S over the initial "
                f"states, with at most one end. Give a query in its place: {KNOWN}."
            )
        asked = own[query]["expression"]["values"]
        if asked["op"][0] == "S" and "accumulate" not in asked:
            _require_zero_by_default(model, asked.get("exp"))
        # Storm takes a bare name for a transient variable, and may count any other twice.
        if asked["op"][0] != "P" and type(name := asked.get("exp")) is str:
            asked["exp"] = name if name in transient else binary("*", name, 1)
        return [own[query]]
    if own and query is not None and "[" not in query:
        raise InputError(f"there is no property {shown(query)}. Use one of {listed(own, 50)}.")
    for name in re.findall(r'R\s*\{\s*"(.*?)"', query or ""):
        if name not in transient:
            raise InputError(f"{shown(name)} is no transient variable. Name one, or a property.")
        _require_zero_by_default(model, name)
    return []


def _require_zero_by_default(model: Part, reward: Any) -> None:
    """Without `accumulate`, JANI counts a reward on each step and again on each exit."""
    for each in model.get("variables", ()):
        is_zero = re.fullmatch(r"\x00?0\.?0*", str(each.get("initial-value")))
        if each["name"] == reward and each.get("transient") and is_zero:
            return
    raise InputError(
        "this reward is no transient variable that starts at 0, so it may count twice: on a step "
        'and on the exit. Ask for a property with "accumulate": ["steps"] or ["exit"].'
    )


def _is_plain(expression: Any) -> bool:
    """Whether no operator of the property language stands where Storm expects a number."""
    match expression:
        case {"states": {"op": "initial"}, "values": {"op": operator, **rest}}:
            match rest.get("exp"):
                case {"op": path, **operands} if path in _PATHS and operator in ("Pmin", "Pmax"):
                    rest["exp"] = operands
            is_nested = any(part.get("op") in _OPERATORS + _PATHS for part in parts(rest))
            return operator in _OPERATORS and len(_ENDS & rest.keys()) < 2 and not is_nested
    return False


def _transient(*scopes: Part) -> set[str]:
    declared = (each for scope in scopes for each in scope.get("variables", ()))
    return {each["name"] for each in declared if each.get("transient")}


def _require_no_irrational(model: Part) -> None:
    for part in parts(model):
        if part.get("constant") in ("e", "π"):
            raise InputError(
                f"the constant {shown(part['constant'])} is irrational, so no value that depends "
                "on it is exact. Write a decimal in its place."
            )


def _copy_repeated_automata(model: Part) -> None:
    """Storm cannot tell the variables of two instances apart."""
    automata, seen = {each["name"]: each for each in model["automata"]}, set()
    for i, element in enumerate(model["system"]["elements"]):
        if (name := element["automaton"]) in seen:
            element["automaton"] = f"{name}__{i}"
            model["automata"].append(deepcopy(automata[name]) | {"name": element["automaton"]})
        seen.add(name)


def _require_plain_transients(model: Part) -> None:
    """Storm ignores a location's value in a guard or probability, and has its own label `init`."""
    if "init" in (shared := _transient(model)):
        raise InputError("Storm takes the transient variable init for its own label. Rename it.")
    given = [set(map(assigned, parts(each["locations"]))) for each in model["automata"]]
    placed = shared & set().union(*given)
    for automaton, own in zip(model["automata"], given, strict=True):
        _require_plain_edges(model, automaton, placed | (own & _transient(automaton)))


def _require_plain_edges(model: Part, automaton: Part, placed: set[str]) -> None:
    """`placed` are the transient variables to which some location gives a value."""
    transient = _transient(model, automaton)
    declared = (*model.get("functions", ()), *automaton.get("functions", ()))
    functions = {each["name"]: each for each in declared}
    for edge in automaton.get("edges", ()):
        place = f"an edge of the automaton {shown(automaton['name'])}"
        read = [edge.get("guard"), *(each.get("probability") for each in edge["destinations"])]
        if misread := placed and placed & _names(read, functions):
            raise InputError(
                f"{place} has the transient variable {listed(misread)} in its guard or a "
                "probability, where Storm ignores the value that a location gives. Write that "
                "value itself."
            )
        if lost := set(map(assigned, edge.get("assignments", ()))) - transient:
            raise InputError(
                f"{place} assigns to {listed(lost)}, which is not transient. Move the assignment "
                "to its destinations."
            )


def _names(expression: Any, functions: Part) -> set[str]:
    """The identifiers in it, and in the functions that it calls."""
    names: set[str] = set()
    for part in parts({"exp": expression}):
        if called := functions.get(part.get("function", "")):
            inner = _names(called["body"], functions | {called["name"]: None})
            names |= inner - {each["name"] for each in called["parameters"]}
        for key in part.keys() - {"op", "comment", "function"}:
            operands = part[key] if isinstance(part[key], list) else [part[key]]
            names.update(each for each in operands if isinstance(each, str))
    return names
