"""What runs have logged: reports, statistics and frames."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _core
from ._config import PathLike
from ._records import Comparison

if TYPE_CHECKING:
    import pandas as pd

Folders: TypeAlias = PathLike | Iterable[PathLike]


def write_report(folders: Folders, *, out: PathLike, trust_plugin: bool = False, metric: str | None = None) -> None:
    """Writes a page (.html), a figure (.svg), a table (.csv) or marl-eval's data (.json) about runs or sweeps."""
    _core.write_report(_listed(folders), out, bool(trust_plugin), metric or "")


def compare(folders: Folders, *, metric: str | None = None) -> Comparison:
    """Groups runs by what differs between them. `metric` is the environment's, or a policy's name for its return."""
    return _core.compare(_listed(folders), metric or "")


def load_metrics(folders: Folders, log: Literal["metrics", "eval", "timing"] = "metrics") -> pd.DataFrame:
    """A row for each line of each run's log, with its group, its seed, and the config keys that differ, as text."""
    import pandas as pd

    if log not in ("metrics", "eval", "timing"):
        raise ValueError(f"log must be 'metrics', 'eval' or 'timing', not {log!r}")
    groups = compare(folders).groups.values()
    keys = sorted({key for group in groups for key in group.keys})
    differing = [key for key in keys if len({group.keys.get(key) for group in groups}) > 1]
    frames = []
    for group in groups:
        settings = {f"config.{key}": group.keys.get(key) for key in differing}
        for folder, seed in zip(group.folders, group.seeds, strict=True):
            labels = {"group": group.name, "task": group.task, "method": group.method, "seed": seed}
            lines = LogReader(folder / f"{log}.jsonl").new_lines()
            frames.append(pd.DataFrame(lines).assign(**labels, folder=str(folder), **settings))
    return pd.concat(frames, ignore_index=True)


class LogReader:
    """Follows a log that a run may still be writing."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset = 0

    def new_lines(self) -> Iterator[dict[str, float]]:
        """The numbers of each whole line since the last call, by their dotted paths. Damaged lines are left out."""
        if not self._file.is_file():
            return
        with self._file.open("rb") as log:
            log.seek(self._offset)
            for text in log:
                if not text.endswith(b"\n"):
                    return
                self._offset += len(text)
                try:
                    line = json.loads(text)
                except ValueError:
                    continue
                if isinstance(line, dict) and "env_steps" in line:
                    yield dict(_numbers(line))


def _numbers(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            yield prefix + key, value


def _listed(folders: Folders) -> list[PathLike]:
    return [folders] if isinstance(folders, str | os.PathLike) else list(folders)
