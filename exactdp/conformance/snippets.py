"""Code that shows a failure again."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from exactdp.conformance.judging import (
    Finding,
    absolute_tolerance,
    answer_parts,
    is_by_pair,
    is_by_time,
)
from exactdp.conformance.layouts import float_table
from exactdp.conformance.naming import SolverName
from exactdp.conformance.options import IGNORED, Options
from exactdp.conformance.problems import Problem
from exactdp.conformance.shrinking import Counterexample
from exactdp.conformance.wrappers import WRAPPERS
from exactdp.exact.numbers import as_text
from exactdp.verification.report import Report

_WIDTH = 88
_MOST_CELLS = 400  # beyond which a sparse table is shorter than the arrays
_OF_THE_SUITE = "discounts", "examples", "seed", "skip", "models", "shrink", "budget", "repair"


def snippet(example: Counterexample, name: SolverName, options: Options) -> str:
    """A plain call where that shows the fault, so that a debugger can follow it; else `check`."""
    finding = example.finding
    problems = [*(example.earlier or ()), finding.problem]
    is_plain = (
        finding.kind in ("wrong", "crash", "stateful")
        and example.earlier is not None
        and (isinstance(finding.report, Report) or finding.reply.status != "returned")
        and options.layout != "json"
        and not _has_one_policy_for_all_times(finding, options)
        and not (options.sweeps and (options.parts != ("values",) or options.layout == "mdp"))
        and not (finding.reply.is_fatal or finding.reply.changed)
        and not finding.reply.error.startswith("SystemExit")
        and not (
            isinstance(finding.reply.answer, dict) and options.parts[0] in finding.reply.answer
        )
        and all(getattr(p.arguments.get("P"), "size", 0) <= _MOST_CELLS for p in problems)
    )
    if is_plain:
        body = list(_plain_call(problems, name.expression, options, finding))
    else:
        body = list(_check_call([] if example.earlier is None else problems, name, options))
    imports = ["import numpy as np"] * any("np.array(" in line for line in body)
    imports.append("import exactdp")
    if is_plain and options.layout in WRAPPERS:
        wrapper = WRAPPERS[options.layout][1]
        imports.append(f"from {wrapper.__module__} import {wrapper.__name__}")
    return "\n".join([*imports, *filter(None, [name.preamble]), "", *body, ""])


def _has_one_policy_for_all_times(finding: Finding, options: Options) -> bool:
    """If so, the mended solver may return a table, which `verify` takes under another name."""
    if options.criterion != "horizon" or "policy" not in options.parts:
        return False
    has_answer = isinstance(finding.report, Report)
    policy = has_answer and answer_parts(finding.reply.answer, options)["policy"]
    return not is_by_time(policy, finding.problem)


def _plain_call(
    problems: list[Problem], solver: str, options: Options, finding: Finding
) -> Iterator[str]:
    answer = finding.reply.status == "returned" and answer_parts(finding.reply.answer, options)
    by_time = answer and is_by_time(answer.get("policy"), finding.problem)
    parts = ["policies" if by_time and part == "policy" else part for part in options.parts]
    for problem in problems:
        yield from _inputs(problem, options)
        call = f"{solver}({', '.join(problem.arguments)})"
        is_last = problem is problems[-1]
        yield f"{', '.join(parts)} = {call}" if is_last else f"{call}  # an earlier call\n"
    if answer and is_by_pair(answer.get("q"), finding.problem):
        yield "q = dict(zip(zip(states.tolist(), actions.tolist()), q))"
    keywords = [f"{part}={part}" for part in parts if part != IGNORED]
    keywords += ["under=policy"] * bool(options.evaluates)
    if any(actions != range(len(actions)) for actions in problems[-1].mdp.action_sets):
        keywords.append("by='label'")
    if finding.problem.allowance(options):
        atol = absolute_tolerance(finding.problem, options, getattr(finding.report, "kind", ""))
        options = replace(options, atol=float(atol))
    keywords += _keywords(options, lambda name: name in ("rtol", "atol", "up_to_constant"))
    yield f"exactdp.verify(mdp, {', '.join(keywords)}).raise_if_failed()"


def _inputs(problem: Problem, options: Options) -> Iterator[str]:
    """Code for the solver's arguments, and for `mdp`."""
    given: dict[str, Any] = {"P": float_table(problem.model)} if options.is_table else {}
    given |= problem.arguments
    if options.layout == "mdp" and problem.mdp.criterion not in ("reach", "average"):
        given["discount"] = float(problem.model.discount)
    wrapped, wrapper = WRAPPERS.get(options.layout, ("", dict))
    for name, item in given.items():
        if name != "mdp":
            yield f"{name} = {f'{wrapper.__name__}(P)' if name == wrapped else _literal(item)}"
    rest = ", discount" * ("discount" in given)
    if options.axes:
        made = f".from_arrays(P, R{rest}, axes={options.layout!r}"
    else:
        made = f"(P{rest}" if options.is_table else f".from_pairs(P, R, states, actions{rest}"
    sense = ", sense='min'" * (options.sense == "min")
    sweeps = f".with_horizon({options.sweeps})" * bool(options.sweeps)
    yield f"mdp = exactdp.MDP{made}{sense}){_meaning(problem)}{sweeps}"


def _check_call(problems: list[Problem], name: SolverName, options: Options) -> Iterator[str]:
    sense = ", sense='min'" * (options.sense == "min")
    keywords = _keywords(options, lambda name: name not in _OF_THE_SUITE)
    if problems:
        yield "models = []"
        keywords = ["models=models", *keywords, "shrink=False"]
    else:
        keywords += _keywords(options, lambda name: name in ("examples", "seed", "skip"))
        if options.criterion in ("discounted", "horizon"):
            keywords.append(f"discounts={list(map(as_text, options.listed_discounts or ()))}")
    for problem in problems:
        yield f"P = {_literal(float_table(problem.model))}"
        model = f"exactdp.MDP(P, {float(problem.model.discount)!r}{sense}){_meaning(problem)}"
        yield f"models.append({model})"
    yield f"exactdp.check({', '.join([name.expression, *keywords])}).raise_if_failed()"


def _meaning(problem: Problem) -> str:
    calls = problem.model.question().items()
    return "".join(f".{method}({', '.join(map(repr, given))})" for method, given in calls)


def _keywords(options: Options, is_wanted: Callable[[str], bool]) -> list[str]:
    changed = {
        option.name: value
        for option in fields(options)
        if is_wanted(option.name) and (value := getattr(options, option.name)) != option.default
    }
    plain = bool, int, float, str, tuple, list
    return [f"{k}={(v if type(v) in plain else str(v))!r}" for k, v in changed.items()]


def _literal(item: Any) -> str:
    """On one line if that is short, else with one state to a line."""
    if isinstance(item, np.ndarray):
        return f"np.array({_literal(item.tolist())})".replace("inf", "np.inf")
    if len(repr(item)) < _WIDTH - 15:
        return repr(item)
    if isinstance(item, dict):
        return "{\n" + "".join(f"    {key}: {row!r},\n" for key, row in item.items()) + "}"
    return "[\n" + "".join(f"    {row!r},\n" for row in item) + "]"
