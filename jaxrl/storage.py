"""Keeping results on disk, as NetCDF that plain xarray opens."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from jaxrl.core.errors import InputError

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1


def save(results: "xarray.Dataset", path: str | os.PathLike[str]) -> None:
    """Write the results of a sweep. An existing file is replaced whole, or not at all."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".jaxrl-") as folder:
        draft = Path(folder, path.name)
        results.assign_attrs(format_version=FORMAT_VERSION).to_netcdf(draft, engine="scipy")
        draft.replace(path)


def load(path: str | os.PathLike[str]) -> "xarray.Dataset":
    """Read results that `save` wrote."""
    import xarray

    with open(path, "rb") as file:
        try:
            results = xarray.load_dataset(file, engine="scipy")
        except (TypeError, ValueError, IndexError, KeyError) as error:
            raise InputError(f"{path} is not a whole NetCDF file of jaxrl results.") from error
    version = results.attrs.get("format_version")
    if version is None:
        raise InputError(f"{path} is NetCDF, but it does not hold jaxrl results.")
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which needs a newer jaxrl.")
    return results
