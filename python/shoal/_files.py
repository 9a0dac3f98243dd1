"""Lets a copy make sure that the files it reads again are the ones that its original read."""

import hashlib
import os
from collections.abc import Iterable
from typing import TypeAlias

from ._core import ConfigError

Digests: TypeAlias = dict[str, str | None]  # SHA-256 by path, or None where the path names no file


def digests(paths: Iterable[str | os.PathLike[str]]) -> Digests:
    return {os.fspath(path): _digest(os.fspath(path)) for path in paths}


def expect_unchanged(expected: Digests) -> None:
    for path, digest in expected.items():
        if (found := _digest(path)) != digest:
            fault = "is gone" if found is None else "has changed"
            raise ConfigError(f"{path} {fault} since the original of this copy read it; restore it, or start afresh")


def _digest(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
