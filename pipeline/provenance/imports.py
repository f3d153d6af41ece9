"""Follows imports through source files, without running them."""

import ast
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple


class Reached(NamedTuple):
    files: list[Path]  # under the root, sorted
    libraries: set[str]  # the top-level names of all else that is imported


def reached_from(modules: Iterable[str], root: Path, follow: Callable[[str], bool]) -> Reached:
    """What importing `modules` and calling their functions can run.

    `follow` says which top-level packages under `root` to go into.
    """
    files: set[Path] = set()
    outside: set[str] = set()
    waiting = list(modules)
    for name in waiting:
        parts = name.split(".")
        # Importing a.b.c runs a/__init__.py and a/b/__init__.py first.
        along = [_file(root, parts[:depth]) for depth in range(1, len(parts) + 1)]
        own = [file for file in along if file] if follow(parts[0]) else []
        if not own:
            outside.add(parts[0])
        for file in set(own) - files:
            files.add(file)
            package = ".".join(file.parent.relative_to(root).parts)
            waiting += _imported_names(file.read_bytes(), package)
    inside = {file.relative_to(root).with_suffix("").parts[0] for file in files}
    return Reached(sorted(files), outside - inside)


def _file(root: Path, parts: list[str]) -> Path | None:
    path = root.joinpath(*parts)
    return next(
        (file for file in (path / "__init__.py", Path(f"{path}.py")) if file.exists()), None
    )


@cache
def _imported_names(source: bytes, package: str) -> list[str]:
    """Of every import statement, in functions too. `from a import b` may name a module a.b."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names
