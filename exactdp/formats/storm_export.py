"""From Storm's model to a draft. Files are the one way to get it out of stormpy in bulk.

UMB is the quicker, but stormpy writes it only in doubles. Where those leave a doubt, the numbers
come from DRN.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import stormpy

from exactdp.errors import InputError
from exactdp.exact.integers import Indices
from exactdp.formats.decimals import read_numbers
from exactdp.formats.draft import DEFAULT_REWARD, Draft
from exactdp.formats.fields import TEXT, Field, segments
from exactdp.formats.jani_arrays import BOUNDS_CHECK
from exactdp.formats.queries import Query
from exactdp.formats.storm_denominators import denominators
from exactdp.formats.umb import UmbArchive
from exactdp.inputs.column import Parsed


class Numbers(NamedTuple):
    """The probability of each branch; and by name, the rewards of "states" and of "choices"."""

    probability: Parsed
    rewards: dict[str, dict[str, Parsed]]


def export(description: Any, model: Any, asked: Query | None, folder: Path) -> Numbers:
    """The exact numbers. The rest of the model goes into the folder, for `read_export`."""
    is_chosen = asked is not None and asked.operator == "R"
    if is_chosen and len(model.reward_models) != 1:
        raise InputError('the query must name its rewards, as in R{"cost"}min=?.')
    options = stormpy.io.UmbExportOptions()
    options.compression = stormpy.io.CompressionMode.NO_COMPRESSION
    options.value_type = stormpy.io.UmbExportValueType.DOUBLE
    stormpy.io.export_to_umb(model, folder / "model.umb", options=options)
    numbers = None
    if description.is_prism_program():
        numbers = _from_doubles(description.as_prism_program(), model, folder / "model.umb")
    if numbers is None:
        numbers = _from_text(model, folder / "model.drn")
    counted = {
        DEFAULT_REWARD if is_chosen else name: {
            each: parts[each] for each in parts if asked is None or each in asked.rewarded
        }
        for name, parts in numbers.rewards.items()
    }
    return numbers._replace(rewards=counted)


def read_export(folder: Path, numbers: Numbers) -> Draft:
    rewards = {name: parts.copy for name, parts in numbers.rewards.items()}
    return UmbArchive(folder / "model.umb").draft(numbers.probability, rewards, (BOUNDS_CHECK,))


def _from_doubles(program: Any, model: Any, path: Path) -> Numbers | None:
    if (bound := denominators(program, model)) is None:
        return None
    archive = UmbArchive(path)
    probability = bound.rationals(archive.doubles("branch-to-probability.bin", "branches"))
    if probability is None:
        return None
    rewards: dict[str, dict[str, Parsed]] = {}
    for _, folder, entry in archive.listed("rewards"):
        parts = rewards[entry.get("alias", "")] = {}
        for each in entry["applies-to"]:
            numbers = bound.rationals(archive.doubles(f"{folder}/{each}/values.bin", each))
            if numbers is None:
                return None
            parts[each] = numbers
    return Numbers(probability, rewards)


def _from_text(model: Any, path: Path) -> Numbers:
    """In DRN without labels, a probability follows ` : ` and ends its line. Rewards are in []."""
    rewards = model.reward_models
    bare = stormpy.models.SparseModelComponents[stormpy.Rational](
        model.transition_matrix,
        stormpy.models.StateLabeling(model.nr_states),
        # DRN parts the names by blanks, and one of JANI's may have some.
        {str(i): each for i, each in enumerate(rewards.values())},
    )
    stormpy.io.export_to_drn(type(model)(bare), path)
    content = path.read_bytes()
    heading = content[: content.index(b"\n@model\n")]
    order = heading.partition(b"@reward_models\n")[2].partition(b"\n")[0].split()
    body = np.frombuffer(content, np.uint8, offset=len(heading))

    def places(character: str) -> Indices:
        return np.flatnonzero(body == ord(character))

    def between(starts: Indices, stops: Indices) -> Field:
        texts = segments(body, np.append(0, np.column_stack([starts, stops])))
        return Field(texts.take(np.arange(1, len(texts), 2)).cast(TEXT), starts)

    newlines, colons, opens = places("\n"), places(":"), places("[")
    probability = read_numbers(between(colons + 2, newlines[newlines.searchsorted(colons)]))
    is_state = body[newlines[newlines.searchsorted(opens) - 1] + 1] == ord("s")
    texts, index = between(opens + 1, places("]")).distinct()
    found: dict[str, dict[str, Parsed]] = {}
    for column, i in enumerate(order):
        numbers = read_numbers(texts.split(",", column + 2)[column].stripped())
        name = list(rewards)[int(i)]
        found[name] = {"choices": numbers[index[~is_state]]}
        if rewards[name].has_state_rewards:
            found[name]["states"] = numbers[index[is_state]]
    return Numbers(probability, found)
