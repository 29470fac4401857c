"""A student's result, in words for the student: no seeds, no names of cases and no options."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path
from typing import Literal, NamedTuple

from exactdp.conformance.hints import FIRST_CALL, UNSTEADY
from exactdp.conformance.judging import Incident
from exactdp.conformance.options import IGNORED, Options
from exactdp.conformance.result import CheckResult, Failure
from exactdp.conformance.worker import Reply
from exactdp.grading.loading import Program
from exactdp.text import counted

_OPTION = "|".join(option.name for option in fields(Options))
_NAMES_AN_OPTION = re.compile(rf"\b({_OPTION}|by)=|`({_OPTION})`|\b[ar]tol\b")
_FRAME = re.compile(r'^  File "(.*)", line .*\n(?:    .*\n)*', re.M)


class Remark(NamedTuple):
    cause: str
    """A short name, such as `ignores-terminated` or `missing-file`."""
    title: str
    text: str


FLAGGED = Remark(
    "imports-exactdp",
    "Flagged for review",
    "Your code imports exactdp, which is what grades it. The score takes no account of that.",
)


@dataclass(frozen=True)
class Grade:
    student: str
    passed: int
    cases: int
    remarks: tuple[Remark, ...]
    scope: str = ""
    """Which file was graded, and which of its lines were skipped."""

    @property
    def score(self) -> Fraction:
        """The share of all cases that were run and passed."""
        return Fraction(self.passed, self.cases)

    @property
    def verdict(self) -> Literal["passed", "failed"]:
        return "passed" if self.passed == self.cases else "failed"

    @property
    def diagnosis(self) -> str:
        return "; ".join(dict.fromkeys(remark.cause for remark in self.remarks))

    @property
    def summary(self) -> str:
        share = "all" if self.verdict == "passed" else f"{self.passed:,} of"
        return f"Your code passed {share} {counted(self.cases, 'test model')}."

    @property
    def feedback(self) -> str:
        """In Markdown. What a student's code can have written stands in a block of code."""
        sections = [f"# {self.verdict.capitalize()}", self.summary]
        scope = [Remark("", "What was graded", self.scope)] * bool(self.scope)
        for _, title, text in (*scope, *self.remarks):
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"
            sections += [f"## {title}", f"{fence}text\n{text}\n{fence}"]
        return "\n\n".join(sections) + "\n"


def on_scope(program: Program) -> str:
    """Every worker has noted the same lines."""
    text = program.skipped.read_text("utf-8", "replace") if program.skipped.exists() else ""
    skipped = dict.fromkeys(text.splitlines())
    lines = [f"File: {program.main}", *["Skipped, with the names that they set:"] * bool(skipped)]
    return _own_frames("\n".join([*lines, *skipped]), program.folder)


def on_loading(reply: Reply, folder: Path) -> Remark:
    cure = 'Put demonstrations and training under `if __name__ == "__main__":`.'
    if reply.status == "hung":
        cause, text = "hang-at-import", f"Importing your file took too long. {cure}"
    elif reply.status == "died" or reply.error.startswith("SystemExit"):
        cause, text = "exit-at-import", f"Importing your file ended the program. {cure}"
    else:
        cause, text = "import-error", "Importing your file raised an exception:"
    return Remark(cause, "No model was run", _own_frames(f"{text}\n{reply.text}", folder))


def on_result(result: CheckResult, options: Options, folder: Path) -> Iterator[Remark]:
    for failure in result.failures:
        cause = "; ".join(each.name for each in failure.report.diagnoses) or failure.kind
        lines = [failure.model_text(), "", _what_happened(failure, options)]
        lines += [hint for hint in failure.hints if hint in (FIRST_CALL, *UNSTEADY.values())]
        lines += [str(failure.repair)] if failure.repair else []
        yield Remark(cause, failure.title, _own_frames("\n".join(lines), folder))
    if lost := len(result.unfinished):
        text = "These count as failed. Your code had been too slow, or had died, on other models."
        yield Remark("unfinished", f"{counted(lost, 'case')} not finished", text)


def _what_happened(failure: Failure, options: Options) -> str:
    text = str(failure.report)
    if failure.kind == "hang":
        trace = text.partition("\n")[2]
        return f"No answer came within {options.timeout:g} s. Check when your loops end.\n{trace}"
    if isinstance(failure.report, Incident) and failure.kind == "malformed":
        parts = ", ".join("anything" if part == IGNORED else part for part in options.parts)
        theirs, fits, _ = text.replace("The solver", "Your code").partition(", which does not fit")
        found = theirs if fits else "Your answer has the wrong parts, or has them in another order"
        return f"{found}. Return: {parts}."
    if isinstance(failure.report, Incident):
        return text.replace("The solver's", "Your").replace("The solver", "Your code")
    text = re.sub(r" \(rtol [^)]*\)", "", text).replace("Diagnosis: none. ", "Cause: not known. ")
    text = re.sub(r"claimed( +)exact", r"yours  \1right", text).replace("Diagnosis:", "Cause:")
    return "\n".join(filter(None, map(_without_options, text.splitlines())))


def _without_options(line: str) -> str:
    return " ".join(x for x in re.split(r"(?<=\.) ", line) if not _NAMES_AN_OPTION.search(x))


def _own_frames(text: str, folder: Path) -> str:
    """With the frames of the student's own files alone, and with their paths as handed in."""
    prefix = f"{folder}{os.sep}"
    text = _FRAME.sub(lambda frame: frame[0] * frame[1].startswith(prefix), f"{text}\n")
    return text.replace(prefix, "").rstrip()
