"""The fixed cases of average reward, and the classes of chains that a solver may be limited to."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from exactdp.conformance.cases import (
    Action,
    Case,
    Criterion,
    FixedRandom,
    PlainModel,
    asking_instead,
    case,
    end,
    expected_reward,
    go,
    has_endings,
    merged,
    with_variants,
)
from exactdp.conformance.discounted import adapted_cases
from exactdp.conformance.options import Options
from exactdp.model.data import Policy
from exactdp.solutions import Evaluation

_MOST_STATES = 40  # of a case that is adapted, since its ring mixes ever more slowly


def _case(name: str, probes: str, table: Iterable[Iterable[Action]]) -> Case:
    return asking_instead(case(name, probes, 1, table), average=True)


def _lazy(s: int, t: int, reward: int, leaves: str = "0.5") -> Action:
    return go(s, reward, 1 - Fraction(leaves)) + go(t, reward, leaves)


def _ergodic() -> Iterator[Case]:
    yield _case("one-rate", "one state, whose gain is its best reward", [[go(0, 1), go(0, 3)]])
    probes = "states whose rewards and biases all differ from the gain"
    yield _case("reference", probes, [[_lazy(s, (s + 1) % 3, r)] for s, r in enumerate((9, -4, 2))])
    probes = "a smaller reward now, for more time in a better state"
    table = [[_lazy(0, 1, 2, "0.1"), _lazy(0, 1, 0, "0.9")], [_lazy(1, 0, 9, "0.2")] * 2]
    yield _case("move-on", probes, table)
    for leaves in "0.01", "0.001":
        table = [[_lazy(0, 1, 1, leaves)], [_lazy(1, 0, 4, leaves)]]
        yield _case(f"mixing-{leaves}", "two states that rarely meet", table)
    probes = "a choice that any discount up to 0.99 gets wrong"
    table = [[_lazy(0, 1, 1, "0.001"), _lazy(0, 1, 0, "0.01")], [_lazy(1, 0, 3, "0.002")] * 2]
    yield _case("far-sighted", probes, table)


def _unichain() -> Iterator[Case]:
    for period in 2, 3, 4, 5:
        table = [[go((s + 1) % period, s * s + 1)] for s in range(period)]
        # Beside state 1 stands a twin, so that the values differ after whole periods too.
        table = [[go(1, 1, "0.5") + go(period, 1, "0.5")], *table[1:], [go(2 % period, 9)]]
        yield _case(f"period-{period}", "a periodic chain, on which plain sweeps swing", table)
    probes = "a choice between cycles of two lengths"
    yield _case("two-cycles", probes, [[go(1, 1), go(2)], [go(0, 4)], [go(3, 9)], [go(0, 1)]])
    for name, s in ("first", 0), ("last", 1):
        state = {s: [go(1 - s, 50), _lazy(s, 1 - s, 70)], 1 - s: [go(1 - s, 1), go(1 - s, 2)]}
        probes = "a transient state with a large reward, as a reference state might be"
        yield _case(f"transient-{name}", probes, [state[0], state[1]])
    probes = "a state that only one policy visits"
    table = [[go(0, 2), _lazy(0, 1, 1)], [_lazy(1, 0, 7), go(0, 8)]]
    yield _case("sometimes-transient", probes, table)
    probes = "an ending, after which nothing is paid"
    yield _case("ending-gain", probes, [[go(0, 5, "0.5") + end(0, 5, "0.5")]])


def _multichain() -> Iterator[Case]:
    yield _case("two-classes", "recurrent classes of different gains", [[go(0, 1)], [go(1, 3)]])
    probes = "recurrent classes of one gain"
    yield _case("equal-classes", probes, [[go(0, 2)], [go(1, 2)], [go(0, 1), go(1, 5)]])
    probes = "a large reward now, or a better class for ever"
    yield _case("class-choice", probes, [[go(1, 30), go(2, -5)], [go(1, 1)], [go(2, 2)]])
    yield _case("class-choice-last", probes, [[go(0, 2)], [go(1, 1)], [go(0, -5), go(1, 30)]])
    probes = "a gain that mixes those of two classes"
    table = [[go(1, 0, "0.3") + go(2, 0, "0.7"), go(0, 3)], [go(1, -2)], [go(2, 6)]]
    yield _case("mixed-gain", probes, table)
    probes = "one optimal gain, although some policies have two classes"
    yield _case("communicating", probes, [[go(0, 3), go(1)], [go(1, 4), go(0)]])
    probes = "a periodic class beside another"
    yield _case("periodic-class", probes, [[go(1, 5)], [go(0, -1)], [go(2, 1), go(0, -3)], [go(3)]])
    probes = "an ending that is better than a costly loop"
    yield _case("ending-or-loop", probes, [[go(0, -1), end(0, -9)], [go(1, 1), end(1, 9)]])


def _cases(options: Options) -> list[Case]:
    return with_variants(
        [*_ergodic(), *_unichain(), *_multichain(), *adapted_cases(_adapt, options)]
    )


def _adapt(other: Case, options: Options) -> Case | None:
    """It is made ergodic, or unichain, or left as it is, as far as the solver's limit allows."""
    model, size = other.model, len(other.model.table)
    if size > _MOST_STATES or other.harsh:
        return None
    kinds = ["ergodic", "unichain", "any", "any"]
    kind = FixedRandom(other.name).pick(kinds[: kinds.index(options.chains) + 1])

    def mixed(s: int, action: Action) -> Action:
        forced = [s, (s + 1) % size, 0, 0] if kind == "ergodic" else [s // 2] * 2
        kept, reward = 1 - Fraction(len(forced), 10), expected_reward(action)
        own = (o._replace(probability=o.probability * kept, terminated=False) for o in action)
        return *own, *merged(tuple(go(t, round(reward, 6), "0.1")[0] for t in forced))

    if kind != "any":
        model = model.with_table(
            [action and mixed(s, action) for action in state or [go(s)]]
            for s, state in enumerate(model.table)
        )
    model = model._replace(discount=Fraction(1), average=True)
    return other._replace(model=model, shallow=False)


def _is_within_limits(model: PlainModel, options: Options) -> bool:
    """Whether every policy surely has such a chain. To decide it exactly is NP-hard.

    A chain has one recurrent class if some state is reached from all, and is irreducible if each
    is. A state that may always stay where it is then makes it aperiodic.
    """
    if options.chains == "any":
        return True
    ended = len(model.table)
    graph = [
        [{ended if ends else t for p, t, _, ends in action if p} for action in state if action]
        or [{ended}]
        for state in model.table
    ]
    if has_endings(model) or not all(model.table):
        graph.append([{ended}])
    is_reached = (_no_policy_avoids(t, graph) for t in range(len(graph)))
    if options.chains == "unichain":
        return any(is_reached)
    may_stay = any(all(s in action for action in state) for s, state in enumerate(graph))
    return may_stay and all(is_reached)


def _no_policy_avoids(state: int, graph: list[list[set[int]]]) -> bool:
    reaching = {state}
    while more := {
        s
        for s, actions in enumerate(graph)
        if s not in reaching and all(action & reaching for action in actions)
    }:
        reaching |= more
    return len(reaching) == len(graph)


def _mixing_time(exact: Evaluation, policy: Policy | None) -> float:
    """About the steps over which a head start adds up: the bias, in units of the largest reward."""
    bias, rows = np.asarray(exact.bias, float), exact.mdp.rows
    largest = float(abs(np.asarray(rows.reward / rows.scale, float)).max())
    return 1 + float(np.ptp(bias)) / (largest or 1)


AVERAGE = Criterion(
    cases=_cases,
    adapt=_adapt,
    effective_horizon=_mixing_time,
    least_gap=1e-6,
    parameters=lambda model, options: {},
    is_within_limits=_is_within_limits,
    # A half step that changes h by at most θ leaves d = T h − h a span of 4 θ. The gain lies
    # between min d and max d, and so does that of a greedy policy (Odoni, 1969).
    least_stop_error=4,
)
