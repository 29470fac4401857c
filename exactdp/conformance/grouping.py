"""Sorts findings by cause. One answer can match a fault by chance; all of a solver's do not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactdp.conformance.cases import complexity, has_unequal_actions
from exactdp.conformance.discounted import DISCOUNTED
from exactdp.conformance.judging import OF_THE_ANSWER, Finding, Kind
from exactdp.conformance.problems import Problem
from exactdp.conformance.total import CHEAP_LOOP, DEAR_LOOP, ONE_STEP, TOTAL, starts_in_a_loop
from exactdp.diagnosis.alterations import ALTERATIONS
from exactdp.diagnosis.equations import OutcomeTable, in_doubles
from exactdp.diagnosis.evidence import SYMPTOMS, Diagnosis, Evidence, contenders, singled_out
from exactdp.verification.report import Report

_MOST_SAMPLED = 48
_MOST_STATES = 20  # of a model in the sample, while there are smaller ones
_ORDER: tuple[Kind, ...] = "wrong", "malformed", "mutated", "crash", "hang"
_CLEAR_ERROR = 0.01
_SEVERAL = 3
_MANY = 8  # wrong answers that all match one fault are no coincidence, however small each is
_LONG = 20  # steps of an episode
_NEARLY_ALL = 0.85
_OF_ARRAYS = "reward-layout", "transposed-axes"
_STOP_TESTS = "aliased-copy", "signed-delta", "span-stop"  # each says why it stopped early
_CONTRASTED = "wrong", "crash", "hang"
_EDGE = (
    "It fails at discount 1 even on an episode of one step, and passes at lower discounts. Look "
    "for 1 − γ or log γ in a stop threshold or a count of sweeps"
)
_ABSORBING = (
    "An absorbing state never ends, so at discount 1 it makes the equations of every policy "
    "singular. Fix its value at 0, and start from a policy that reaches it."
)
_START = (
    "It fails only where the first actions or the best immediate rewards form a loop, as in "
    f"{CHEAP_LOOP.name!r}, and passes {DEAR_LOOP.name!r}, where they do not. At discount 1 the "
    "equations of such a policy are singular: start from one that ends."
)


class Group(NamedTuple):
    members: list[Finding]
    simplest: Finding
    causes: tuple[str, ...]
    """The names of the diagnoses that hold across the members."""
    least_relative_error: float
    """An example should miss by this much, where another might only just fail."""
    contrast: Diagnosis | None = None
    """The cause, if it shows in which cases fail and not in the answers."""


def grouped(findings: Sequence[Finding], passed: Sequence[Problem]) -> list[Group]:
    """By symptom, and then by the diagnosis that holds across the cases."""
    if any(finding.advised for finding in findings):  # then the other answers were misread too
        findings = [f for f in findings if f.advised or f.kind not in OF_THE_ANSWER]
    alike: dict[tuple[Kind, str], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: _ORDER.index(finding.kind)):
        alike.setdefault(finding.symptom, []).append(finding)
    if 2 * len(alike.get(("malformed", ""), ())) > len(findings):
        alike.pop(("wrong", ""), None)  # answers of the wrong form that happened to be readable
    small = [problem for problem in passed if len(problem.model.table) <= _MOST_STATES]
    groups = [group for members in alike.values() for group in _by_loop(members, small)]
    return _with_contrast(groups, passed)


def _with_contrast(groups: list[Group], passed: Sequence[Problem]) -> list[Group]:
    """A singular system gives a crash here, and huge values or a hang there: that is one cause."""
    unexplained = [g for g in groups if (SYMPTOMS - {*TOTAL.loop_faults}).issuperset(g.causes)]
    for group in unexplained:
        if contrast := _by_contrast(group.members, passed):
            same = [g for g in unexplained if g is group or _covers(contrast, g.members)]
            members = [finding for each in same for finding in each.members]
            merged = group._replace(members=members, contrast=contrast)
            return [merged, *(g for g in groups if g not in same)]
    return groups


def _by_cause(members: list[Finding], passed: Sequence[Problem]) -> list[Group]:
    measured = list(filter(_is_measured, members))
    telling = list(filter(_is_free_of_loops, measured)) or measured  # fewer faults mix in those
    sample = [f for f in telling if len(f.problem.model.table) <= _MOST_STATES] or telling[:2]
    sample = sample[:: 1 + len(sample) // _MOST_SAMPLED]
    if names := _common(sample, passed):
        return [_group(members, _with_stop_test(names, measured))]
    if 0 < len(capped := _at_one_cap(sample, measured)) < len(members):
        others = [finding for finding in members if not any(finding is f for f in capped)]
        return [_group(capped, ("stopped-early",)), *_by_cause(others, passed)]
    if name := _one_of_several(sample, passed):
        own: list[Finding] = []
        rest: list[Finding] = []
        for finding in members:
            # At discount 1 a fault can show although the true values solve its equations.
            shows = _would_show(name, finding.problem) or (
                not _is_free_of_loops(finding) and name in explanations(finding)
            )
            (own if shows else rest).append(finding)
        if len(rest) >= _SEVERAL:
            return [_group(own, (name,)), *_by_cause(rest, passed)]
    return [_group(members, _with_stop_test((), measured))]


def _by_loop(members: list[Finding], passed: Sequence[Problem]) -> list[Group]:
    """Sets apart the faults of loops, which would hide any other and be hidden by it."""
    for name in TOTAL.loop_faults:
        if own := [finding for finding in members if name in loop_faults(finding)]:
            rest = [finding for finding in members if name not in loop_faults(finding)]
            is_stray = not any(_is_free_of_loops(f) or loop_faults(f) for f in rest)
            if is_stray and len(rest) < _SEVERAL:
                return [_group(members, (name,))]
            others = _by_loop(rest, passed)
            for group in others:
                if _explains(group, own):
                    group.members.extend(own)
                    return others
            return [_group(own, (name,)), *others]
    return _by_cause(members, passed)


def _explains(group: Group, findings: Sequence[Finding]) -> bool:
    """Whether its cause gives these answers too, so that a loop only seems to be at fault."""
    names = set(group.causes) - SYMPTOMS
    return all(names & explanations(finding).keys() for finding in findings)


def _is_free_of_loops(finding: Finding) -> bool:
    return not finding.problem.criterion.loop_faults


def _is_measured(finding: Finding) -> bool:
    """Whether there is a miss to explain, as there may be beside an unreadable policy."""
    report = finding.report
    if not isinstance(report, Report) or not report.judgement.missed:
        return False
    return all(flaw.part == "policy" for flaw in report.flaws)


def _group(members: list[Finding], names: tuple[str, ...]) -> Group:
    by_size = sorted(members, key=lambda f: (not _is_free_of_loops(f), complexity(f.problem.model)))
    least = min(_CLEAR_ERROR, max(map(relative_error, members)) / 10)
    for finding in sorted(by_size, key=lambda finding: relative_error(finding) < least):
        if not names or set(names) <= explanations(finding).keys():
            return Group(members, finding, names, min(least, relative_error(finding)))
    return _group(members, names[:-1])


def relative_error(finding: Finding) -> float:
    """The largest error as a share of the largest value, up to 1. It only chooses examples."""
    report = finding.report
    if not isinstance(report, Report) or report.flaws:
        return 1
    error = max(part.error for part in report.judgement.parts.values())
    scale = max(map(abs, finding.problem.exact.values.finite_part()))
    return float(error / scale) if error < scale else 1


def explanations(finding: Finding) -> dict[str, Diagnosis]:
    """By name, the one with the most evidence."""
    found = finding.report.explanations if isinstance(finding.report, Report) else ()
    return {each.name: each for each in reversed(found)}


def loop_faults(finding: Finding) -> set[str]:
    names = set(finding.problem.criterion.loop_faults)
    return names and names & {each.name for each in finding.report.diagnoses}


def _common(sample: Sequence[Finding], passed: Sequence[Problem]) -> tuple[str, ...]:
    """The fault that explains the most wrong answers, if that is nearly all and it has no rival."""
    matches: dict[str, list[Diagnosis]] = {}
    for finding in sample:
        for name, diagnosis in explanations(finding).items():
            matches.setdefault(name, []).append(diagnosis)
    most = max(map(len, matches.values()), default=0)
    leaders = []
    for name, each in matches.items():
        testable = sum(_is_testable(name, finding.problem) for finding in sample)
        if _NEARLY_ALL * testable <= len(each) == most > len(sample) / 2:
            leaders.append(_weighed(each, testable))
    if sum(each.name not in SYMPTOMS for each in leaders) > 1:
        leaders = [each for each in leaders if not _is_refuted(each.name, sample, passed)]
    leaders = contenders(leaders) + [each for each in leaders if each.name in SYMPTOMS]
    names = tuple(each.name for each in singled_out(leaders))
    if "stopped-early" in names and most >= _MANY:
        why = [name for name in _STOP_TESTS if len(matches.get(name, ())) >= 0.95 * most]
        return (*names, *why) if len(why) == 1 else names
    return names


def _with_stop_test(names: tuple[str, ...], findings: Sequence[Finding]) -> tuple[str, ...]:
    """Adds residual-as-error, which only a long episode can show, unless sweeps are just capped."""
    found = [
        explanations(f)
        for f in findings
        if f.problem.criterion is TOTAL and f.problem.effective_horizon > _LONG
    ]
    slow = [each for each in found if "residual-as-error" in each]
    stops = {each.get("stopped-early") for each in slow}
    is_capped = len(stops) == 1 and None not in stops
    if set(names) - {"stopped-early"} or is_capped or 2 * len(slow) <= max(len(found), _SEVERAL):
        return names
    return *names, "residual-as-error"


def _is_testable(name: str, problem: Problem) -> bool:
    """What a mixed-up array does to absent actions depends on how the solver pads them."""
    return name not in _OF_ARRAYS or not has_unequal_actions(problem.model)


def _weighed(matches: list[Diagnosis], count: int) -> Diagnosis:
    best = max(matches, key=lambda each: each.evidence)
    is_constant = len(matches) == count >= _MANY and len(set(matches)) == 1
    # argmax gives the first action for many reasons.
    if is_constant and best.evidence == Evidence.PLAUSIBLE and best.name != "first-action-only":
        return replace(best, evidence=Evidence.STRONG)
    return best


def _at_one_cap(sample: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    """Those that stopped after one and the same round number of sweeps, if there are several."""
    stops = [each for f in sample for each in f.report.diagnoses if each.name == "stopped-early"]
    for cap, count in Counter(stops).most_common(1):
        if count >= _SEVERAL and (cap.parameter or 1) % 100 == 0:
            return [f for f in findings if explanations(f).get(cap.name) == cap]
    return []


def _one_of_several(sample: Sequence[Finding], passed: Sequence[Problem]) -> str | None:
    """A fault that explains most of the answers that it would spoil, and would spoil no pass."""
    named = Counter(each.name for finding in sample for each in finding.report.diagnoses)
    for name, count in named.most_common():
        if count >= _SEVERAL and _can_refute(sample):
            spoilt = [finding for finding in sample if _would_show(name, finding.problem)]
            explained = sum(name in explanations(finding) for finding in spoilt)
            if 2 * explained > len(spoilt) and not _is_refuted(name, sample, passed):
                return name
    return None


def _can_refute(sample: Sequence[Finding]) -> bool:
    """Only a fault that shows in the numbers must show wherever it changes them."""
    return all(
        isinstance(f.report, Report)
        and (part := f.report.judgement.missed[0]) != "policy"
        and f.report.judgement.parts[part].offset is None
        for f in sample
    )


def _is_refuted(name: str, sample: Sequence[Finding], passed: Sequence[Problem]) -> bool:
    """Whether the solver was right on a model on which this fault would have shown."""
    return _can_refute(sample) and any(_would_show(name, p, every_form=True) for p in passed)


def _would_show(name: str, problem: Problem, every_form: bool = False) -> bool:
    """Whether the true values clearly break the equations of some form of this fault."""
    if problem.criterion not in (DISCOUNTED, TOTAL) or problem.exact.values.infinite.any():
        return False
    if not _is_testable(name, problem):
        return not every_form  # it may show, but need not
    for alteration in ALTERATIONS:
        if alteration.name == name:
            values = np.asarray(problem.exact.values, dtype=float)
            margin = (1e-3 if every_form else 1e-9) * abs(values).max()
            shows = [
                abs(altered.values(altered.q(values)) - values).max() > margin
                for _, altered in alteration.variants(
                    OutcomeTable(problem.mdp, problem.policy, in_doubles)
                )
            ]
            return any(shows) and (all(shows) or not every_form)
    return False


def _by_contrast(members: Sequence[Finding], passed: Sequence[Problem]) -> Diagnosis | None:
    """A fault at discount 1 that leaves no answer to test, told by which cases fail."""
    failed = {finding.problem.case.name: finding for finding in members}
    discounts = {finding.problem.model.discount for finding in members}
    if members[0].kind not in _CONTRASTED or not discounts <= {0, 1}:
        return None
    if simplest := failed.get(ONE_STEP.name):
        problem = simplest.problem
        is_singular = "singular" in simplest.reply.text.lower()
        if is_singular and not problem.has_flags and problem.under is None:
            return Diagnosis("improper-start", None, _ABSORBING)
        if any(other.criterion is DISCOUNTED for other in passed):
            rest = "" if problem.has_flags else ", or for equations that keep the absorbing state"
            return Diagnosis("discount-edge", None, f"{_EDGE}{rest}.")
    elif (
        CHEAP_LOOP.name in failed
        and any(other.case.name == DEAR_LOOP.name for other in passed)
        and all(_has_looping_start(finding.problem) for finding in members)
    ):
        return Diagnosis("improper-start", None, _START)
    return None


def _covers(diagnosis: Diagnosis, others: Sequence[Finding]) -> bool:
    """Whether the same fault accounts for the findings of another group."""
    return diagnosis.name == "improper-start" and all(
        finding.kind in _CONTRASTED and _has_looping_start(finding.problem) for finding in others
    )


def _has_looping_start(problem: Problem) -> bool:
    return problem.under is None and problem.criterion is TOTAL and starts_in_a_loop(problem.mdp)
