"""Models and queries, rewritten where Storm would not read them as PRISM defines them.

Its mod(-n, n) is n, so each mod is taken twice. It has no <=>, and groups ! and labels otherwise.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stormpy import parse_prism_program

from exactdp.errors import InputError
from exactdp.exact.numbers import shown

KNOWN = (
    "exactdp answers P=? with F, U, F<=k or U<=k, and R=? or T=? with F, C<=k or LRA, "
    "each with min or max"
)
COMMENT = re.compile("//.*")
_TOKEN = re.compile(r'"[^"]*"|[\d.]+(?:[eE][-+]?\d+)?|\w+|<=>|=[>?]|[<>!]=|\S')
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_FUNCTIONS = "min", "max", "floor", "ceil", "round", "pow", "mod", "log"
_CONNECTIVES = (",",), ("?", ":"), ("=>",), ("<=>",), ("|",), ("&",)  # the loosest first
_OPERAND_END = re.compile(r'[\w."(\[{]')
_PUNCTUATION = re.compile(
    r"""\b(?:const|formula|label)\b[^=;]*=?|\(\s*\w+\s*'\s*=|"[^"]*"|\b(?:end)?(?:init|rewards)\b"""
    r"|->|\.\.|[][;():?]"
)
"""What stands between the expressions of a model, if it is not a part of one."""
_LEAD = re.compile(r"^\s*(?:(?:true\s*)?\+\s*)?")  # the + between two updates is no sum
_MISREAD = re.compile(r"=>|%|\bmod\b|!(?!=)[^&|]*[=<>]")
_FUNC = re.compile(r"\bfunc\s*\(\s*(\w+)\s*,")
_OLD_TYPES = {"probabilistic": "dtmc", "nondeterministic": "mdp", "stochastic": "ctmc"}
_TYPE = re.compile(
    rf'\A\s*ma\b|(?<!")\b(?:[cd]tmc|(?:ct|po)?mdp|(?:po)?pta|smg|{"|".join(_OLD_TYPES)})\b'
)
_CONSTANT = re.compile(r"\bconst\s+(?:(?:int|double|bool)\s+)?(\w+)\s*(=[^;]*)?;")
_FORMULA = re.compile(r"\bformula\s+(\w+)\s*=([^;]*);")
_SYSTEM = re.compile(r'\bsystem\b([^"]*?)\bendsystem\b')
_UNTYPED = re.compile(r"\bconst +(?=(?:int|double|bool)\w)")
_NO_REWARDS = re.compile(r'(\brewards\s*(?:"[^"]*")?\s*)(?=endrewards\b)')


def bracketed_model(program: str) -> str:
    """A PRISM model, with `bracketed` expressions where that matters, each on its first line."""
    program = _with_default_composition(_with_type_first(_plain(program)))
    program = _with_constants_in_order(_with_formulas_in_constants(program))
    program = _UNTYPED.sub("const int ", program)  # or `const interval` would declare erval
    program = _NO_REWARDS.sub(r"\1 false : 0; ", program) + ";"
    pieces, start, opened = [], 0, []
    for mark in _PUNCTUATION.finditer(program):
        if mark[0] in ("(", "?"):
            opened.append(")" if mark[0] == "(" else ":")
        elif opened[-1:] == [mark[0]]:
            opened.pop()
        else:
            if _MISREAD.search(text := program[start : mark.start()]) and not opened:
                lead = _LEAD.findall(text)[0]
                rest = text.removeprefix(lead)
                text = lead + bracketed(f"({rest})")[1:-1] + " " + "\n" * rest.count("\n")
            pieces += [text, mark[0]]
            start, opened = mark.end(), []
    return "".join(pieces)[:-1]


def _plain(text: str) -> str:
    """Without comments, and with min(a, b) for func(min, a, b)."""
    return _FUNC.sub(r"\1(", COMMENT.sub("", text))


def _with_type_first(program: str) -> str:
    """PRISM takes it anywhere, also by an old name, and by default takes an MDP."""
    if not (found := _TYPE.search(program)):
        return f"mdp {program}"
    kind = _OLD_TYPES.get(found[0], found[0])
    return f"{kind} {program[: found.start()]}{program[found.end() :]}"


def _with_default_composition(program: str) -> str:
    """Storm builds no `system`, not even one that says what holds without it."""
    if not (found := _SYSTEM.search(program)):
        return program
    composed = [name.strip("()") for name in "".join(found[1].split()).split("||")]
    if sorted(composed) != sorted(re.findall(r"\bmodule\s+(\w+)", program)):
        raise InputError(
            "Storm builds only `system A || B || ... endsystem` of all modules. Leave it out, and "
            "give actions the same name just where they synchronise."
        )
    return program.replace(found[0], "\n" * found[0].count("\n"))


def _with_formulas_in_constants(program: str) -> str:
    """In PRISM, the value of a constant may use a formula."""

    def expanded(text: str, formulas: dict[str, str]) -> str:
        def replacement(word: re.Match[str]) -> str:
            if word[0] not in formulas:
                return word[0]
            others = {name: body for name, body in formulas.items() if name != word[0]}
            return f"({expanded(' '.join(formulas[word[0]].split()), others)})"

        return re.sub(r"\w+", replacement, text)

    formulas = dict(_FORMULA.findall(program))
    return _CONSTANT.sub(
        lambda found: found[0].replace(value := found[2] or ";", expanded(value, formulas)), program
    )


def _with_constants_in_order(program: str) -> str:
    """In PRISM, the value of a constant may use one that is declared later."""
    declared = {found[1]: found for found in _CONSTANT.finditer(program)}
    uses = {
        name: [declared[word] for word in re.findall(r"\w+", found[2] or "") if word in declared]
        for name, found in declared.items()
    }
    if all(used.start() < declared[name].start() for name in uses for used in uses[name]):
        return program
    graph = {declared[name]: used for name, used in uses.items()}
    try:
        order = iter([*TopologicalSorter(graph).static_order()])
    except CycleError as cycle:
        name = cycle.args[1][0][1]
        raise InputError(f"the constant {name} is defined by itself. Give it a value.") from None
    return _CONSTANT.sub(lambda found: next(order, found)[0], program)


def bracketed(query: str) -> str:
    """The query, with PRISM's precedence spelt out inside its square brackets.

    Storm takes the longest stretch without a label as one operand, so that it would read
    `"a" & b | c` as `"a" & (b | c)`, and `!x=1 & b` as `!(x=1 & b)`.
    """
    return _joined(_items(iter(_TOKEN.findall(_plain(query))), None))


def _items(tokens: Iterator[str], closing: str | None, is_mod: bool = False) -> list[str]:
    """The tokens up to a closing bracket. An inner pair, with its function, is one, rewritten."""
    items: list[str] = []
    for token in tokens:
        if token == closing:
            if is_mod and "," in items:
                items = [f"mod({_grouped(items)})", *items[items.index(",") :]]
            return [*map(_grouped, _expressions(_with_remainders(items), closing == "]")), token]
        if token in _CLOSING:
            function = items.pop() if token == "(" and items and items[-1] in _FUNCTIONS else ""
            token = function + token + _joined(_items(tokens, _CLOSING[token], function == "mod"))
        items.append(token)
    return items


def _with_remainders(items: list[str]) -> list[str]:
    """% is Storm's own sign for mod. It binds less tightly than a minus sign."""
    if "%" not in items[1:-1] or items[(i := items.index("%", 1)) - 2] == "^":
        return items
    before = items[i - 3] if i > 2 else ""
    is_negated = i > 1 and items[i - 2] == "-" and not _OPERAND_END.match(before)
    start, stop = i - 1 - is_negated, i + 2 + (items[i + 1] == "-")
    twice = f"(({_joined(items[start:stop])}){_joined(items[i:stop])})"
    return _with_remainders([*items[:start], twice, *items[stop:]])


def _expressions(items: list[str], is_path: bool) -> Iterator[list[str]]:
    """Cuts `a & b U<=k c | d` in three: one ends where an operand follows another."""
    start = 0
    for i, (left, right) in enumerate(pairwise(items), 1):
        begins = re.match(r'[\w."(]|!$', right) or (is_path and left in ("F", "U") and right == "-")
        if begins and _OPERAND_END.match(left):
            yield items[start:i]
            start = i
    yield items[start:]


def _grouped(items: list[str]) -> str:
    for connectives in _CONNECTIVES:
        if not (cuts := [i for i, item in enumerate(items) if item in connectives]):
            continue
        parts = [_grouped(items[i + 1 : j]) for i, j in pairwise([-1, *cuts, len(items)])]
        match connectives[0], parts:
            case ",", _:
                return ",".join(parts)
            case "=>", [premise, conclusion]:  # Storm has no => between labels
                return f"((!({premise})) | ({conclusion}))"
            case "<=>", [left, right]:
                return f"((({left}) & ({right})) | ((!({left})) & (!({right}))))"
            case "=>" | "<=>" as sign, _:
                raise InputError(
                    f"the chain {shown(_joined(items))} can be grouped in two ways. "
                    f"Add brackets, as in a {sign} (b {sign} c)."
                )
        signs = [*(items[i] for i in cuts), ""]
        return f"({''.join(f'({part}){sign}' for part, sign in zip(parts, signs, strict=True))})"
    return f"(!({_grouped(items[1:])}))" if items[:1] == ["!"] else _joined(items)


def _joined(items: list[str]) -> str:
    """With a blank only where two words would run together."""
    pairs = pairwise(["", *items])
    return "".join(" " * bool(re.fullmatch(r"[\w.]{2}", a[-1:] + b[:1])) + b for a, b in pairs)


def parsed_prism(text: str, simplify: bool = True) -> Any:
    with TemporaryDirectory() as folder:  # Storm takes only a file, and only plain UTF-8
        (path := Path(folder, "model.prism")).write_text(text, "utf-8")
        return parse_prism_program(path, prism_compatibility=True, simplify=simplify)
