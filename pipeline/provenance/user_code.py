"""The source files of a user's method, and the libraries that they need."""

import inspect
import site
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Self

from informer.methods import method_class, methods_in
from informer.settings import Settings
from pipeline.provenance.imports import reached_from

OUR_PACKAGES = ("informer", "pipeline")


@dataclass(frozen=True)
class UserCode:
    root: Path  # the folder from which it is imported
    files: list[Path]
    libraries: set[str]

    @classmethod
    def all_of(cls, settings: Settings) -> list[Self]:
        """Of the method, or of an ensemble's members."""
        return [code for name in methods_in(settings.model) if (code := cls.of(name))]

    @classmethod
    def of(cls, preset: str) -> Self | None:
        """None for a built-in method."""
        module, colon, _ = preset.partition(":")
        package = module.partition(".")[0]
        if not colon or package in OUR_PACKAGES:
            return None
        method_class(preset)  # says what is wrong, if it cannot be imported
        file = Path(inspect.getfile(import_module(module))).resolve()
        root = file.parents[module.count(".") + (file.name == "__init__.py")]
        # Beside an installed package lie all the other libraries, and beside a module its helpers.
        installed = root in [Path(each).resolve() for each in site.getsitepackages()]
        reached = reached_from(
            [module], root, lambda name: name == package if installed else name not in OUR_PACKAGES
        )
        return cls(root, reached.files, reached.libraries - set(OUR_PACKAGES))

    def copy_to(self, folder: Path) -> None:
        for file in self.files:
            copy = folder / file.relative_to(self.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())

    def distributions(self) -> set[str]:
        """What pip calls its libraries: scikit-learn for sklearn."""
        providers = packages_distributions()
        return {name for library in self.libraries for name in providers.get(library, [])}
