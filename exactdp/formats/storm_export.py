"""From Storm's model to a draft. Files are the one way to get it out of stormpy in bulk.

UMB is the quicker, but stormpy writes it only in doubles. So the numbers come from DRN.
"""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import stormpy

from exactdp.errors import InputError
from exactdp.exact.integers import Indices
from exactdp.formats.decimals import read_numbers
from exactdp.formats.draft import DEFAULT_REWARD, Draft
from exactdp.formats.fields import TEXT, Field, segments
from exactdp.formats.jani import BOUNDS_CHECK
from exactdp.formats.queries import Query
from exactdp.formats.umb import Rewards, UmbArchive
from exactdp.inputs.column import Parsed


class Exported(NamedTuple):
    """The reward structures in a DRN file, and whether "states", "choices" or both pay."""

    names: list[str]
    rewarded: tuple[str, ...]


def export(model: Any, asked: Query | None, folder: Path) -> Exported:
    rewards, rewarded = model.reward_models, asked.rewarded if asked else ("states", "choices")
    if not any(each.has_state_rewards for each in rewards.values()):
        rewarded = tuple(part for part in rewarded if part != "states")
    is_chosen = asked is not None and asked.operator == "R"
    if is_chosen and len(rewards) != 1:
        raise InputError('the query must name its rewards, as in R{"cost"}min=?.')
    options = stormpy.io.UmbExportOptions()
    options.compression = stormpy.io.CompressionMode.NO_COMPRESSION
    options.value_type = stormpy.io.UmbExportValueType.DOUBLE
    bare = stormpy.models.SparseModelComponents[stormpy.Rational](
        model.transition_matrix,
        stormpy.models.StateLabeling(model.nr_states),
        # DRN parts the names by blanks, and one of JANI's may have some.
        {str(i): each for i, each in enumerate(rewards.values())},
    )
    stormpy.io.export_to_umb(model, folder / "model.umb", options=options)
    stormpy.io.export_to_drn(type(model)(bare), folder / "model.drn")
    return Exported([DEFAULT_REWARD] if is_chosen else list(rewards), rewarded)


def read_export(folder: Path, rewards: Exported) -> Draft:
    numbers = _numbers((folder / "model.drn").read_bytes(), rewards)
    return UmbArchive(folder / "model.umb").draft(*numbers, hidden=(BOUNDS_CHECK,))


def _numbers(content: bytes, rewards: Exported) -> tuple[Parsed, Rewards]:
    """The probabilities and the rewards in a DRN file that Storm has just written, without labels.

    A probability follows ` : ` and ends its line. Rewards are in brackets.
    """
    names, rewarded = rewards
    heading = content[: content.index(b"\n@model\n")]
    order = heading.partition(b"@reward_models\n")[2].partition(b"\n")[0].split()
    body = np.frombuffer(content, np.uint8, offset=len(heading))

    def places(character: str) -> Indices:
        return np.flatnonzero(body == ord(character))

    def between(starts: Indices, stops: Indices) -> Field:
        texts = segments(body, np.append(0, np.column_stack([starts, stops])))
        return Field(texts.take(np.arange(1, len(texts), 2)).cast(TEXT), starts)

    def reward(column: int) -> dict[str, Parsed]:
        opens = places("[")
        is_state = body[newlines[newlines.searchsorted(opens) - 1] + 1] == ord("s")
        texts, index = between(opens + 1, places("]")).distinct()
        numbers = read_numbers(texts.split(",", column + 2)[column].stripped())
        return {each: numbers[index[is_state == (each == "states")]] for each in rewarded}

    newlines, colons = places("\n"), places(":")
    probability = read_numbers(between(colons + 2, newlines[newlines.searchsorted(colons)]))
    return probability, {names[int(i)]: partial(reward, column) for column, i in enumerate(order)}
