"""The exact peers. Each prepares a model off the clock, and returns what is to be timed.

That is a pair: a function that solves, and one that turns its result into a list of Fractions.
None means that the peer does not apply. The `question` is "" for the model's own; or, without its
discount, "horizon" (100 steps), "reach", "within" (reach in 100 steps) or "average". Only
exactdp is asked "long" (500 steps).
"""

import re
import shutil
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path
from time import process_time
from typing import NamedTuple

import gmpy2
from flint import fmpq, fmpq_mat

import exactdp

HORIZON = 100


class Timed(NamedTuple):
    """A result whose solver reports its own time."""

    seconds: float
    result: object


def target_and_avoided(table):
    """The middle state, and every tenth of the others, so that the target may be missed."""
    return len(table) // 2 + 1, range(3, len(table), 10 if len(table) < 1000 else len(table))


def ours(table, discount, question=""):
    mdp = exactdp.MDP(table, discount=1 if question else discount)
    if question in ("reach", "within"):
        mdp = mdp.with_target(*target_and_avoided(table))
    if question in ("horizon", "within", "long"):
        mdp = mdp.with_horizon(HORIZON * (5 if question == "long" else 1))
    if question == "average":
        mdp = mdp.with_average()

    def solve():
        fresh = mdp.with_sense("max")  # without the tables that the last run cached
        start = process_time()
        values = list(exactdp.solve(fresh).values)
        return Timed(process_time() - start, values)

    return solve, list


def flint(table, discount, question=""):
    """Policy iteration on FLINT's dense solve, from the policy that is greedy for the rewards."""
    if discount == 1 or question:
        return None  # its first policy need not end

    def rational(x):
        return fmpq(x.numerator, x.denominator)

    n = len(table)
    model = [
        [
            (
                rational(sum(p * r for p, _, r in row)),
                [(t, rational(discount * p)) for p, t, _ in row],
            )
            for row in actions
        ]
        for actions in table
    ]

    def solve():
        policy = [max(range(len(rows)), key=lambda a, rows=rows: rows[a][0]) for rows in model]
        while True:
            A, b = fmpq_mat(n, n), fmpq_mat(n, 1)
            for s, a in enumerate(policy):
                b[s, 0], outcomes = model[s][a]
                A[s, s] = 1
                for t, weight in outcomes:
                    A[s, t] -= weight
            v = A.solve(b).entries()
            stable = True
            for s, rows in enumerate(model):
                q = [sum((weight * v[t] for t, weight in outcomes), r) for r, outcomes in rows]
                if max(q) > v[s]:
                    policy[s], stable = q.index(max(q)), False
            if stable:
                return v

    return solve, lambda v: [Fraction(int(x.p), int(x.q)) for x in v]


def storm(table, discount, question=""):
    """stormpy's default exact method, on the expected reward until a sink.

    Storm has no exact discounting, so each step goes to the sink with probability 1 − discount.
    It needs rewards that are not negative, so they are shifted. For a total the rewards are
    costs with their sign turned, and Storm takes the model as it is.
    """
    import stormpy

    n, text = len(table), exactdp.as_text
    rewards = [[sum(p * r for p, _, r in row) for row in actions] for actions in table]
    lowest = min(min(own, default=0) for own in rewards)
    shift, sign = (0, -1) if discount == 1 and not question else (max(0, -lowest), 1)
    discount, (target, avoided) = 1 if question else discount, target_and_avoided(table)
    sinks = [n] * (discount < 1)
    lines = ["@type: MDP", "@value_type: rational", "@parameters", "", "@reward_models", "r"]
    choices = sum(len(actions) or 1 for actions in table) + len(sinks)
    lines += ["@nr_states", str(n + len(sinks)), "@nr_choices", str(choices), "@model"]
    for s, actions in enumerate(table + [[] for _ in sinks]):
        if not actions:
            stay = text(shift if question else 0)
            lines += [f"state {s} [0] sink", f"\taction 0 [{stay}]", f"\t\t{s} : 1"]
            continue
        lines.append(f"state {s} [0] init{' target' * (s == target)}{' avoid' * (s in avoided)}")
        for a, row in enumerate(actions):
            merged = dict.fromkeys(sinks, 1 - discount)
            for p, t, _ in row:
                merged[t] = merged.get(t, 0) + discount * p
            lines.append(f"\taction {a} [{text(sign * rewards[s][a] + shift)}]")
            lines += [f"\t\t{t} : {text(merged[t])}" for t in sorted(merged)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.drn")
        path.write_text("\n".join(lines) + "\n")
        model = stormpy.build_model_from_drn[stormpy.Rational](str(path))
    formula, offset = {
        "": (
            f'R{"max" if sign > 0 else "min"}=? [F "sink"]',
            shift and shift / (1 - discount or 1),
        ),
        "horizon": (f"Rmax=? [C<={HORIZON}]", shift * HORIZON),
        "reach": ('Pmax=? [!"avoid" U "target"]', 0),
        "within": (f'Pmax=? [!"avoid" U<={HORIZON} "target"]', 0),
        "average": ("Rmax=? [LRA]", shift),
    }[question]
    [asked] = stormpy.parse_properties(formula)

    def read(result):
        values = (gmpy2.mpq(str(value)) for value in result.get_finite_value_vector()[:n])
        return [sign * Fraction(int(v.numerator), int(v.denominator)) - offset for v in values]

    return (lambda: stormpy.model_checking(model, asked)), read


def soplex(table, discount, question=""):
    """SoPlex in exact mode, on the linear programme min Σ V(s) with V(s) ≥ Q(s, a).

    Its time is the one that it reports for solving, to a hundredth of a second.
    """
    if question or not (program := shutil.which("soplex")):
        return None
    lines = ["Minimize", *(f" + v{s}" for s in range(len(table))), "Subject To"]
    for s, actions in enumerate(table):
        for row in actions or [[]]:
            terms = {s: Fraction(1)}
            for p, t, _ in row:
                terms[t] = terms.get(t, 0) - discount * p
            lines += [f" {'-+'[c > 0]} {exactdp.as_text(abs(c))} v{t}" for t, c in terms.items()]
            lines.append(f" >= {exactdp.as_text(Fraction(sum(p * r for p, _, r in row)))}")
    lines += ["Bounds", *(f" v{s} free" for s in range(len(table))), "End\n"]
    exact = [
        "--readmode=1",
        "--solvemode=2",
        "--int:syncmode=1",
        "--int:checkmode=2",
        "-f0",
        "-o0",
        "-X",
        "-t60",
    ]

    def solve():
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.lp")).write_text("\n".join(lines))
            said = subprocess.run([program, *exact, path], capture_output=True, text=True).stdout
        if "[optimal]" not in said:
            return None
        return Timed(max(float(re.search(r"Solving time \(sec\) *: (\S+)", said)[1]), 0.005), said)

    def read(said):
        found = dict(re.findall(r"^v(\d+)\s+(\S+)$", said, re.MULTILINE))
        values = (gmpy2.mpq(found.get(str(s), 0)) for s in range(len(table)))
        return [Fraction(int(v.numerator), int(v.denominator)) for v in values]

    return solve, read


SOLVERS = {"exactdp": ours, "Storm": storm, "SoPlex": soplex, "FLINT": flint}
