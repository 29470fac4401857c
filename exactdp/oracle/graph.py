"""Where a process can go and where it can stay, whatever the probabilities are."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.model.rows import SMALL, Rows
from exactdp.oracle import loops

TINY = 24
"""Up to this many states, solving them all at once costs less than telling them apart."""


class Blocks(NamedTuple):
    """Each state's component; the states by component, sinks first; the offsets that cut those."""

    component: Indices
    order: Indices
    offsets: Indices


_BLOCKS: WeakKeyDictionary[Rows, Blocks] = WeakKeyDictionary()


def in_blocks(rows: Rows, used: Mask | None = None) -> Blocks:
    """The strongly connected components of a large model, or of the used rows."""
    if used is None and rows in _BLOCKS:
        return _BLOCKS[rows]
    # Those of a part lie within those of the whole, so mostly few states need a search.
    if whole := rows.whole if used is None else rows:
        _, order, offsets = coarse = in_blocks(whole)
        if len(offsets) > rows.size:
            return coarse
    else:
        order, offsets = np.arange(rows.size)[::-1].copy(), np.array([0, rows.size])
    blocks = Blocks(*loops.compiled(loops.strong_components)(*_edges(rows, used), order, offsets))
    return _BLOCKS.setdefault(rows, blocks) if used is None else blocks


def _edges(rows: Rows, used: Mask | None) -> tuple[Indices, Indices, Mask]:
    """The graph of the states in compressed rows, and which of its entries count."""
    matrix = rows.matrix
    live = matrix.live if used is None else matrix.live & used[matrix.owner]
    return matrix.indptr[rows.indptr], matrix.indices, live


def _is_large(rows: Rows) -> bool:
    return loops.compiling_pays(len((rows.whole or rows).matrix.indices))


def topological_ranks(rows: Rows) -> Indices | None:
    """For a large model whose only cycles are self-loops, ranks by which every move descends."""
    if not _is_large(rows):
        return None
    component, _, offsets = in_blocks(rows.whole or rows)
    return component if len(offsets) > rows.size else None


def components(rows: Rows, used: Mask | None = None, directed: bool = True) -> Indices:
    """Each state's strongly connected component. No used row leads to a higher number."""
    if directed and _is_large(rows):
        return in_blocks(rows, used).component
    indptr, _, live = _edges(rows, used)
    if rows.size <= SMALL:
        reach = np.eye(rows.size, dtype=np.float32)
        reach[integers.owners(indptr)[live], rows.matrix.indices[live]] = 1
        reach = reach if directed else reach + reach.T
        for _ in range((rows.size - 1).bit_length()):
            reach = np.minimum(reach @ reach, 1)
        # An earlier component reaches fewer states. Its first state tells it from its equals.
        key = reach.sum(axis=1) * rows.size + (reach * reach.T).argmax(axis=1)
        return np.asarray(np.unique(key, return_inverse=True)[1])

    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    shape = rows.size, rows.size
    graph: Any = csr_array((live, rows.matrix.indices, indptr), shape=shape, copy=True)
    graph.sum_duplicates()  # scipy's search relies on that
    graph.eliminate_zeros()
    # Pearce's algorithm numbers components as it completes them. A test pins that.
    return connected_components(graph, directed, connection="strong")[1].astype(np.intp)


def leaders(component: Indices) -> Indices:
    """For each state, the first of its component."""
    return np.unique(component, return_index=True)[1][component]


def acyclic_states(rows: Rows, used: Mask | None = None) -> Mask | None:
    """The states that no used rows put on a cycle with others, if there are any."""
    if rows.size <= TINY:
        return None
    component = components(rows, used)
    alone: Mask = np.bincount(component)[component] == 1
    return alone if alone.any() else None


class EndComponents(NamedTuple):
    """The largest sets of states in which a policy can stay for ever, and visit all of them."""

    inside: Mask
    """The rows that stay in their component."""
    leader: Indices
    """For each state, the first one of its component; itself if it is in none."""


_INSIDE: WeakKeyDictionary[Rows, Mask] = WeakKeyDictionary()
"""The rows in any end component, where known. Mostly they are few, and later searches short."""


def end_components(rows: Rows, used: Mask) -> EndComponents:
    """The maximal end components of the used rows (de Alfaro, 1997)."""
    leader, uses_all = np.arange(rows.size), used.all()
    if not (used := used & _INSIDE.get(rows, ~rows.ends)).any():
        return EndComponents(used, leader)
    # A row that only returns to its state would stop each round after that one state.
    still = used & ~rows.moves
    moving = used & ~still & (topological_ranks(rows) is None)
    is_coarse = _is_large(rows)  # then the first round takes the components that are known
    while moving.any():
        component = components(rows, None if is_coarse else moving)
        if not (leaving := moving & rows.leaves(component)).any() and not is_coarse:
            leader = leaders(component)
            break
        moving, is_coarse = moving & ~leaving, False
        count = np.bincount(rows.owner[moving], minlength=rows.size)
        if (moving & rows.leads_to(count == 0)).any():
            moving &= ~rows.leads_to(attract(rows, moving, count).reached)
    if uses_all:
        _INSIDE[rows] = still | moving
    return EndComponents(still | moving, leader)


class Attraction(NamedTuple):
    rank: Indices
    """When each state was reached; the number of states if it never was."""
    via: Indices
    """The row by which it was, if any."""

    @property
    def reached(self) -> Mask:
        return self.rank < len(self.rank)


def attract(
    rows: Rows, used: Mask, need: Array, seeds: Mask | None = None, leader: Indices | None = None
) -> Attraction:
    """Search backwards: state s is reached once `need[s]` of its used rows have fired.

    A row fires if it is one of the `seeds`, or may lead to a state that was reached. States
    that have one `leader` count as that state.
    """
    entries = (rows.matrix.live & used[rows.matrix.owner]).nonzero()[0]
    owner, target, missing = rows.owner, rows.matrix.indices[entries], need.astype(np.intp)
    if leader is not None:
        owner, target = leader[owner], leader[target]
        missing[leader != np.arange(rows.size)] = -1
    fired = np.flatnonzero(False if seeds is None else seeds & used)
    via, rank = rows.indptr[:-1].copy(), np.full(rows.size, rows.size)
    if len(fired) or not missing.all():
        pays = loops.compiling_pays(len(entries) + rows.size)
        search = loops.compiled(loops.attractor) if pays else loops.attractor
        order = search(owner, rows.matrix.owner[entries], target, fired, missing, via)
        rank[order] = np.arange(len(order))
    return Attraction(rank if leader is None else rank[leader], via)


def way_to(rows: Rows, used: Mask, goal: Mask) -> Attraction:
    """The states from which used rows can lead to a `goal` row, and a shortest way there."""
    if not (goal & used).any():
        return Attraction(np.full(rows.size, rows.size), rows.indptr[:-1].copy())
    return attract(rows, used, np.ones(rows.size, dtype=np.intp), goal)


def distances(source: Indices, target: Indices, goal: Mask, most: int) -> Indices:
    """The fewest moves from `source[k]` to `target[k]` that lead to a goal, capped at `most`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    ends = target.astype(np.int32), source.astype(np.int32)
    backwards = csr_array((np.ones(len(source)), ends), shape=(len(goal), len(goal)))
    found = dijkstra(
        backwards, indices=np.flatnonzero(goal), unweighted=True, limit=most, min_only=True
    )
    return np.asarray(np.minimum(found, most), dtype=np.intp)


def forced(
    rows: Rows, exits: Mask, leader: Indices, spared: Mask, seeds: Mask | None
) -> Attraction:
    """The end components, not `spared`, all of whose `exits` may lead to an earlier one."""
    need = np.bincount(leader[rows.owner[exits]], minlength=rows.size)
    need[leader[spared]] = -1
    return attract(rows, exits, need, seeds, leader)


def ranks(rows: Rows, used: Mask, trap: Mask | None) -> Indices:
    """An order in which a used row either stays in its end component, or may end or descend.

    Given a `trap`, it must descend within that; ending does not count.
    """
    if not used.any():
        return np.zeros(rows.size, dtype=np.intp)
    if (rank := topological_ranks(rows)) is not None:
        return rank
    if trap is None:  # mostly no end component has two states, and then one search is enough
        exits = used & (rows.ends | rows.moves)
        order = attract(rows, exits, np.bincount(rows.owner[exits], minlength=rows.size), rows.ends)
        if order.reached.all():
            return order.rank
    inside, leader = end_components(rows, used)
    spared, seeds = (np.zeros(rows.size, bool), rows.ends) if trap is None else (~trap, None)
    return forced(rows, used & ~inside, leader, spared, seeds).rank


def ending_policy(rows: Rows, used: Mask, may_rest: Mask) -> Indices:
    """A used row for each state, so that runs surely end; else may end; else rest in a loop.

    The used rows attain the values. So all policies of them end alike if none can loop, or if the
    values are the probability of an end and each loop has one state.
    """
    if len(used) == rows.size:
        return rows.indptr[:-1]
    inside, leader = end_components(rows, used)
    if not inside.any() or (not (inside & rows.moves).any() and _pays_for_ending(rows)):
        return integers.first_largest(2 * used - inside, rows.indptr)
    unsure = forced(rows, used & ~inside, leader, np.zeros(rows.size, dtype=bool), None).reached
    way = way_to(rows, used & (unsure[rows.owner] | ~rows.leads_to(unsure)), rows.ends)
    if way.reached.all():
        return way.via
    endless = ~way.reached[rows.owner]
    resting = end_components(rows, inside & endless & may_rest[rows.owner]).inside
    return np.where(way.reached, way.via, way_to(rows, used & endless, resting).via)


def _pays_for_ending(rows: Rows) -> bool:
    return rows.endless_sign == 0 and np.array_equal(rows.reward, rows.ending)


def recurrent_states(process: Rows) -> tuple[Mask, Indices]:
    """The states that a process, once there, visits for ever; and each state's component."""
    component = components(process)
    is_open = np.bincount(component, process.ends | process.leaves(component)) > 0
    return ~is_open[component], component
