"""The layouts of a table: a row for each state, a row for each time, or a grid of states."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias

from exactdp.errors import InputError
from exactdp.exact.numbers import shown
from exactdp.formats.answers.cells import BLANKS, Cells, is_number, number, typed
from exactdp.formats.answers.grids import (
    TIME_NAMES,
    Grid,
    counts_from,
    data_lines,
    is_numeric,
    with_points,
)
from exactdp.formats.answers.tables import by_time, read_table
from exactdp.formats.layout import separator_of, split_cells
from exactdp.model.labels import is_integer

Table: TypeAlias = list[list[Any]]

_ARROWS = {
    "←<": ("left", "west", "l", "w"),
    "↑^": ("up", "north", "u", "n"),
    "→>": ("right", "east", "r", "e"),
    "↓v": ("down", "south", "d", "s"),
}


def split_table(text: str) -> Table:
    """The cells of each line, without the frame and the rules of a printed table."""
    lines = [line.strip("| ") for _, line in data_lines(text)[0] if line.strip("-+=|: ")]
    separator = separator_of(lines[-1]) if lines else None
    if separator and not any(line.rstrip(separator) == line for line in lines):
        lines = [line.rstrip(separator) for line in lines]  # a spreadsheet's empty columns
    return with_points([split_cells(line, separator) for line in lines])


def _is_entry(cell: Any, reader: Cells) -> bool:
    if not isinstance(cell, str):
        return not isinstance(cell, list | dict)
    is_action = reader.part == "policy" and _action(cell, reader) in reader.actions
    return is_numeric(cell) or is_action


def _action(cell: Any, reader: Cells) -> Any:
    """An arrow stands for the action that is named after its direction."""
    if not isinstance(cell, str) or len(cell) != 1 or cell in reader.actions:
        return cell
    names = next((names for arrows, names in _ARROWS.items() if cell in arrows), ())
    return next((a for a in reader.mdp.all_actions if str(a).casefold() in names), cell)


def _names_states(row: list[Any], reader: Cells) -> bool:
    """Whether it has each state once, or their positions."""
    if not all(isinstance(x, str) for x in row) or len(set(row)) != len(reader.mdp.states):
        return False
    return counts_from(0, row) or all(x in reader.states for x in row)


def stage_count(reader: Cells) -> int:
    """The rows of a table by time; 0 if the answer cannot be one."""
    if not reader.mdp.horizon or not (reader.is_timed or reader.part == "values"):
        return 0
    return reader.mdp.horizon + (reader.part == "values")


def _below_titles(table: Table, reader: Cells) -> tuple[list[Any], Table]:
    """The header, if any, and the rows from the first that holds an entry."""

    def is_data(row: list[Any]) -> bool:
        is_header = not _is_entry(row[0], reader) and counts_from(0, row[1:])
        is_header |= str(row[0]).casefold() in ("", *TIME_NAMES) and _names_states(row[1:], reader)
        is_whole = len(row) == len(table[-1]) and not is_header
        return is_whole and any(_is_entry(cell, reader) for cell in row)

    start = next((i for i, row in enumerate(table) if row and is_data(row)), len(table))
    return table[start - 1] if start else [], table[start:]


def read_times(table: Table, reader: Cells) -> list[Any] | None:
    """A row for each time and a column for each state; None if the table is not that."""
    (header, rows), size = _below_titles(table, reader), len(reader.mdp.states)
    if len({len(row) for row in rows}) != 1:
        return None
    if not header and _has_bare_header(rows, reader):
        header, *rows = rows
    width = len(rows[0])
    header = [""] * (width - len(header)) + header  # pandas prints nothing above its index
    named = [c for c, name in enumerate(header[:width]) if name and name in reader.states]
    if not any(header) or counts_from(0, header[-size:]):
        columns, states = list(range(width))[-size:], list(reader.mdp.states)
        is_shaped = width == size or (width == size + 1 and _are_times([row[0] for row in rows]))
    else:
        columns, states = named, [reader.states.find(header[c]) for c in named]
        clocks = [c for c, name in enumerate(header) if name.casefold() in TIME_NAMES]
        is_shaped = len(header) == width and len(named) >= sum(map(bool, reader.mdp.action_sets))
        is_shaped &= all(_are_times([row[c] for row in rows]) for c in set(clocks) - set(named))
    if not is_shaped:
        return None
    entries = ([row[c] for c in columns] for row in rows)
    return [reader.by_state(zip(states, row, strict=True), are_labels=False) for row in entries]


def _has_bare_header(rows: Table, reader: Cells) -> bool:
    """Whether there is a row too many, which is no idle last stage, and the first names states."""
    is_long = len(rows) == stage_count(reader) + 1 and all(_is_entry(x, reader) for x in rows[-1])
    if not (is_long and _names_states(rows[0], reader)):
        return False
    positions = set(map(str, range(max(reader.table_widths))))
    if reader.is_timed and all(x in reader.actions or x in positions for x in rows[0]):
        raise InputError(
            "the first row may name the states, or be a policy too many. Remove it, or put a "
            "column `time` in front."
        )
    return True


def _are_times(cells: list[Any]) -> bool:
    return all(is_number(str(cell)) and number(cell) == time for time, cell in enumerate(cells))


def read_map(table: Table, reader: Cells) -> Any:
    """A grid, as people print one; None if the table is not that.

    States that are pairs of integers are (row, column). Others fill the grid row by row.
    """
    rows, states = _below_titles(table, reader)[1], reader.mdp.states
    if len({len(row) for row in rows}) != 1 or min(len(rows), len(rows[0])) < 2:
        return None
    cells = {(i, j): cell for i, row in enumerate(rows) for j, cell in enumerate(row)}
    if any(isinstance(cell, list | dict) for cell in cells.values()):
        return None
    if all(isinstance(s, tuple) and len(s) == 2 and all(map(is_integer, s)) for s in states):
        (top, bottom), (left, right) = ((min(x), max(x)) for x in zip(*states, strict=True))
        if (len(rows), len(rows[0])) != (bottom - top + 1, right - left + 1):
            return None
        entries = [cells.pop((i - top, j - left)) for i, j in states]
        _require_walls(cells, (top, left), reader)
    elif len(cells) == len(states):
        entries = list(cells.values())
    else:
        return None
    each = zip(states, entries, strict=True)
    return reader.in_order([_marked(state, entry, reader) for state, entry in each])


def _require_walls(cells: dict[tuple[int, int], Any], corner: Any, reader: Cells) -> None:
    for (i, j), cell in cells.items():
        is_filler = is_number(text := str(cell)) and not 0 < abs(number(text)) < float("inf")
        if _is_entry(cell, reader) and not (is_filler or text in ("-1", "None")):
            raise InputError(
                f"the grid has {shown(cell)} at {(i + corner[0], j + corner[1])}, which is no "
                "state. Its rows and columns are read as (row, column), from the top left."
            )


def _marked(state: Hashable, cell: Any, reader: Cells) -> Any:
    """A terminal state is often drawn as a letter."""
    if not reader.mdp.actions(state) and not _is_entry(cell, reader):
        return BLANKS[0]
    cell = _action(cell, reader) if reader.part == "policy" else cell
    return typed(cell) if type(cell) is str and reader.part == "values" else cell


class PolicyHasTimes(Exception):
    """No other reading of the file is tried after it."""


def read_rows(grid: Grid, cells: Cells) -> Any:
    if times := by_time(grid, cells):
        return of_stages([partial(read_table, each, cells) for each in times], cells)
    if cells.is_timed:
        raise InputError(
            "this is no policy for each time. Give a row for each time and a column for each "
            "state, or the columns time, state and action."
        )
    return read_table(grid, cells)


def refuse_first_decision(cells: Cells) -> None:
    """What `solve` gives for time 0 alone must not be judged as a policy for all times."""
    if cells.part == "policy" and (cells.mdp.horizon or 0) > 1:
        raise InputError("it has only the first decision. Give a policy for each time.")


def of_stages(stages: Sequence[Callable[[], Any]], cells: Cells) -> Any:
    """A table of all stages has a last one, without decisions. Time 0 may also stand alone."""
    if cells.part != "values" and len(stages) == (cells.mdp.horizon or 0) + 1:
        stages = stages[:-1]
    if cells.part == "policy" and not cells.is_timed:
        raise PolicyHasTimes
    return [read() for read in stages] if len(stages) > 1 or cells.is_timed else stages[0]()


def either(by_rows: Callable[[], Any], table: Callable[[], Table], cells: Cells) -> Any:
    """Mostly a row is a state. Where that gives no answer, the table may be stages or a grid."""
    try:
        usual, refusal = by_rows(), None
    except InputError as error:
        usual, refusal = None, error
    if refusal is None and (cells.part == "q" or cells.is_timed or _is_whole(usual, cells)):
        return usual
    other = None
    if cells.is_timed or stage_count(cells):
        other = read_times(table(), cells)
    if other is None and cells.part != "q" and not cells.is_timed:
        other = read_map(table(), cells)
    if other is None and refusal:
        raise refusal
    return usual if other is None else other


def _is_whole(answer: Any, cells: Cells) -> bool:
    if cells.part == "values" and any(isinstance(entry, list) for entry in answer):
        return False
    return isinstance(answer, dict) or len(answer) == len(cells.mdp.states)
