"""A JANI model, rewritten or refused where Storm would not read it as JANI defines it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from exactdp.errors import InputError
from exactdp.exact.numbers import shown
from exactdp.formats.storm_input import KNOWN
from exactdp.model.labels import listed

Part = dict[str, Any]

BOUNDS_CHECK = "outside_array__"
"""A variable that can only be 0, and is set to 1 where an array is misused. Storm then stops."""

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
        _add_bounds_checks(model)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"this is not JANI ({error!r}). Export it again.") from None
    return re.sub(r'"\\u0000([^"]*)"', r"\1", json.dumps(model, ensure_ascii=False))


def parts(whole: Any) -> Iterator[Part]:
    """Each JSON object in it, at any depth."""
    waiting = [whole]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            yield part
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _integer(digits: str) -> int | str:
    """Storm wraps one of 64 bits around, but reads a decimal exactly."""
    return number if abs(number := int(digits)) < 2**63 else f"\0{digits}.0"


def _rewritten(part: Part) -> Part:
    """For Storm, -n % n is n, sgn(-1) is 0, and trc(2.5) is 3."""
    match part:
        case {"op": "%"}:
            return part | {"left": part}
        case {"op": "sgn", "exp": x}:
            return _ite(_binary("<", x, 0), -1, _ite(_binary("<", 0, x), 1, 0))
        case {"op": "trc", "exp": x}:
            return _ite(_binary("<", x, 0), {"op": "ceil", "exp": x}, {"op": "floor", "exp": x})
    return part


def _binary(operator: str, left: Any, right: Any) -> Part:
    return {"op": operator, "left": left, "right": right}


def _ite(condition: Any, then: Any, otherwise: Any) -> Part:
    return {"op": "ite", "if": condition, "then": then, "else": otherwise}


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
            asked["exp"] = name if name in transient else _binary("*", name, 1)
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


def assigned(part: Part) -> Any:
    """The variable that an assignment changes, in whole or in part. Anything else gives None."""
    reference = part.get("ref")
    while isinstance(reference, dict):
        reference = reference["exp"]
    return reference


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


def _add_bounds_checks(model: Part) -> None:
    """Storm checks the index of an element that is written, but not its value, nor one read."""
    if "arrays" not in model.get("features", ()):
        return
    assignments = [part for part in parts(model["automata"]) if "ref" in part]
    resized = {each["ref"] for each in assignments if isinstance(each["ref"], str)}
    earliest = min((each.get("index", 0) for each in assignments), default=0)
    for automaton in model["automata"]:
        elements, lengths = {}, {}
        for each in (*model.get("variables", ()), *automaton.get("variables", ())):
            match each:
                case {"name": name, "type": {"kind": "array", "base": base}}:
                    elements[name] = base
            match each.get("initial-value"):
                case _ if each["name"] in resized:
                    pass
                case {"op": "av", "elements": list(values)}:
                    lengths[each["name"]] = len(values)
                case {"op": "ac", "length": length}:
                    lengths[each["name"]] = length
        for edge in automaton.get("edges", ()):
            for destination in edge["destinations"]:
                read = [edge.get("guard"), edge.get("assignments"), destination.get("probability")]
                faults = defaultdict(list, {earliest: [*_bad_reads(read, lengths)]})
                for each in (own := destination.setdefault("assignments", [])):
                    found = *_bad_reads(each, lengths), *_bad_writes(each, elements)
                    faults[each.get("index", 0)] += found
                own += (
                    {"ref": BOUNDS_CHECK, "value": _ite(_either(some), 1, 0), "index": index}
                    for index, some in faults.items()
                    if some
                )
        zero = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": 0}
        check = {"name": BOUNDS_CHECK, "type": zero, "initial-value": 0}
        automaton.setdefault("variables", []).append(check)


def _either(conditions: list[Part]) -> Part:
    if not (half := len(conditions) // 2):
        return conditions[0]
    return _binary("∨", _either(conditions[:half]), _either(conditions[half:]))


def _bad_reads(expression: Any, lengths: Part) -> Iterator[Part]:
    """Conditions under which an index is out of bounds, in an operand that is needed."""

    def provided(condition: Any, holds: bool, operand: Any) -> Iterator[Part]:
        if faults := [*_bad_reads(operand, lengths)]:
            yield _binary(
                "∧", condition if holds else {"op": "¬", "exp": condition}, _either(faults)
            )

    match expression:
        case {"op": "ac"}:  # its index has no value outside it
            pass
        case {"op": "ite", "if": condition, "then": then, "else": otherwise}:
            yield from _bad_reads(condition, lengths)
            yield from provided(condition, True, then)
            yield from provided(condition, False, otherwise)
        case {"op": "∧" | "⇒" | "∨" as sign, "left": left, "right": right}:
            yield from _bad_reads(left, lengths)
            yield from provided(left, sign in "∧⇒", right)
        case {"op": "aa", "exp": str(array), "index": index} if array in lengths:
            yield from _bad_reads(index, lengths)
            length = lengths[array]
            if not (type(index) is type(length) is int and 0 <= index < length):
                yield from (_binary("<", index, 0), _binary("≤", length, index))
        case dict() | list():
            for operand in expression.values() if isinstance(expression, dict) else expression:
                yield from _bad_reads(operand, lengths)


def _bad_writes(assignment: Part, elements: Part) -> Iterator[Part]:
    """Conditions under which an element gets a value outside its range."""
    match assignment["ref"], elements.get(assigned(assignment)):
        case {"exp": str()}, {"kind": "bounded", **bounds}:
            if "lower-bound" in bounds:
                yield _binary("<", assignment["value"], bounds["lower-bound"])
            if "upper-bound" in bounds:
                yield _binary("<", bounds["upper-bound"], assignment["value"])
