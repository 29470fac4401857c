"""UMB, the unified Markov binary format of Storm, PRISM and Modest: a tar file of flat arrays.

This follows version 1 of its specification, at https://github.com/pmc-tools/umb.
"""

import json
import lzma
import tarfile
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from exactdp.errors import InputError
from exactdp.exact import integers
from exactdp.exact.integers import Array, Indices, Mask
from exactdp.exact.numbers import shown
from exactdp.formats.choices import UNNAMED, action_labels
from exactdp.formats.decimals import added, placed
from exactdp.formats.draft import Draft
from exactdp.formats.fields import Field
from exactdp.formats.files import MAX_BYTES, decoded, encoded_as, read_bytes, write_bytes
from exactdp.formats.jsontext import parse
from exactdp.formats.notices import notify_of_pomdp
from exactdp.formats.sparse import ADDED_LOOP, as_sparse, with_endings
from exactdp.formats.transitions import MAX_UNLISTED, Transitions
from exactdp.formats.valuations import distinct_records, state_names
from exactdp.inputs import floats
from exactdp.inputs.column import NumberColumn, Parsed
from exactdp.model.mdp import MDP

Rewards: TypeAlias = Mapping[str, Callable[[], Mapping[str, Parsed]]]
"""For each reward model, its numbers for the "states", "choices" or "branches"."""

_CURE = "The file is damaged. Export it again."


def read_umb(path: Path) -> Draft:
    with _trusting_the_index():
        archive = UmbArchive(path)
        kind = archive.system["branch-probability-type"]
        probability = archive.numbers("branch-to-probability.bin", kind, "branches")
        rewards = {
            name: partial(archive.rewards, folder, entry)
            for name, folder, entry in archive.listed("rewards")
        }
        return archive.draft(probability, rewards)


@contextmanager
def _trusting_the_index() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"index.json does not describe it ({error!r}). {_CURE}") from None


class UmbArchive:
    """The files of a model. One that is absent has the default of the specification."""

    def __init__(self, path: Path) -> None:
        self._files = _unpacked(path)
        if "index.json" not in self._files:
            raise InputError(f"there is no index.json in it. {_CURE}")
        with encoded_as("utf-8"):  # whatever the user's text files have
            self._index = parse(decoded(self._files["index.json"]))
        if (version := self._index["format-version"]) != 1:
            raise InputError(f"this is version {shown(version)} of UMB. Export version 1.")
        self.system = system = self._index["transition-system"]
        if system["time"] != "discrete":
            raise InputError("this is a continuous-time model. Export an MDP or a DTMC.")
        if system["#players"] > 1 or "branch-probability-type" not in system:
            raise InputError("this is a game, or has no probabilities. Export an MDP or a DTMC.")
        if system.get("#observations"):
            notify_of_pomdp()
        self.count = {each: system[f"#{each}"] for each in ("states", "choices", "branches")}
        most = MAX_UNLISTED + sum(map(len, self._files.values()))
        if not all(type(count) is int and 0 <= count <= most for count in self.count.values()):
            raise InputError(f"index.json has counts that its files cannot hold. {_CURE}")

    def _bytes(self, name: str, length: int) -> bytes:
        content = self._files.get(name)
        if len(content) != length if content is not None else not 0 <= length <= MAX_BYTES:
            raise InputError(f"{name} does not have {length:,} bytes. {_CURE}")
        return bytes(length) if content is None else content

    def _indices(self, name: str, count: int, limit: int, width: int = 8) -> Indices:
        found = np.frombuffer(self._bytes(name, count * width), f"<u{width}")
        if (found >= limit).any():
            raise InputError(f"{name} has an index past {limit - 1:,}. {_CURE}")
        return found.astype(np.intp)

    def _cuts(self, name: str, count: int, total: int) -> Indices:
        is_given = name in self._files
        cuts = self._indices(name, count + 1, total + 1) if is_given else np.arange(count + 1)
        if cuts[0] or cuts[-1] != total or (np.diff(cuts) < 0).any():
            raise InputError(f"{name} does not rise from 0 to {total:,}. {_CURE}")
        return cuts

    def _states(self, name: str) -> Indices:
        size = self.count["states"]
        packed = np.frombuffer(self._bytes(name, -(-size // 64) * 8), np.uint8)
        return np.unpackbits(packed, count=size, bitorder="little").nonzero()[0]

    def _strings(self, folder: str) -> list[str]:
        text, name = self._files.get(f"{folder}/strings.bin", b""), f"{folder}/string-mapping.bin"
        count = max(len(self._files.get(name, b"")) // 8 - 1, 0)
        return [text[i:j].decode() for i, j in pairwise(self._cuts(name, count, len(text)))]

    def doubles(self, name: str, entities: str) -> Array:
        return np.frombuffer(self._bytes(name, self.count[entities] * 8), "<f8")

    def numbers(self, name: str, kind: dict[str, Any], entities: str) -> Parsed | Array:
        if kind["type"] == "double":
            return self.doubles(name, entities)
        if kind["type"] != "rational":
            raise InputError(f"its numbers are {shown(kind['type'])}. Export double or rational.")
        count, half = self.count[entities], kind.get("size", 128) // 16
        if name not in self._files:
            return Parsed.repeated((0, 1), count)
        records = np.frombuffer(self._bytes(name, count * 2 * half), np.uint8)
        items, index = distinct_records(records.reshape(count, 2 * half))
        above = [int.from_bytes(item[:half], "little", signed=True) for item in items]
        below = [int.from_bytes(item[half:], "little") for item in items]
        if not all(below):
            raise InputError(f"{name} has a denominator of 0. {_CURE}")
        terms = integers.lowest_terms(integers.compact(above), integers.compact(below))
        return Parsed(index, *terms, np.zeros(len(items), dtype=bool))

    def listed(self, group: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """The name, folder and description of each annotation."""
        for key, entry in self._index.get("annotations", {}).get(group, {}).items():
            if "probability-type" in entry:
                raise InputError(f"{shown(key)} is a random annotation. Export plain values.")
            yield entry.get("alias", key), f"annotations/{group}/{key}", entry

    def rewards(self, folder: str, entry: dict[str, Any]) -> dict[str, Parsed]:
        parts = {}
        with _trusting_the_index():
            for each in entry["applies-to"]:
                name = f"{folder}/{each}/values.bin"
                numbers = self.numbers(name, entry["type"], each)
                if not isinstance(numbers, Parsed):
                    column = NumberColumn(numbers, partial("{}, item {}".format, name))
                    numbers = Parsed(np.arange(len(numbers)), *column.read(floats.reader("simple")))
                parts[each] = numbers
        return parts

    def _state_labels(self, hidden: tuple[str, ...]) -> Sequence[Hashable]:
        size, folder = self.count["states"], "valuations/states"
        classes = self._index.get("valuations", {}).get("states", {}).get("classes", ())
        if len(classes) != 1 or not (content := self._files.get(f"{folder}/valuations.bin")):
            return range(size)
        records = np.frombuffer(content, np.uint8).reshape(size, -1)
        return state_names(records, classes[0]["variables"], self._strings(folder), hidden)

    def draft(
        self, probability: Parsed | Array, rewards: Rewards, hidden: tuple[str, ...] = ()
    ) -> Draft:
        """States do not show a variable whose name ends in one of `hidden`."""
        size, choices, branches = self.count.values()
        first_choice = self._cuts("state-to-choices.bin", size, choices)
        first_branch = self._cuts("choice-to-branches.bin", choices, branches)
        if not integers.lengths(first_branch).all():
            raise InputError("a choice has no branch, so its probabilities add up to 0. Add one.")
        owner, choice = integers.owners(first_choice), integers.owners(first_branch)
        successor = self._indices("branch-to-target.bin", branches, size)
        names = self._strings("actions/choices")
        name = np.zeros(choices, dtype=np.intp)
        if names:
            name = self._indices("actions/choices/values.bin", choices, len(names), width=4)
        position, texts = np.arange(choices) - first_choice[owner], Field.of(names or [""], 0)
        actions, action = action_labels(owner, position, texts[name])
        is_added = texts.matches(ADDED_LOOP)
        # As in the model checkers, a state without a choice loops on itself.
        stuck = np.flatnonzero(integers.lengths(first_choice) == 0)
        none = np.full(len(stuck), -1)
        at = {
            "states": np.append(owner[choice], stuck),
            "choices": np.append(choice, none),
            "branches": np.append(np.arange(branches), none),
        }

        def reward(parts: Callable[[], Mapping[str, Parsed]]) -> Parsed:
            summands = [placed(numbers, at[each]) for each, numbers in parts().items()]
            return added(summands or [Parsed.repeated((0, 1), len(at["states"]))])

        transitions = Transitions(
            self._state_labels(hidden),
            actions,
            at["states"],
            np.append(action[choice], np.full(len(stuck), actions.index(0))),
            np.append(successor, stuck),
            _with_ones(probability, len(stuck)),
        )
        marked = {"init": self._states("state-is-initial.bin")}
        for label, folder, _ in self.listed("aps"):
            marked[label] = self._states(f"{folder}/states/values.bin")
        return with_endings(
            transitions,
            {label: partial(reward, parts) for label, parts in rewards.items()},
            marked,
            {int(owner[i]): names[name[i]] for i in np.flatnonzero(is_added[name])},
        )


def _with_ones(numbers: Parsed | Array, count: int) -> Parsed | Array:
    if not isinstance(numbers, Parsed):
        return np.append(numbers, np.ones(count))
    index = np.append(numbers.index, np.full(count, len(numbers.numerator)))
    terms = np.append(numbers.numerator, 1), np.append(numbers.denominator, 1)
    return Parsed(index, *terms, np.append(numbers.is_decimal, False))


def _unpacked(path: Path) -> dict[str, bytes]:
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=BytesIO(read_bytes(path))) as tar:
            for member in tar:
                if (size := size + member.size + tarfile.BLOCKSIZE) > MAX_BYTES:
                    raise InputError(f"unpacked, it is over the limit of {MAX_BYTES:,} bytes.")
                if member.isfile() and (stream := tar.extractfile(member)):
                    files[member.name.removeprefix("./").removeprefix("/")] = stream.read()
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"this is no whole tar file, plain or with gzip or xz. {_CURE}") from None
    return files


def write_umb(mdp: MDP, path: Path) -> None:
    model = as_sparse(mdp, "UMB")
    initial = model.labels.pop("init")
    codes = {name: code for code, name in enumerate(dict.fromkeys(model.names))}
    texts = [b"" if name == UNNAMED else name.encode() for name in codes]
    (probability_type, probabilities), (reward_type, rewards) = map(
        _rationals, (model.probabilities, model.rewards)
    )
    label = {"applies-to": ["states"], "type": {"type": "bool", "size": 1}}
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "exactdp"},
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": len(initial),
            "#initial-states": int(initial.sum()),
            "#choices": len(model.names),
            "#choice-actions": len(codes),
            "#branches": len(model.successor),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": probability_type,
        },
        "annotations": {
            "aps": dict.fromkeys(model.labels, label),
            "rewards": {"reward": {"applies-to": ["choices"], "type": reward_type}},
        },
    }
    files = {
        "index.json": json.dumps(index, indent=2).encode(),
        "state-to-choices.bin": _words(model.choices),
        "state-is-initial.bin": _bits(initial),
        "choice-to-branches.bin": _words(model.branches),
        "branch-to-target.bin": _words(model.successor),
        "branch-to-probability.bin": probabilities,
        "actions/choices/values.bin": _words([codes[name] for name in model.names], width=4),
        "actions/choices/string-mapping.bin": _words(integers.offsets(list(map(len, texts)))),
        "actions/choices/strings.bin": b"".join(texts),
        "annotations/rewards/reward/choices/values.bin": rewards,
    }
    for name, states in model.labels.items():
        files[f"annotations/aps/{name}/states/values.bin"] = _bits(states)
    with tarfile.open(fileobj=(packed := BytesIO()), mode="w:gz", compresslevel=6) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, BytesIO(content))
    write_bytes(path, [packed.getvalue()])


def _words(numbers: Sequence[int] | Indices, width: int = 8) -> bytes:
    return np.asarray(numbers, dtype=f"<u{width}").tobytes()


def _bits(states: Mask) -> bytes:
    return np.packbits(np.pad(states, (0, -len(states) % 64)), bitorder="little").tobytes()


def _rationals(terms: tuple[Array, Array]) -> tuple[dict[str, Any], bytes]:
    """The type and the bytes. All have the width of the longest."""
    flat = np.column_stack(integers.lowest_terms(*terms)).ravel()
    half = (integers.bits(flat) // 64 + 1) * 8
    if half * len(flat) > MAX_BYTES:
        raise InputError(f"its numbers would take over {MAX_BYTES:,} bytes in UMB. Use .drn.")
    content = b"".join(int(n).to_bytes(half, "little", signed=True) for n in flat.tolist())
    return {"type": "rational", "size": 16 * half}, content
