"""`check`: choose the cases, call the solver, judge, group, shrink and report."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import partial
from time import time
from typing import Any, TypeVar

from exactdp.conformance.command import Command
from exactdp.conformance.grouping import Group, grouped
from exactdp.conformance.hints import FIRST_CALL, UNSTEADY, hints
from exactdp.conformance.judging import Finding, better_reading, findings
from exactdp.conformance.naming import name_of
from exactdp.conformance.options import IGNORED, PARTS, Options
from exactdp.conformance.pickling import Place
from exactdp.conformance.problems import Problem
from exactdp.conformance.repair import find_repair
from exactdp.conformance.result import CheckResult, Failure
from exactdp.conformance.shrinking import Counterexample, likely_predecessors, reproduce
from exactdp.conformance.snapshot import Stale, take_snapshot
from exactdp.conformance.snippets import snippet
from exactdp.conformance.suite import VERSION, Selection, around_constants, select
from exactdp.conformance.worker import Arguments, Job, Loadable, Reply, Runner
from exactdp.errors import InputError
from exactdp.exact.numbers import shown

_BATCH = 50  # cases in one task of an executor, which starts a worker for each task
_log = logging.getLogger("exactdp")
Result = TypeVar("Result")


def check(
    solver: Callable[..., Any],
    layout: str | None = None,
    returns: str | None = None,
    *,
    executor: Executor | None = None,
    **options: Any,
) -> CheckResult:
    """Run a solver on the suite and on seeded models, and shrink and name each failure.

    `layout` says how it is called, by default "gymnasium":

        "gymnasium"         solver(P, discount), with P[s][a] = [(p, next, reward, terminated)]
        "environment"       solver(env, discount), with env.P, env.nS, env.nA and the spaces
        "model"             solver(model, discount), with states, actions, transitions and reward
        "ast,sa", ...       solver(P, R, discount), with the axes of `MDP.from_arrays`
        "pairs"             solver(P, R, states, actions, discount)
        "mdp"               solver(mdp)

    With criterion="horizon", `horizon` follows the discount. With "reach", `target` takes its
    place, and with "average" nothing does. `terminal=True` or `avoid=True` appends that argument.

    `returns` lists what comes back, from values, policy, q and bias; by default "values,policy".

    What is asked: `criterion`, `evaluates`, `sense`, `sweeps`.
    How closely: `rtol`, `atol`, `up_to_constant`, `stops_at`, `precision`.
    The solver's limits: `discounts`, `equal_actions`, `terminal_states`, `endings`, `duplicates`,
    `sorted_pairs`, `max_states`, `max_actions`, `chains`.
    The cases: `episodic`, `harsh`, `examples`, `seed`, `skip`, `models`.
    The run: `timeout`, `warmup`, `budget`, `shrink`, `repair`, `executor`.
    """
    given = read_options(solver, layout, returns, options)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor is {shown(executor)}. Pass a concurrent.futures.Executor.")
    _log.info("Solving the cases exactly")
    started = time()
    selection = select(given)
    with closing(Trial(solver, selection, given, executor, started)) as trial:
        return trial.run(selection.problems, probes_constants=True)


def read_options(
    solver: object, layout: str | None, returns: str | None, options: dict[str, Any]
) -> Options:
    if not callable(solver):
        raise InputError(f"{shown(solver)} cannot be called. Pass the solver, not its result.")
    is_command = isinstance(solver, Command)
    if is_command and layout not in (None, "json"):
        raise InputError(f"A command reads JSON, not layout {shown(layout)}. Leave the layout out.")
    default = "json" if is_command else "gymnasium"
    return Options.of({"layout": layout or default, "returns": returns, **options})


class Trial:
    """One solver, with the worker or the executor that runs it."""

    def __init__(
        self,
        solver: Callable[..., Any] | Loadable,
        selection: Selection,
        given: Options,
        executor: Executor | None = None,
        started: float | None = None,
    ) -> None:
        self._deadline = (started or time()) + (given.budget or math.inf)
        self._solver, self._given, self._executor = solver, given, executor
        self._options, self._first = selection.options, selection.first_call
        self._stale: set[Place] = set()
        self._runner = self._new_runner()

    def _new_runner(self) -> Runner:
        solver = (
            take_snapshot(self._solver, self._stale) if callable(self._solver) else self._solver
        )
        return Runner(Job(solver, self._first.arguments, self._options, self._deadline))

    def close(self) -> None:
        self._runner.close()

    def run(self, problems: Sequence[Problem], probes_constants: bool = False) -> CheckResult:
        """Starts again if the worker turns out to hold other code than the caller.

        `probes_constants` adds the cases around the numbers in the solver's code.
        """
        while True:
            try:
                [first_reply] = self._each(Runner.first_reply, [()])
                constants = first_reply.constants if probes_constants else ()
                added = around_constants(constants, self._given)
                return self._run([*problems, *added], first_reply)
            except Stale as error:
                self._stale.update(error.places)
                self.close()
                self._runner = self._new_runner()

    def _run(self, problems: Sequence[Problem], first_reply: Reply) -> CheckResult:
        inputs = [(problem.arguments, problem.case.large) for problem in problems]
        batches = [(inputs[k : k + _BATCH],) for k in range(0, len(inputs), _BATCH)]
        replies: list[Reply | None] = []
        for batch in self._each(_run_cases, batches):
            replies += batch
            _log.info("Running the solver: %d of %d cases", len(replies), len(problems))
        answered = [
            (problem, reply or (first_reply if problem is self._first else None))
            for problem, reply in zip(problems, replies, strict=True)
        ]
        judged = self._judged({problem: reply for problem, reply in answered if reply})
        passed = [problem for problem, found in judged.items() if not found]
        groups = grouped([finding for found in judged.values() for finding in found], passed)
        _log.info("Shrinking what failed")
        tasks = [
            (group._replace(members=[]), likely_predecessors(group.simplest.problem, problems))
            for group in groups
        ]
        examples = list(self._each(reproduce, tasks))
        failures = list(map(self._failure, groups, examples))
        if self._first in passed:
            failures += self._first_call_failures(first_reply)
        failures.sort(key=lambda failure: failure.kind == "hang")
        failed = {name for failure in failures for name in failure.cases}
        if self._options.repair and failures:
            self.close()  # the search has its own workers, which may need this one's folder
            wrong = [problem for problem in problems if problem.case.name in failed]
            probes = partial(around_constants, options=self._given)
            found = find_repair(self._runner.job, self._first, dict(answered), wrong, probes)
            failures = [failure.with_repair(found) for failure in failures]
        return CheckResult(
            _with_one_stateful(failures),
            tuple(problem.case.name for problem in problems),
            tuple(problem.case.name for problem, reply in answered if reply is None),
            self._source(replies),
            budget=self._options.budget,
            passed=tuple(p.case.name for p in passed if p.case.name not in failed),
        )

    def _judged(self, replies: dict[Problem, Reply]) -> dict[Problem, list[Finding]]:
        options = self._options
        judged = {p: list(findings(p, reply, options)) for p, reply in replies.items()}
        found = [finding for each in judged.values() for finding in each]
        if advised := better_reading(replies, found, options):
            return {p: list(findings(p, reply, options, advised)) for p, reply in replies.items()}
        return judged

    def _first_call_failures(self, reply: Reply) -> Iterator[Failure]:
        """On a case that passes later. They are not shrunk: each try would take a new process."""
        for finding in findings(self._first, reply, self._options):
            finding = finding._replace(report=finding.report.with_diagnoses(()))
            failure = self._failure(Group([finding], finding, (), 0), Counterexample(finding))
            yield replace(failure, hints=(FIRST_CALL,))

    def _each(
        self, task: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """`task(runner, *call)` for each call, in order."""
        if self._executor is None:
            yield from (task(self._runner, *call) for call in calls)
            return
        job = self._runner.job
        futures = [self._executor.submit(_run_task, _Task(task, job, call)) for call in calls]
        try:
            yield from (future.result() for future in futures)
        except BaseException:
            for future in futures:
                future.cancel()
            raise

    def _failure(self, group: Group, example: Counterexample) -> Failure:
        finding, problem = example.finding, example.finding.problem
        if group.contrast and finding.kind not in UNSTEADY:
            finding = finding._replace(report=finding.report.with_diagnoses([group.contrast]))
        return Failure(
            kind=finding.kind,
            mdp=problem.mdp,
            report=finding.report,
            arguments=deepcopy(problem.arguments),
            cases=tuple(member.problem.case.name for member in group.members),
            case=problem.case.name,
            probes=problem.case.probes,
            snippet=snippet(example, name_of(self._solver), self._options),
            hints=tuple(hints(finding, group.members, self._options)),
        )

    def _source(self, replies: Sequence[Reply | None]) -> str:
        options = self._given
        parts = [part for part in options.parts if part != IGNORED]
        first = replies[0] and replies[0].answer
        if options.layout == "json" and options.returns is None and isinstance(first, dict):
            parts = [part for part in PARTS if part in first] or parts
        extras = f", {options.criterion}" * (options.criterion != "discounted")
        extras += ", episodic" * options.episodic + ", harsh" * options.harsh
        origin = f"suite {VERSION}{extras}, seed {options.seed}"
        return f"{origin if options.models is None else 'your models'}; {' and '.join(parts)}"


def _run_cases(runner: Runner, inputs: Sequence[tuple[Arguments, bool]]) -> list[Reply | None]:
    return [runner.run_case(*each) for each in inputs]


class _Task:
    """A task's arguments, in an object that Dask does not search for keys and nested tasks."""

    def __init__(self, task: Callable[..., Any], job: Job, call: tuple[Any, ...]) -> None:
        self.task, self.job, self.call = task, job, call


def _run_task(task: _Task) -> Any:
    with closing(Runner(task.job)) as runner:
        return task.task(runner, *task.call)


def _with_one_stateful(failures: list[Failure]) -> tuple[Failure, ...]:
    """Kept state shows as wrong answers and as crashes alike, but is one cause."""
    stateful = [failure for failure in failures if failure.kind == "stateful"]
    cases = tuple(dict.fromkeys(name for failure in stateful for name in failure.cases))
    return tuple(
        replace(failure, cases=cases) if failure in stateful else failure
        for failure in failures
        if failure not in stateful[1:]
    )
