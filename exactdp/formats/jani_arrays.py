"""Checks of array bounds, added to a JANI model, since Storm makes only some."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from exactdp.formats.jani_syntax import Part, assigned, binary, ite, parts

BOUNDS_CHECK = "outside_array__"
"""A variable that can only be 0, and is set to 1 where an array is misused. Storm then stops."""


def add_bounds_checks(model: Part) -> None:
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
                    {"ref": BOUNDS_CHECK, "value": ite(_either(some), 1, 0), "index": index}
                    for index, some in faults.items()
                    if some
                )
        zero = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": 0}
        check = {"name": BOUNDS_CHECK, "type": zero, "initial-value": 0}
        automaton.setdefault("variables", []).append(check)


def _either(conditions: list[Part]) -> Part:
    if not (half := len(conditions) // 2):
        return conditions[0]
    return binary("∨", _either(conditions[:half]), _either(conditions[half:]))


def _bad_reads(expression: Any, lengths: Part) -> Iterator[Part]:
    """Conditions under which an index is out of bounds, in an operand that is needed."""

    def provided(condition: Any, holds: bool, operand: Any) -> Iterator[Part]:
        if faults := [*_bad_reads(operand, lengths)]:
            yield binary(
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
                yield from (binary("<", index, 0), binary("≤", length, index))
        case dict() | list():
            for operand in expression.values() if isinstance(expression, dict) else expression:
                yield from _bad_reads(operand, lengths)


def _bad_writes(assignment: Part, elements: Part) -> Iterator[Part]:
    """Conditions under which an element gets a value outside its range."""
    match assignment["ref"], elements.get(assigned(assignment)):
        case {"exp": str()}, {"kind": "bounded", **bounds}:
            if "lower-bound" in bounds:
                yield binary("<", assignment["value"], bounds["lower-bound"])
            if "upper-bound" in bounds:
                yield binary("<", bounds["upper-bound"], assignment["value"])
