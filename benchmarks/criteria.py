"""A horizon, a target and an average beside Storm's exact engine; and bounds at discount 1."""

from statistics import geometric_mean

import numpy as np
from scipy import sparse

import exactdp
from benchmarks import solving
from benchmarks.timing import best_time

MODELS = ["garnet-300", "grid-30", "queue-1000"]
QUESTIONS = ["horizon", "within", "reach", "average"]


def slippery_grid(side, dimensions):
    """The arguments of `from_pairs`: a step costs 1, goes astray 1 time in 5, and a corner ends."""
    shape, size, moves = (side,) * dimensions, side**dimensions, 2 * dimensions
    steps = np.vstack([np.eye(dimensions, dtype=int), -np.eye(dimensions, dtype=int)])
    cells = np.stack(np.unravel_index(np.arange(size - 1), shape), axis=1)
    targets = np.ravel_multi_index(np.moveaxis(cells[:, None] + steps, 2, 0), shape, mode="clip")
    chances = (np.eye(moves) * (4 * moves) + 1) / (5 * moves)
    pairs = (size - 1) * moves
    entries = np.arange(pairs).repeat(moves), targets.repeat(moves, axis=0).ravel()
    P = sparse.coo_array((np.tile(chances.ravel(), size - 1), entries), shape=(pairs, size))
    return P.tocsr(), np.ones(pairs), *np.divmod(np.arange(pairs), moves)


def sound_storm(P, R, states, _):
    """Storm's sound value iteration in doubles, at its default precision of 1e-6."""
    import tempfile
    from pathlib import Path

    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        lines = ["@type: MDP", "@parameters", "", "@reward_models", "r", "@nr_states"]
        lines += [str(P.shape[1]), "@nr_choices", str(len(R) + 1), "@model"]
        for row, state in enumerate(states.tolist()):
            if not row or states[row - 1] != state:
                lines.append(f"state {state} [0] init")
            cut = slice(P.indptr[row], P.indptr[row + 1])
            lines.append("\taction a [1]")
            lines += [f"\t\t{t} : {p}" for t, p in zip(P.indices[cut], P.data[cut], strict=True)]
        lines += [f"state {state + 1} [0] goal", "\taction a [0]", f"\t\t{state + 1} : 1\n"]
        (path := Path(folder, "model.drn")).write_text("\n".join(lines))
        model = stormpy.build_model_from_drn(str(path))
    environment = stormpy.Environment()
    environment.solver().force_soundness = True
    [question] = stormpy.parse_properties('Rmin=? [F "goal"]')
    return best_time(
        lambda: stormpy.model_checking(model, question, environment=environment), runs=1
    )[0]


def time_to_enclose(mdp):
    # Each run gets a copy, which has none of the tables that the last one cached.
    return best_time(lambda m: exactdp.enclose(m, 6), lambda: mdp.with_sense(mdp.sense), 2)[0]


def lake(side, holes):
    """A move slips to either side 1 time in 10. Holes and the goal absorb, and the goal pays."""
    goal, moves = side * side - 1, [(0, 1), (1, 0), (0, -1), (-1, 0)]
    absorbs = np.random.default_rng(0).random(goal + 1) < holes

    def outcome(s, direction, p):
        dy, dx = moves[direction % 4]
        y, x = (min(max(z, 0), side - 1) for z in (s // side + dy, s % side + dx))
        return p, y * side + x, 0

    return [
        [[(1, s, int(s == goal))]]
        if absorbs[s] or s == goal
        else [
            [outcome(s, a, "0.8"), outcome(s, a + 1, "0.1"), outcome(s, a - 1, "0.1")]
            for a in range(4)
        ]
        for s in range(goal + 1)
    ]


def lakes(side=200):
    print("\n| holes | at 0.999999 | reach | average |\n|---|---|---|---|")
    for holes in 0.01, 0.05, 0.1, 0.2:
        mdp = exactdp.MDP(lake(side, holes), 1)
        asked = mdp.with_discount("0.999999"), mdp.with_target(side**2 - 1), mdp.with_average()
        cells = " | ".join(f"{time_to_enclose(each):.2f}" for each in asked)
        print(f"| {holes:.0%} | {cells} |", flush=True)


def enclosures():
    print("| grid | states | at 0.999999 | total | reach | average | Storm, sound, total |")
    print("|---|---|---|---|---|---|---|")
    for side, dimensions in (200, 2), (46, 3):
        arrays = slippery_grid(side, dimensions)
        total = exactdp.MDP.from_pairs(*arrays, 1, sense="min")
        size = len(total.states)
        reach = total.with_sense("max").with_target(
            size - 1, avoid=np.random.default_rng(0).random(size) < 0.03
        )
        # For an average, the last corner pays and leads to the first.
        P, R, states, actions = arrays
        again = sparse.vstack([P, sparse.csr_array(([1.0], ([0], [0])), shape=(1, size))])
        laps = np.append(0 * R, 100), np.append(states, size - 1), np.append(actions, 0)
        average = exactdp.MDP.from_pairs(again, *laps).with_average()
        asked = [total.with_discount("0.999999"), total, reach, average]
        times = [*map(time_to_enclose, asked), sound_storm(*arrays)]
        cells = " | ".join(f"{seconds:.2f}" for seconds in times)
        print(f"| {' x '.join([str(side)] * dimensions)} | {size:,} | {cells} |", flush=True)


def main():
    names = [f"{model}:{question}" for question in QUESTIONS for model in MODELS]
    print(f"\nGeometric mean: {geometric_mean(solving.compare(names)):.0f}\n")
    enclosures()
    lakes()
