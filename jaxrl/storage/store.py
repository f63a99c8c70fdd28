"""A folder that keeps a sweep's finished blocks, so that a later call does only what is missing.

`calls/` has a JSON file for each distinct call, and `blocks/` a NumPy archive, with checksums, for
each finished block. Every file is named after what it holds and appears whole or not at all, so
processes can share a store without locks.
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.storage import kept, save
from jaxrl.storage.files import drafted, require_version
from jaxrl.storage.results import Block, Layout, Results

if TYPE_CHECKING:
    import xarray

STORE_FORMAT_VERSION = 1
_DIFFERENCES = 5


class Call(NamedTuple):
    """All that tells one call of `sweep` from another."""

    layout: Layout
    code: dict[str, str]  # by owner: a digest of what it computes
    identities: list[str]  # for each setting: a digest of its labels, numbers and code
    groups: list[int]  # for each setting
    block_sizes: list[int]  # for each group
    keep: str | None
    recipes: list[dict[str, Any]]  # for each group, if something is kept

    @property
    def platform(self) -> str:
        """The JAX version and the kind of device."""
        return self.layout.attributes["platform"]

    @property
    def fixed(self) -> dict[str, dict[str, str]]:
        """The settings that are not swept, by owner."""
        return json.loads(self.layout.attributes["settings"])


class Store:
    """The folder that `sweep(store=…)` names."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._holds_more = self._has_grown = False

    def admit(self, call: Call, results: Results) -> list[int]:
        """Refuse a call that does not belong here; or else record it, and fill in `results`.

        Returns:
            The block sizes with which the call was first made. They decide its rounding.
        """
        self._require_store()
        self._call, self._known = call, self._calls()
        for other in self._known.values():
            self._require_agreement(other, call, extending=False)
        self._fill(results, call.identities)
        name = _digest(f"{call.identities}{call.layout.seeds.tolist()}")
        path = self.folder / "calls" / f"{name}.json"
        if results.done.all() and self._known:  # These runs were made by the versions of then.
            made = self._known.get(path) or [*self._known.values()][-1]
            versions = [name for name in made.layout.attributes if name.endswith("_version")]
            for name in ("platform", *versions):
                results.layout.attributes[name] = made.layout.attributes[name]
            return call.block_sizes
        for other in self._known.values():
            self._require_agreement(other, call, extending=True)
        if path not in self._known:
            self._record(path, call)
        return self._known[path].block_sizes

    def write(self, block: Block) -> None:
        """Keep a finished block of the call that was admitted."""
        settings = np.array([self._call.identities[setting] for setting in block.settings], "S")
        seeds = self._call.layout.seeds[block.seeds]
        path = self.folder / "blocks" / f"{_digest(f'{settings.tolist()}{seeds.tolist()}')}.npz"
        with self._explaining(), drafted(path) as draft:
            names = np.array(list(block.records))
            np.savez(draft, *block.records.values(), names=names, settings=settings, seeds=seeds)
        self._has_grown = True

    def finish(self, results: "xarray.Dataset") -> None:
        """Bring `results.nc` up to date with all that the store holds."""
        path, changed = self.folder / "results.nc", (self.folder / "blocks").stat().st_mtime_ns
        if self._has_grown or not path.exists() or path.stat().st_mtime_ns < changed:
            is_all = not self._holds_more and {*self.folder.glob("calls/*.json")} <= {*self._known}
            with self._explaining():
                save(results if is_all else self.everything(None), path)

    def everything(self, like: Any) -> "xarray.Dataset":
        """Return the runs of every call, with those that are not done flagged as unfinished."""
        calls = list(self._calls().values())
        if not calls:
            raise InputError(f"{self.folder} is a folder, but not the store of a sweep.")
        rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        for call in calls:
            builders = [kept.builder_from(recipe, like) for recipe in call.recipes]
            for n, (labels, group) in enumerate(zip(call.layout.labels, call.groups, strict=True)):
                exact = {name: values[n] for name, values in call.layout.exact.items()}
                rows[labels] = call.identities[n], exact, builders and builders[group]
        identities, exacts, builders = map(list, zip(*rows.values(), strict=True))
        seeds = np.concatenate([call.layout.seeds for call in calls])
        names = dict.fromkeys(name for exact in exacts for name in exact)
        layout = calls[-1].layout._replace(
            labels=list(rows),
            seeds=seeds[np.sort(np.unique(seeds, return_index=True)[1])],
            variables=list(dict.fromkeys(v for call in calls for v in call.layout.variables)),
            exact={name: [exact.get(name, np.nan) for exact in exacts] for name in names},
        )
        results = Results(layout, keep := calls[-1].keep, builders)
        self._fill(results, identities)
        if not results.done.any():
            raise InputError(f"No block of the sweep in {self.folder} has finished yet.")
        dataset = results.dataset()
        kept.require_match(like, dataset[keep].values.flat if keep else (), str(self.folder))
        return dataset

    def _record(self, path: Path, call: Call) -> None:
        with self._explaining(), drafted(path) as draft:
            draft.write_text(_to_json(call), "utf-8")
        try:  # Another process may have begun meanwhile.
            for other in self._calls().values():
                self._require_agreement(other, call, extending=True)
        except InputError:
            path.unlink(missing_ok=True)
            raise
        self._known[path] = call

    def _fill(self, results: Results, identities: list[str]) -> None:
        numbers = {identity.encode(): number for number, identity in enumerate(identities)}
        places = {seed: place for place, seed in enumerate(results.layout.seeds.tolist())}
        for path in sorted(self.folder.glob("blocks/*.npz")):
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                    records = {
                        str(name): archive[f"arr_{n}"] for n, name in enumerate(archive["names"])
                    }
                    settings = np.array([numbers.get(key, -1) for key in archive["settings"]])
                    seeds = np.array([places.get(seed, -1) for seed in archive["seeds"].tolist()])
            except MemoryError:
                raise
            except Exception:  # However it was cut short or spoilt, its runs are still to do.
                continue
            wanted = (settings >= 0) & (seeds >= 0)
            self._holds_more |= not wanted.all()
            if wanted.any():
                records = {name: rows[wanted] for name, rows in records.items()}
                results.write(Block(settings[wanted], seeds[wanted], records))

    def _calls(self) -> dict[Path, Call]:
        """Return the calls that the store has seen, oldest first."""
        found = []
        for path in self.folder.glob("calls/*.json"):
            try:
                record = json.loads(path.read_bytes())
                require_version(self.folder, record["format_version"], STORE_FORMAT_VERSION)
                found.append((record["made"], path, _from_json(record)))
            except InputError:
                raise
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"{path} is damaged. Delete it and make the same call again: the finished "
                    "blocks will be found."
                ) from error
        return {path: call for _, path, call in sorted(found)}

    def _require_store(self) -> None:
        # Listed first, because another process that is making the store makes calls/ first.
        occupied = self.folder.is_file() or any(self.folder.glob("[!.]*"))
        if occupied and not (self.folder / "calls").is_dir():
            raise InputError(f"{self.folder} holds other things. Give store= a folder of its own.")

    def _require_agreement(self, stored: Call, call: Call, *, extending: bool) -> None:
        earlier = stored.fixed
        differences = [
            f"{name} of {owner} was {old.get(name, 'absent')} and is {new.get(name, 'absent')}"
            for owner, new in call.fixed.items()
            for old in [earlier.get(owner, new)]
            for name in old | new
            if old.get(name) != new.get(name)
        ]
        changed = [name for name, code in call.code.items() if stored.code.get(name, code) != code]
        known = dict(zip(stored.layout.labels, stored.identities, strict=True))
        for labels, identity in zip(call.layout.labels, call.identities, strict=True):
            if not changed and known.get(labels, identity) != identity:
                changed.append(f"the setting {labels}")
        if differences:
            more = len(differences) - _DIFFERENCES
            cause = "; ".join(differences[:_DIFFERENCES] + [f"and {more} more"] * (more > 0))
        elif stored.platform != call.platform and (changed or extending):
            cause = f"it was written by {stored.platform}, and this is {call.platform}"
        elif changed:
            cause = f"the code or the tables of {changed[0]} have changed"
        else:
            return
        raise InputError(
            f"The store {self.folder} cannot go on with this sweep: {cause}. It is left as it was, "
            "and jaxrl.load opens it. Use another store for new runs."
        )

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror}, so the sweep has stopped. What {self.folder} holds is intact, "
                "and the same call goes on from there.",
            ) from error


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _to_json(call: Call) -> str:
    record: dict[str, Any] = {"format_version": STORE_FORMAT_VERSION, "made": time.time()}
    record |= call._asdict() | {"layout": call.layout._asdict()}
    return json.dumps(record, default=lambda array: array.tolist())


def _from_json(record: dict[str, Any]) -> Call:
    layout = Layout(**record["layout"])
    layout = layout._replace(
        labels=list(map(tuple, layout.labels)),
        seeds=np.array(layout.seeds),
        positions=np.array(layout.positions, np.int32),
    )
    return Call._make(record[name] for name in Call._fields)._replace(layout=layout)
