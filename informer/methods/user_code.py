"""Runs a stored model of a user's method under the code that it was trained with."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


@contextmanager
def imported_from(folder: Path) -> Iterator[None]:
    """While this is open, the modules in `folder` hide any of the same names.

    Afterwards the hidden ones are back, and the classes that were imported meanwhile live on.
    """
    names = {path.stem for path in folder.iterdir()}

    def take_out() -> dict[str, ModuleType]:
        same = [name for name in sys.modules if name.partition(".")[0] in names]
        return {name: sys.modules.pop(name) for name in same}

    hidden = take_out()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        take_out()
        sys.modules.update(hidden)
