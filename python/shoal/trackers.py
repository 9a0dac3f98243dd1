"""Copies runs to Weights & Biases or MLflow, while they train or afterwards."""

from __future__ import annotations

import heapq
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._records import Run
from ._results import Folders, LogReader, compare

_PERIOD = 2.0  # seconds between the looks at a run that is under way

_Point = tuple[int, dict[str, float]]  # env steps, and values by name


@dataclass
class _Copy:
    handle: Any
    logs: dict[str, LogReader]  # by the prefix of their names
    looked_at: float = field(default_factory=time.monotonic)

    def new_points(self) -> Iterator[_Point]:
        def points(prefix: str) -> Iterator[_Point]:
            for line in self.logs[prefix].new_lines():
                steps = int(line.pop("env_steps"))
                yield steps, {prefix + path.removeprefix("policies.").replace(".", "/"): x for path, x in line.items()}

        return heapq.merge(*map(points, self.logs), key=lambda point: point[0])


class _Tracker(ABC):
    """Pass it as `on_iteration`, within a `with` block. The tracker gets each run's whole history."""

    def __init__(self) -> None:
        self._copies: dict[Path, _Copy] = {}

    def log(self, folders: Folders) -> None:
        """Copies what the runs or sweeps in these folders have logged so far."""
        for group in compare(folders).groups.values():
            for folder in group.folders:
                self._open(folder)
                self._close(folder, failed=False)

    def __call__(self, run: Run, trainer: object = None) -> None:
        if run.rank != 0 and not run.folder.name.startswith("seed-"):  # outside a sweep, rank 0 alone has the logs
            return
        copy = self._copies.get(run.folder) or self._open(run.folder)
        if run.finished:
            self._close(run.folder, failed=False)
        elif time.monotonic() - copy.looked_at >= _PERIOD:
            self._send(copy.handle, copy.new_points())
            copy.looked_at = time.monotonic()

    def __enter__(self) -> _Tracker:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for folder in list(self._copies):
            self._close(folder, failed=kind is not None)

    def _open(self, folder: Path) -> _Copy:
        (group,) = compare(folder).groups.values()
        path = folder.absolute()
        in_sweep = path.name.startswith("seed-")
        name = f"{path.parent.name}/{path.name}" if in_sweep else path.name
        handle = self._start(name, (path.parent if in_sweep else path).name, group.keys | {"seed": str(group.seeds[0])})
        logs = {"": LogReader(path / "metrics.jsonl"), "eval/": LogReader(path / "eval.jsonl")}
        self._copies[folder] = _Copy(handle, logs)
        return self._copies[folder]

    def _close(self, folder: Path, failed: bool) -> None:
        copy = self._copies.pop(folder)
        self._send(copy.handle, copy.new_points())
        self._finish(copy.handle, failed)

    @abstractmethod
    def _start(self, name: str, group: str, config: dict[str, str]) -> object: ...

    @abstractmethod
    def _send(self, handle: Any, points: Iterator[_Point]) -> None: ...  # noqa: ANN401 - what `_start` gave

    @abstractmethod
    def _finish(self, handle: Any, failed: bool) -> None: ...  # noqa: ANN401


class WandB(_Tracker):
    """`options` go to `wandb.init`, such as `project` and `mode="offline"`."""

    def __init__(self, **options: object) -> None:
        import wandb

        super().__init__()
        self._init = wandb.init
        self._options = options

    def _start(self, name: str, group: str, config: dict[str, str]) -> object:
        typed = {key: _number_or_text(value) for key, value in config.items()}
        return self._init(**{"name": name, "group": group, "config": typed, "reinit": "create_new"} | self._options)

    def _send(self, handle: Any, points: Iterator[_Point]) -> None:  # noqa: ANN401
        for steps, values in points:
            handle.log(values, step=steps)

    def _finish(self, handle: Any, failed: bool) -> None:  # noqa: ANN401
        handle.finish(exit_code=int(failed))


class MLflow(_Tracker):
    """The experiment is created if need be. Without `tracking_uri`, MLflow's own settings choose the store."""

    def __init__(self, experiment: str = "shoal", tracking_uri: str | None = None) -> None:
        import mlflow

        super().__init__()
        self._client = mlflow.MlflowClient(tracking_uri)
        self._entities = mlflow.entities
        found = self._client.get_experiment_by_name(experiment)
        self._experiment = found.experiment_id if found else self._client.create_experiment(experiment)

    def _start(self, name: str, group: str, config: dict[str, str]) -> object:
        run_id = self._client.create_run(self._experiment, run_name=name, tags={"group": group}).info.run_id
        self._client.log_batch(run_id, params=[self._entities.Param(*entry) for entry in config.items()])
        return run_id

    def _send(self, handle: str, points: Iterator[_Point]) -> None:
        now = int(1000 * time.time())
        metrics = [self._entities.Metric(name, x, now, steps) for steps, values in points for name, x in values.items()]
        self._client.log_batch(handle, metrics=metrics)

    def _finish(self, handle: str, failed: bool) -> None:
        self._client.set_terminated(handle, "FAILED" if failed else "FINISHED")


def _number_or_text(text: str) -> float | str:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text
