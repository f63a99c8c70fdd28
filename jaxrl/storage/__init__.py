"""Keeping results and policies on disk, as NetCDF that plain xarray opens. No file holds code."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl.core.errors import InputError

if TYPE_CHECKING:
    import xarray

    from jaxrl.policies.base import Policy

FORMAT_VERSION = 1
POLICY_FORMAT_VERSION = 1


def save(thing: "xarray.Dataset | Policy", path: str | os.PathLike[str]) -> None:
    """Write a policy, or the results of a sweep. A file is replaced whole, or not at all."""
    import xarray

    if isinstance(thing, xarray.Dataset):
        dataset = thing.assign_attrs(format_version=FORMAT_VERSION)
    else:
        from jaxrl.storage.policies import to_dataset

        dataset = to_dataset(thing).assign_attrs(policy_format_version=POLICY_FORMAT_VERSION)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".jaxrl-") as folder:
        draft = Path(folder, path.name)
        dataset.to_netcdf(draft, engine="scipy")
        draft.replace(path)


def load(path: str | os.PathLike[str], *, like: "Policy | None" = None) -> Any:
    """Read the results or the policy that `save` wrote.

    Args:
        path: The file.
        like: For a policy with functions or classes of your own in it, one that is built in the
            same way. It gives the code, and the file gives the numbers.
    """
    import xarray

    with open(path, "rb") as file:
        try:
            dataset = xarray.load_dataset(file, engine="scipy")
        except (TypeError, ValueError, IndexError, KeyError) as error:
            raise InputError(f"{path} is not a whole NetCDF file from jaxrl.save.") from error
    if "policy_format_version" in dataset.attrs:
        from jaxrl.storage.policies import from_dataset

        _require_version(path, dataset.attrs["policy_format_version"], POLICY_FORMAT_VERSION)
        return from_dataset(dataset, like, str(path))
    if "format_version" not in dataset.attrs:
        raise InputError(f"{path} is NetCDF, but it does not hold jaxrl results or a policy.")
    if like is not None:
        raise InputError(f"like= goes with a policy, but {path} holds the results of a sweep.")
    _require_version(path, dataset.attrs["format_version"], FORMAT_VERSION)
    return dataset


def _require_version(path: Any, found: Any, known: int) -> None:
    if found != known:
        raise InputError(f"{path} has format version {found}, which needs a newer jaxrl.")
