"""The languages PRISM and JANI. Storm builds the states, in rationals, and solves nothing."""

import logging
import re
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

from exactdp.errors import InputError
from exactdp.exact.numbers import as_text, exact, shown
from exactdp.formats.draft import Draft, Overrides
from exactdp.formats.expressions import StateSets
from exactdp.formats.files import read_text
from exactdp.formats.questions import Question
from exactdp.inputs.floats import intended
from exactdp.model.labels import listed
from exactdp.model.mdp import read_discount

try:
    import stormpy
    from stormpy import developer
except ImportError:
    raise InputError(
        "PRISM and JANI models need Storm. Install it with `pip install stormpy`, or with "
        "exactdp's extra `storm`."
    ) from None

from exactdp.formats.child_process import Killed, in_child_process
from exactdp.formats.jani import prepared
from exactdp.formats.jani_arrays import BOUNDS_CHECK
from exactdp.formats.queries import Query, read_query
from exactdp.formats.storm_checks import paid_deadlocks, require_no_rounding
from exactdp.formats.storm_export import Numbers, export, read_export
from exactdp.formats.storm_input import COMMENT, bracketed, bracketed_model, parsed_prism
from exactdp.formats.storm_integers import from_jani, from_prism, require_exact_integers

log = logging.getLogger("exactdp")

_CRASHES: dict[signal.Signals | None, str] = {
    signal.SIGFPE: "A constant, probability or reward divides by zero. Check each divisor under "
    "the given constants, and in every state in which its guard holds.",
    signal.SIGKILL: "Most likely the states do not fit in memory. Give smaller constants.",
}
_ANY_DIVISOR = re.compile(r"(/|\bpow\s*[(,])(?!\s*[0.]*[1-9])|[%^]|\bmod\b")
_GOAL, _SAFE = "__goal__", "__safe__"
_COUNTING_STEPS = re.compile(r"(?<![\w{])T(?=(min|max)?\s*=\s*\?\s*\[\s*(C|LRA|S)\b)")
"""Storm's parser knows these queries only with R."""


class _Source(NamedTuple):
    text: str
    is_jani: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        is_jani = path.suffix.lower() == ".jani"
        return cls(read_text(path) if is_jani else read_text(path, "//"), is_jani)

    def may_crash(self, query: str | None) -> bool:
        """A fork takes about 50 ms, so it is only for JANI, and for a divisor that may be 0."""
        return self.is_jani or bool(_ANY_DIVISOR.search(COMMENT.sub("", f"{self.text}\n{query}")))


class _Parsed(NamedTuple):
    """Storm's objects, with the constants filled in; and the texts that it was given."""

    description: Any
    properties: list[Any]  # the query, if there is one
    text: str
    constants: dict[str, str]


def build(path: Path, constants: Any, query: str) -> tuple[Any, Any]:
    """Storm's own exact model for a query, and the property, ready for its `model_checking`."""
    with _calling_storm():
        description, [asked], *_ = _parse(_Source.read(path), constants, query)
        return stormpy.build_model[stormpy.Rational](description, [asked]), asked


def read_program(
    path: Path, constants: Any, query: str | None, given: Overrides
) -> tuple[Draft, Overrides]:
    """The model, and the arguments of `load` with those that stand for the query."""
    is_asked = any(part is not None for part in (*given.question, given.until))
    if query is not None and (is_asked or given.reward is not None or given.must_end is not None):
        raise InputError(
            "a query is the whole question, and Storm builds only the states that it needs. Leave "
            "out the query, or else horizon, reach, avoid, average, until, reward and must_end."
        )
    if query is None and not is_asked and given.discount is None:
        raise InputError(
            "the model needs a question. Give one, such as --query 'Pmax=? [F \"done\"]' (query= "
            "in Python) or the name of a JANI property; or --discount, --horizon, --reach or "
            "--average."
        )
    source = _Source.read(path)
    with TemporaryDirectory() as name:
        folder = Path(name)
        log.info("Storm is building the states")

        def work() -> tuple[Query | None, Numbers, dict[str, list[int]]]:
            with _calling_storm():
                description, model, asked = _build(source, constants, query, given)
                paid = _paid_deadlocks(description, model, _with_query(given, asked))
                return asked, export(description, model, asked, folder), paid

        try:
            built = in_child_process(work, folder) if source.may_crash(query) else work()
        except Killed as killed:
            cause = _CRASHES.get(killed.by, "Run `storm` on the model to see why.")
            how = f" with {killed.by.name}" if killed.by else ""
            raise InputError(f"Storm stopped{how}. {cause}") from None
        log.info("Reading the states")
        asked, numbers, paid = built
        draft = read_export(folder, numbers)
    given = _with_query(given, asked)
    for reward, states in paid.items():
        sets = StateSets(draft.listing.states, draft.marked)
        if not (sets.find(given.until) | sets.find(given.terminal_states))[states].all():
            raise InputError(
                f"a state without a command has the reward `{reward}`, which PRISM pays for ever "
                "and Storm never. Add a loop there, as in `[] x=1 -> true;`, or leave the state "
                "out of the reward."
            )
    return draft, given


def _with_query(given: Overrides, asked: Query | None) -> Overrides:
    if asked is None:
        return given
    given = given._replace(sense=given.sense or asked.sense or "max")
    if asked.operator == "P":
        avoid = asked.safe and f"!{asked.safe}"
        return given._replace(question=Question(asked.horizon, None, asked.goal, avoid))
    return given._replace(
        discount=1 if given.discount is None else given.discount,
        until=asked.goal,
        reward=asked.step if asked.operator == "T" else None,
        question=Question(asked.horizon, average=asked.average),
    )


def _paid_deadlocks(description: Any, model: Any, given: Overrides) -> dict[str, list[int]]:
    """Those whose reward counts. Under `until`, the total of a deadlock is infinite anyway."""
    question = given.question
    is_total = question.needs_discount and read_discount(given.discount or 0, "simple") == 1
    is_paid = question.target is None and isinstance(given.reward, str | None)
    if description.is_jani_model() or not is_paid or (is_total and given.until is not None):
        return {}
    return dict(paid_deadlocks(description.as_prism_program(), model, given.reward))


def _build(
    source: _Source, constants: Any, query: str | None, given: Overrides
) -> tuple[Any, Any, Query | None]:
    """Storm's description and model, and the query, whose `goal` and `safe` are now labels."""
    counts_steps = isinstance(query, str) and _COUNTING_STEPS.search(query) is not None
    text = _COUNTING_STEPS.sub("R", str(query), 1) if counts_steps else query
    description, properties, text, given_constants = _parse(source, constants, text)
    require_exact_integers((from_jani if source.is_jani else from_prism)(text), given_constants)
    if not properties:
        _require_distinct_rewards(description)
        options = stormpy.BuilderOptions().set_build_all_labels().set_build_all_reward_models()
        return description, _explore(description, options, None), None
    asked = read_query(properties[0])
    if asked.sense and given.sense not in (None, asked.sense):
        raise InputError(
            f"the query asks for the {asked.sense}, but sense is {shown(given.sense)}. "
            "Leave out sense."
        )
    if counts_steps:
        asked = asked._replace(operator="T")
    if asked.operator == "R":
        _require_chosen_rewards(description, properties[0].get_raw_formula())
    # For a single property Storm stops where that is decided, and so finds no deadlock there.
    copies = 0 if counts_steps else 1 + ('"deadlock"' in str(properties[0]))
    model = _explore(description, stormpy.BuilderOptions(properties * copies, description), query)
    if model.is_nondeterministic_model and not (asked.sense or given.sense):
        raise InputError(
            f"the model has choices, so the query needs min or max: {asked.operator}max=?."
        )
    for label, formula in (_GOAL, asked.goal), (_SAFE, asked.safe):
        if formula is not None:  # it has no operator inside, so this only combines labels
            states = stormpy.model_checking(model, formula).get_truth_values_vector()
            model.labeling.add_label(label)
            model.labeling.set_states(label, states)
    return description, model, asked._replace(goal=asked.goal and _GOAL, safe=asked.safe and _SAFE)


@contextmanager
def _calling_storm() -> Iterator[None]:
    """Storm logs to stdout, and each error that it logs it also raises."""
    level = developer.get_log_level()
    developer.set_log_level(developer.LogLevel.OFF)
    try:
        yield
    except RecursionError:
        raise InputError("an expression is nested hundreds deep. Split it into formulas.") from None
    except (RuntimeError, UnicodeDecodeError, stormpy.exceptions.StormError) as error:
        text = re.sub(r"^\w+Exception: ", "", getattr(error, "message", str(error))).rstrip()
        text = re.sub(r"in .*model\.prism, ", "in ", text)  # a copy, which is gone
        if re.search("bad_any_cast|unknown numerical binary operator", text):
            text = (
                "It has no exact mod or log in a reward, a probability, a declaration or a step "
                "bound. Keep that number in a variable, or write x - n*floor(x/n) for mod(x, n)."
            )
        elif BOUNDS_CHECK in text and "out-of-bounds" in text:
            automaton = text.rpartition(f"_{BOUNDS_CHECK}")[0].rpartition("'")[2]
            text = (
                f"An edge of the automaton {automaton} reads past the end of an array, or gives "
                "an element a value outside its range. Add a guard, or widen the array."
            )
        elif "do not sum to one" in text:
            text += " Write 1/3 for 0.333333, or let the last be 1 minus the others."
        raise InputError(f"Storm cannot take it. {text}") from None
    finally:
        developer.set_log_level(level)


def _parse(source: _Source, constants: Any, query: str | None) -> _Parsed:
    if not isinstance(query, str | None):
        raise InputError(f"query is {shown(query)}. Give text, such as 'Pmax=? [F \"done\"]'.")
    if source.is_jani:
        text = prepared(source.text, query)
        program, properties = stormpy.parse_jani_model_from_string(text)
    else:
        text = bracketed_model(source.text)
        program, properties = parsed_prism(text), []
    if (kind := program.model_type.name) not in ("MDP", "DTMC"):
        nature = ", with continuous time" * (kind in ("CTMC", "CTMDP", "MA", "PTA", "STA", "TA"))
        raise InputError(f"this model is a {kind}{nature}. exactdp takes an MDP or a DTMC.")
    if query is not None and not properties:
        try:
            properties = [stormpy.parse_property(bracketed(_named(query, program)), program)]
        except RuntimeError:
            stormpy.parse_property(query, program)  # so that the error quotes what the user wrote
            raise
    awaited = {each.name: each.type for each in program.constants if not each.defined}
    for asked in properties:  # a query may declare its own
        awaited |= {x.name: x.get_expression().type for x in asked.get_undefined_constants()}
    given = _definitions(awaited, constants)
    description = stormpy.io.SymbolicModelDescription(program)
    definitions = ",".join(map("=".join, given.items()))
    description, properties = stormpy.instantiate_constants(description, definitions, properties)
    return _Parsed(description, properties, text, given)


def _named(query: str, program: Any) -> str:
    """PRISM also counts reward structures, from R{1}. Storm only names them."""
    for number, rewards in enumerate(getattr(program, "reward_models", ()), 1):
        name = rewards.name and f'{{"{rewards.name}"}}'
        query = re.sub(rf"(?<=R)\s*\{{\s*{number}\s*\}}", name, query)
    return query


def _definitions(open_types: Mapping[str, Any], constants: Any) -> dict[str, str]:
    """The constants as Storm takes them. It would read 2.5 as the integer 2."""
    if isinstance(constants, Mapping):
        pairs = list(constants.items())
    elif isinstance(constants, str | None):
        pairs = [item.partition("=")[::2] for item in (constants or "").split(",") if item.strip()]
    else:
        raise InputError(f'constants is {shown(constants)}. Give "N=3,p=0.5", or a mapping.')
    texts: dict[str, str] = {}
    for name, value in pairs:
        if (name := str(name).strip()) in texts:
            raise InputError(f"the constant {name} is given twice. Keep one.")
        if name not in open_types:
            known = f"Those that do: {listed(open_types, 50)}" if open_types else "Leave it out"
            raise InputError(f"{shown(name)} is no constant that awaits a value. {known}.")
        if open_types[name].is_boolean:
            texts[name] = str(value).strip().lower()
            fits = texts[name] in ("true", "false")
        else:
            number = exact(value, f"the constant {name}", intended)
            is_integer = number.denominator == 1 and abs(number) < 2**63
            texts[name], fits = as_text(number), is_integer or not open_types[name].is_integer
        if not fits:
            raise InputError(
                f"the constant {name} is of type {open_types[name]}, not {shown(value)}."
            )
    if missing := [name for name in open_types if name not in texts]:
        example = ",".join(f"{name}=..." for name in missing)
        raise InputError(
            f"there is no value for the constant{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            f'Give --const {example} on the command line, or constants="{example}" in Python.'
        )
    return texts


def _reward_names(description: Any) -> list[str]:
    """Of a PRISM program. Storm would keep only one of those that have no name."""
    if description.is_jani_model():
        return []
    return [each.name for each in description.as_prism_program().reward_models]


def _require_distinct_rewards(description: Any) -> None:
    if _reward_names(description).count("") > 1:
        raise InputError('several reward structures have no name. Name them: rewards "cost" ...')


def _require_chosen_rewards(description: Any, formula: Any) -> None:
    if formula.has_reward_model_name() and formula.reward_name:
        return
    count = len(_reward_names(description))
    if count == 0 and description.is_prism_program():
        raise InputError("the query asks for rewards, but the model has none. Add some, or use T.")
    if count > 1:
        raise InputError(
            f"the model has {count} reward structures, so the query must name one, as in "
            'R{"cost"}min=? for `rewards "cost"`.'
        )


def _explore(description: Any, options: Any, query: str | None) -> Any:
    options.set_build_state_valuations()
    options.set_build_choice_labels()
    options.set_exploration_checks()  # or a variable that leaves its range would wrap around
    model = stormpy.build_model[stormpy.Rational](description, options=options)
    is_jani = description.is_jani_model()
    program = description.as_jani_model() if is_jani else description.as_prism_program()
    require_no_rounding(program, model, query)
    return model
