"""Names for the built-in environments and agents."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from jaxrl.core.errors import InputError, suggest

Made = TypeVar("Made")


class Registry(dict[str, Callable[..., Made]]):
    """Constructors by name. Letter case, hyphens and underscores do not matter."""

    def __init__(self, kind: str, constructors: dict[str, Callable[..., Made]]) -> None:
        super().__init__(constructors)
        self.kind = kind

    def name(self, spelling: str) -> str:
        """Return the registered form of a name."""
        for name in self:
            if re.sub("[-_]", "", spelling.lower()) == name.replace("-", ""):
                return name
        raise InputError(f'There is no {self.kind} "{spelling}". {suggest(spelling.lower(), self)}')

    def make(self, name: str, /, **settings: Any) -> Made:
        """Construct the thing that has this name."""
        return self[self.name(name)](**settings)
