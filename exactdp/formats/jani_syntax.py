"""The syntax tree of JANI, as nested JSON."""

from collections.abc import Iterator
from typing import Any

Part = dict[str, Any]


def parts(whole: Any) -> Iterator[Part]:
    """Each JSON object in it, at any depth."""
    waiting = [whole]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            yield part
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def assigned(part: Part) -> Any:
    """The variable that an assignment changes, in whole or in part. Anything else gives None."""
    reference = part.get("ref")
    while isinstance(reference, dict):
        reference = reference["exp"]
    return reference


def binary(operator: str, left: Any, right: Any) -> Part:
    return {"op": operator, "left": left, "right": right}


def ite(condition: Any, then: Any, otherwise: Any) -> Part:
    return {"op": "ite", "if": condition, "then": then, "else": otherwise}
