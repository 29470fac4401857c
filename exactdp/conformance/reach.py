"""The fixed cases of reachability: end components, states to avoid, and small probabilities."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from exactdp.conformance.cases import (
    Action,
    Case,
    Criterion,
    FixedRandom,
    PlainModel,
    asking_instead,
    case,
    end,
    go,
    keeping,
    with_variants,
)
from exactdp.conformance.discounted import adapted_cases, away_or_back, frozen_lake
from exactdp.conformance.options import Options
from exactdp.conformance.total import TOTAL, expected_steps

_GOAL, _TRAP = 0, 1
_EXITS = tuple(map(Fraction, ["0", "0", "0.2", "0.5", "0.25"]))


def _reaching(made: Case, *target: int, avoid: tuple[int, ...] = ()) -> Case:
    unpaid = made._replace(model=made.model.with_rewards(lambda reward: 0))
    return asking_instead(unpaid, discount=Fraction(1), target=target, avoid=avoid)


def _case(name: str, probes: str, table: Iterable[Iterable[Action]], *avoid: int) -> Case:
    """The states of the table are numbered from 2, after the goal and a trap."""
    made = case(name, probes, 1, [[go(_GOAL)], [go(_TRAP)], *table])
    return _reaching(made, _GOAL, avoid=avoid)


def _gamble(chance: Fraction | str) -> Action:
    return go(_GOAL, 0, chance) + go(_TRAP, 0, 1 - Fraction(chance))


def _loops() -> Iterator[Case]:
    yield _case("two-gambles", "nothing special", [[_gamble("0.3"), _gamble("0.6")]])
    probes = "a loop that ties with the way to the target, and never arrives"
    yield _case("wait-first", probes, [[go(2), _gamble("0.5")]])
    yield _case("wait-last", probes, [[_gamble("0.5"), go(2)]])
    yield _case("wait-around", probes, [[go(2), go(_GOAL), go(2)]])
    probes = "an end component, in which any larger value solves the equations too"
    table = [[go(3), _gamble("0.2"), go(4)], [go(2), go(4)], [go(3), _gamble("0.7"), go(2)]]
    yield _case("end-component", probes, table)
    walk = go(2, 0, "0.5") + go(3, 0, "0.5")
    yield _case("end-component-walk", probes, [[walk, _gamble("0.1")], [go(2), _gamble("0.4")]])
    probes = "a cycle from which the target cannot be reached"
    yield _case("cut-off", probes, [[go(3)], [go(2)], [go(2, 0, "0.5") + go(_GOAL, 0, "0.5")]])
    for chance in "0.1", "0.01":
        retry = go(2, 0, 1 - Fraction(chance)) + go(_GOAL, 0, chance)
        probes = "a target that is certain, but only in the limit"
        yield _case(f"retry-{chance}", probes, [[_gamble("0.999"), retry]])
    probes = "an episode of a thousand steps"
    slow = go(2, 0, "0.999") + go(_GOAL, 0, "0.0007") + go(_TRAP, 0, "0.0003")
    yield _case("slow-gamble", probes, [[slow]])
    for n in 4, 6, 8:
        inner = ([away_or_back(s, n)] for s in range(1, 2 * n))
        probes = "tiny changes, long before convergence"
        yield _reaching(case(f"haddad-monmege-{n}", probes, 1, [[go(0)], *inner, [go(2 * n)]]), 0)
    for n in 12, 56, 130:
        table = [[_gamble("0.1"), go(s + 1)] for s in range(2, n - 1)] + [[_gamble("0.9")]]
        yield _case(f"corridor-{n}", "a long way to a good chance", table)
    yield _reaching(frozen_lake()._replace(name="lake-goal"), 15, avoid=(9,))


def _several(count: int) -> Iterator[Case]:
    """Each member of the set decides a choice of its own, so that none can be left out."""
    members = range(2, 2 + 2 * count, 2)

    def table(onward: int) -> list[list[Action]]:
        return [state for s in members for state in ([go(onward)], [_gamble("0.5"), go(s)])]

    made = _case(f"targets-{count + 1}", "targets of which none leads to another", table(_TRAP))
    yield _reaching(made, _GOAL, *members)
    probes = "states to avoid, each on its own way to the target"
    yield _case(f"avoided-{count}", probes, table(_GOAL), *members)


def _sets() -> Iterator[Case]:
    table = [[go(1)], [go(2)], [go(2)]]
    yield _reaching(case("passing-target", "a target that is left again", 1, table), 1)
    table = [[go(1, 0, "0.2") + go(2, 0, "0.3") + go(3, 0, "0.5")], [go(3)], [go(1)], [go(3)]]
    yield _reaching(case("two-targets", "a target that leads to another", 1, table), 1, 2)
    table = [[go(0)], [go(1)], [go(0, 0, "0.3") + go(1, 0, "0.7")]]
    yield _reaching(case("either-target", "two targets that do not meet", 1, table), 0, 1)
    for count in 2, 3, 40:
        yield from _several(count)
    probes = "endings that name the target, and that name a state from which it is certain"
    yield _case("endings-by-name", probes, [[end(_GOAL, 0, "0.4") + end(3, 0, "0.6")], [go(_GOAL)]])
    probes = "the best way leads through a state to avoid"
    yield _case("detour", probes, [[go(3), _gamble("0.5")], [go(_GOAL)]], 3)
    yield _case("risk", probes, [[go(3, 0, "0.25") + go(_GOAL, 0, "0.75")], [go(2)]], 3)
    yield _case("avoided-target", "a target that is also to be avoided", [[_gamble("0.8")]], _GOAL)
    for digits in range(2, 8):
        rare = Fraction(3, 10**digits)
        table = [[_gamble(rare), _gamble(2 * rare)], [_gamble(1 - rare)], [_gamble(rare)]]
        made = _case(f"chance-3e-{digits}", "probabilities next to 0 and to 1", table)
        yield made._replace(shallow=True)


def _cases(options: Options) -> list[Case]:
    own = [
        each if options.avoid else asking_instead(each, avoid=()) for each in (*_loops(), *_sets())
    ]
    return with_variants([*own, *adapted_cases(_adapt, options)])


def _adapt(other: Case, options: Options) -> Case | None:
    """Some actions get a chance of a new goal or a new trap. The rest may form end components."""
    if other.shallow or other.harsh:  # what they probe is in the rewards
        return None
    random, model = FixedRandom(other.name), other.model
    goal, trap = len(model.table), len(model.table) + 1

    def with_exit(action: Action) -> Action:
        if not (chance := random.pick(_EXITS)):
            return action
        rest = (o._replace(probability=o.probability * (1 - chance)) for o in action)
        share = Fraction(random.pick(["0", "1", "0.4", "0.7"]))
        exits = go(goal, 0, chance * share) + go(trap, 0, chance * (1 - share))
        return *rest, *(outcome for outcome in exits if outcome.probability)

    last = [go(random.pick([goal, trap, 0]))], [go(trap)]
    model = model.with_table([*model.with_actions(with_exit).table, *last])
    # At least half of the old states stay open, with what they probe.
    marked = random.shuffled(goal)[: min(goal // 2, random.below(7))]
    split = random.below(len(marked) + 1)
    avoid = tuple(marked[split:]) if options.avoid else ()
    made = _reaching(other._replace(model=model), goal, *marked[:split], avoid=avoid)
    return made._replace(model=keeping(made.model, random.shuffled(trap + 1)))


def _parameters(model: PlainModel, options: Options) -> dict[str, Any]:
    avoid = {"avoid": list(model.avoid)} if options.avoid else {}
    return {"target": list(model.target or ()), **avoid}


REACH = Criterion(
    cases=_cases,
    adapt=_adapt,
    effective_horizon=expected_steps,
    least_gap=1e-5,
    loop_faults=TOTAL.loop_faults,
    parameters=_parameters,
)
