"""What `check` returns: the failures, as text and as data."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from textwrap import indent
from typing import Any

import numpy as np

from exactdp.conformance.cases import (
    plain_model,
)
from exactdp.conformance.judging import (
    Incident,
    Kind,
)
from exactdp.conformance.repair import Repair
from exactdp.documents import model_document
from exactdp.model.labels import listed
from exactdp.model.mdp import MDP
from exactdp.text import counted
from exactdp.verification.report import Report
from exactdp.verification.verdict import Verdict
from exactdp.verification.writing import table_lines

_MOST_ROWS = 20
_TITLES: dict[Kind, str] = {
    "wrong": "Wrong answer",
    "malformed": "Answer of the wrong form",
    "mutated": "Input changed",
    "crash": "Crash",
    "stateful": "Failure that depends on earlier calls",
    "random": "Failure by chance",
    "hang": "Hang",
}


@dataclass(frozen=True, repr=False, eq=False)
class Failure:
    """One cause, with the smallest model found that shows it."""

    kind: Kind
    mdp: MDP
    report: Report | Incident
    """On the answer to `mdp`. It keeps only the diagnoses that hold across the cases."""
    arguments: dict[str, Any]
    """What the solver was called with, by name."""
    cases: tuple[str, ...]
    """The names of all cases that failed in this way."""
    case: str
    """The case from which `mdp` was shrunk."""
    probes: str
    snippet: str
    hints: tuple[str, ...]
    repair: Repair | None = None
    """With `repair=True`, an edit of one line with which all cases pass, if one is found."""

    def __str__(self) -> str:
        lines = [
            f"{self.title}, such as {self.case!r}, which probes: {self.probes}.",
            self.model_text(),
            str(self.report),
            *self.hints,
            *([str(self.repair)] if self.repair else []),
            "To see it again:",
            "",
            indent(self.snippet.rstrip(), "    "),
        ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Failure: {self.kind}, {counted(len(self.cases), 'case')}, {self.mdp!r}>"

    def with_repair(self, found: Repair | str) -> "Failure":
        if isinstance(found, str):
            return replace(self, hints=(*self.hints, found))
        return replace(self, repair=found)

    @property
    def title(self) -> str:
        return f"{_TITLES[self.kind]} in {counted(len(self.cases), 'case')}"

    def model_text(self) -> str:
        model = plain_model(self.mdp)
        facts = {
            counted(len(model.table), "state"): True,
            f"discount {float(model.discount):.12g}": model.target is None and not model.average,
            f"horizon {model.horizon}": model.horizon is not None,
            f"terminal values {list(map(float, model.terminal_values))}": model.terminal,
            f"target {list(model.target or ())}": model.target,
            f"avoid {list(model.avoid)}": model.avoid,
            "average reward": model.average,
        }
        heading = f"Smallest model: {', '.join(fact for fact in facts if facts[fact])}."
        return "\n".join([heading, *self._outcomes(), *self._other_input()])

    def _outcomes(self) -> Iterator[str]:
        rows = [
            [str(s), str(a), f"{float(p):.12g}", str(t), f"{float(r):.12g}", "terminated" * ends]
            for s, actions in self.mdp.table().items()
            for a, outcomes in actions.items()
            for p, t, r, ends in outcomes
        ]
        R = np.asarray(self.arguments.get("R", ()))
        for mark in np.unique(R[np.isinf(R)]):  # arrays give every state every action
            rows += [
                [str(s), str(a), "1", str(s), str(mark), "unavailable"]
                for s, actions in enumerate(self.mdp.action_sets)
                for a in range(plain_model(self.mdp).width)
                if a not in actions
            ]
        rows.sort(key=lambda row: (int(row[0]), int(row[1])))
        if len(rows) <= _MOST_ROWS:
            yield from table_lines(["state", "action", "probability", "next", "reward", ""], rows)

    def _other_input(self) -> Iterator[str]:
        if "text" in self.arguments:
            yield f"On stdin: {self.arguments['text']}"
        if "policy" in self.arguments:
            choices = (np.asarray(choice).tolist() for choice in self.arguments["policy"])
            yield f"Policy to evaluate: {listed(choices)}"

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "case": self.case,
            "probes": self.probes,
            "cases": list(self.cases),
            "model": model_document(self.mdp),
            "report": self.report.to_json(),
            "hints": list(self.hints),
            "snippet": self.snippet,
            "repair": self.repair and asdict(self.repair),
        }


@dataclass(frozen=True, repr=False, eq=False)
class CheckResult(Verdict):
    failures: tuple[Failure, ...]
    """One for each cause. Hangs come last."""
    cases: tuple[str, ...]
    unfinished: tuple[str, ...]
    """The cases that were cut short or left out, for want of time or after a worker was lost."""
    source: str
    """Where the cases came from, and what was judged."""
    passed: tuple[str, ...] = field(kw_only=True)
    """The cases that were run, and passed."""
    budget: float | None = field(default=None, kw_only=True)

    @property
    def ok(self) -> bool:
        return not self.failures and bool(self.passed)

    @property
    def hangs(self) -> tuple[Failure, ...]:
        return tuple(failure for failure in self.failures if failure.kind == "hang")

    def __str__(self) -> str:
        cases = counted(len(self.cases), "case")
        if self.ok and not self.unfinished:
            return f"PASSED: {cases} ({self.source})."
        if self.ok:
            return f"PASSED: {len(self.passed):,} of {cases} ({self.source}).\n{self._left_out()}"
        failed = len({name for failure in self.failures for name in failure.cases})
        faults = counted(len(self.failures), "finding")
        lost = f"; {len(self.unfinished):,} more did not finish or never ran" * bool(
            self.unfinished
        )
        sections = [f"FAILED: {faults}, in {failed} of {cases}{lost} ({self.source})."]
        sections += [f"{k}. {failure}" for k, failure in enumerate(self.failures, 1)]
        return "\n\n".join(sections + [self._left_out()] * bool(self.unfinished))

    def _left_out(self) -> str:
        reason = "since they took too long or too much stack, or a worker had been lost before"
        if self.budget:
            reason = f"within the budget of {self.budget:g} s"
        count = counted(len(self.unfinished), "case")
        return (
            f"Cut short or not run, {reason}: {count}, which may fail: {listed(self.unfinished)}."
        )

    def to_json(self) -> dict[str, Any]:
        """The result as data for `json.dumps`."""
        return {
            "version": 1,
            "ok": self.ok,
            "source": self.source,
            "cases": len(self.cases),
            "unfinished": list(self.unfinished),
            "failures": [failure.to_json() for failure in self.failures],
        }
