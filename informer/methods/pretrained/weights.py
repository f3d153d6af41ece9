"""Finds a pretrained model's files. They lie once in the hub's cache or in a folder, not in a version."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from informer.errors import InformerError

FILES = ("config.json", "*.safetensors")


@cache
def locate(weights: str, revision: str | None) -> tuple[Path, str]:
    """The folder, and the revision that pins it: the hub's commit, or a hash of a folder's files."""
    if Path(weights).is_dir():
        digest = hashlib.sha256()
        for file in sorted(file for pattern in FILES for file in Path(weights).glob(pattern)):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        if revision not in (None, digest.hexdigest()):
            raise InformerError(
                f"The weights in {weights} are not those that this model was fitted with; put "
                "them back, or fit again."
            )
        return Path(weights), digest.hexdigest()

    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(weights, revision=revision, allow_patterns=list(FILES)))
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise InformerError(
            f"The pretrained model {weights!r} could not be had ({type(error).__name__}). Reach "
            "huggingface.co once, or copy the model's files here and name their folder in "
            "model.weights, or use model.preset: default, which needs no download."
        ) from error
    return folder, folder.name


@cache
def open_pipeline(folder: Path, device: str) -> Any:
    """Shared by all models of this process, such as a champion and its challenger."""
    from chronos import Chronos2Pipeline

    try:
        return Chronos2Pipeline.from_pretrained(str(folder), device_map=device, dtype="float32")
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise InformerError(f"{folder} holds no Chronos-2 model: {error}") from error
