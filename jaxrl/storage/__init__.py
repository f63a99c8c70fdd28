"""Keeping results and policies on disk, as NetCDF that plain xarray opens. No file holds code."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl.core.errors import InputError
from jaxrl.storage.files import drafted, require_version

if TYPE_CHECKING:
    import xarray

    from jaxrl.policies.base import Policy

FORMAT_VERSION = 1
POLICY_FORMAT_VERSION = 1


def save(thing: "xarray.Dataset | Policy", path: str | os.PathLike[str]) -> None:
    """Write a policy, or the results of a sweep. A file is replaced whole, or not at all."""
    import xarray

    from jaxrl.storage import kept, policies

    if isinstance(thing, xarray.Dataset):
        dataset = kept.encoded(thing).assign_attrs(format_version=FORMAT_VERSION)
    else:
        dataset = policies.to_dataset(thing)
        dataset.attrs["policy_format_version"] = POLICY_FORMAT_VERSION
    with drafted(Path(path)) as draft:
        dataset.to_netcdf(draft, engine="scipy")


def load(path: str | os.PathLike[str], *, like: Any = None) -> Any:
    """Read the results or the policy that `save` wrote, or all that a sweep's store holds.

    Args:
        path: The file, or the store's folder.
        like: For an agent's state, or a policy with functions or classes of your own in it, one
            that is built in the same way. It gives the code, and the file gives the numbers.
    """
    import xarray

    from jaxrl.storage import kept, policies
    from jaxrl.storage.store import Store

    if Path(path).is_dir():
        return Store(path).everything(like)
    with open(path, "rb") as file:
        try:
            dataset = xarray.load_dataset(file, engine="scipy")
        except (TypeError, ValueError, IndexError, KeyError) as error:
            raise InputError(f"{path} is not a whole NetCDF file from jaxrl.save.") from error
    if "policy_format_version" in dataset.attrs:
        require_version(path, dataset.attrs["policy_format_version"], POLICY_FORMAT_VERSION)
        return policies.from_dataset(dataset, like, str(path))
    if "format_version" not in dataset.attrs:
        raise InputError(f"{path} is NetCDF, but it does not hold jaxrl results or a policy.")
    require_version(path, dataset.attrs["format_version"], FORMAT_VERSION)
    return kept.decoded(dataset, like, str(path))
