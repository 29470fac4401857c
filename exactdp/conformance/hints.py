"""Advice on a failure that is not about the answer itself."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from exactdp.conformance.average import AVERAGE
from exactdp.conformance.cases import (
    PlainModel,
    has_duplicates,
    has_endings,
    has_unequal_actions,
)
from exactdp.conformance.judging import (
    Finding,
    Kind,
)
from exactdp.conformance.layouts import is_shuffled
from exactdp.conformance.options import Options
from exactdp.diagnosis.evidence import SYMPTOMS

UNSTEADY: dict[Kind, str] = {
    "stateful": "In a fresh process the solver did not fail on this model. Look for a cache, a "
    "file, a global, a mutable default argument or, less likely, an unseeded random generator.",
    "random": "Given the same calls, the solver failed in one fresh process and not in another. "
    "Look for an unseeded random generator, or other outside input such as the clock or a file.",
}
FIRST_CALL = (
    "It fails only as the first call of a process, which is the call that a script makes, or else "
    "by chance. Look for a setting, a cache or an import that takes effect too late, or for an "
    "unseeded random generator."
)
_OF_CHAINS = {"periodic-chain", "several-recurrent-classes"}  # which may be a known limit


def hints(example: Finding, members: Sequence[Finding], options: Options) -> Iterator[str]:
    """Advice for when a failure may be a limit of the solver, or an error in describing it."""
    if example.kind in UNSTEADY:
        yield UNSTEADY[example.kind]
        return
    if example.reply.error == "TypeError ":  # raised by the call itself, in no frame of the solver
        call = f"solver({', '.join(example.problem.arguments)})"
        yield (
            f"In layout {options.layout!r} the call is {call}. "
            "Choose another `layout`, or wrap the solver in a lambda."
        )
        return
    if options.harsh and (irregularities := example.problem.irregularities):
        yield (
            f"This model has {' and '.join(sorted(irregularities))}. A solver for shortest paths "
            "need not take that: leave out harsh=True, or name such cases in `skip`."
        )
    cases = [finding.problem for finding in (example, *members)]
    if options.axes and all(np.isinf(problem.arguments["R"]).any() for problem in cases):
        yield (
            "In each of these cases R has an infinite entry, which marks an unavailable action. "
            "Differences of Q are then NaN. If unequal action sets are a known limit, pass "
            "equal_actions=True."
        )
        return
    has_others = options.episodic and len(options.listed_discounts or ()) > 1
    must_end = any(problem.mdp.criterion == "total" for problem in cases)
    limits: list[tuple[Callable[[PlainModel], bool], str, str]] = [
        (lambda d: not all(d.table), "a state without actions", "terminal_states=False"),
        (has_unequal_actions, "unequal action sets", "equal_actions=True"),
        (lambda d: is_shuffled(d, options), "unsorted pairs", "sorted_pairs=True"),
        (lambda d: not d.discount, "discount 0", "discounts=lambda g: g > 0"),
        (lambda d: d.discount == 1 and has_others, "discount 1", "episodic=False"),
        (lambda d: has_endings(d) and not must_end, "an ending", "endings=False"),
        (has_duplicates, "a repeated successor", "duplicates=False"),
        (partial(_is_beyond, "unichain"), "several recurrent classes", "chains='unichain'"),
        (
            partial(_is_beyond, "ergodic"),
            "a periodic chain or a transient state",
            "chains='ergodic'",
        ),
    ]
    names = {each.name for each in example.report.diagnoses}
    is_explained = bool(names - SYMPTOMS - _OF_CHAINS)
    for has, feature, option in limits if len(members) > 3 and not is_explained else ():
        if all(has(problem.model) for problem in cases):
            yield f"Each of these cases has {feature}. If that is a known limit, pass {option}."
            return


def _is_beyond(chains: Any, model: PlainModel) -> bool:
    return model.average and not AVERAGE.is_within_limits(model, Options(chains=chains))
