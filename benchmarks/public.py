"""PRISM and JANI models beside Storm's exact engine: `solve` and reading, and its check alone.

A folder lists its models in expected.json, each with `file`, `constants`, `query`, `timed` and
perhaps the published `value`. Without one, it takes those of benchmarks/prism.
"""

import json
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import exactdp
from benchmarks.timing import best_time

OWN = Path(__file__).parent / "prism"


def compare(folder, entry):
    """Print a line of the table, and return Storm's time over ours."""
    import stormpy

    from exactdp.formats.storm import build

    path, constants, query = folder / entry["file"], entry["constants"], entry["query"]
    rounds = []
    # The two take turns, so that a slow spell of the machine meets both.
    while len(rounds) < 5 and sum(map(sum, rounds)) < 20:
        building, (model, question) = best_time(partial(build, path, constants, query), runs=1)
        load = partial(exactdp.load, path, constants=constants, query=query)
        loading, mdp = best_time(load, runs=1)
        storm, result = best_time(partial(stormpy.model_checking, model, question), runs=2)
        # Each run gets a copy, which has none of the tables that the last one cached.
        copy = partial(mdp.with_sense, mdp.sense)
        ours, values = best_time(lambda m: list(exactdp.solve(m).values), copy, runs=2)
        rounds.append((building, loading, storm, ours))
    building, loading, storm, ours = map(min, zip(*rounds, strict=True))
    value = exactdp.as_text(values[mdp.index(mdp.initial[0])])
    if not value == str(result.get_value(model.initial_states[0])) == entry.get("value", value):
        raise SystemExit(f"The values of {path.name} differ")
    name = f"{path.stem} {constants}".strip()
    times = f"{building:.3f} | {loading:.3f} | {storm:.3f} | {ours:.3f}"
    print(f"| {name} | {len(values):,} | {times} | {storm / ours:.1f} |", flush=True)
    return storm / ours


def main(folder=OWN):
    print("| model | states | Storm builds | `load` | Storm checks | `solve` | ratio |")
    print("|---|---|---|---|---|---|---|")
    entries = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    ratios = [compare(folder, entry) for entry in entries if entry["timed"]]
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}")
