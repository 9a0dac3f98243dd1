"""Episodes as arrays, and as a frame."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from ._commands import _to_play, write_replay
from ._config import ConfigLike, Keys
from ._records import EnvSpec

if TYPE_CHECKING:
    import pandas as pd

Arrays: TypeAlias = dict[str, NDArray[Any]]
Fields: TypeAlias = str | Iterable[str]


@overload
def rollouts(
    run: ConfigLike,
    episodes: int = ...,
    fields: Fields = ...,
    *,
    overrides: Keys | None = ...,
    greedy: bool = ...,
    frame: Literal[False] = ...,
) -> Arrays: ...
@overload
def rollouts(
    run: ConfigLike,
    episodes: int = ...,
    fields: Fields = ...,
    *,
    overrides: Keys | None = ...,
    greedy: bool = ...,
    frame: Literal[True],
) -> pd.DataFrame: ...
def rollouts(
    run: ConfigLike,
    episodes: int = 100,
    fields: Fields = (),
    *,
    overrides: Keys | None = None,
    greedy: bool = False,
    frame: bool = False,
) -> Arrays | pd.DataFrame:
    """The first episodes that `evaluate` plays, as the arrays of docs/economies.md.

    With `frame`, they come as a pandas frame with a row for each episode, time and agent.
    """
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "rollouts.npz"
        write_replay(run, overrides, out=file, episodes=episodes, greedy=greedy, fields=fields)
        with np.load(file) as stored:
            arrays = dict(stored)
    return _frame_of(arrays, _to_play(run, overrides).environment()) if frame else arrays


def _frame_of(arrays: Arrays, env: EnvSpec) -> pd.DataFrame:
    import pandas as pd

    groups = {name.removeprefix("agents."): ids for name, ids in arrays.items() if name.startswith("agents.")}
    parts = []
    for group, ids in groups.items():
        columns: dict[str, Any] = {name: np.repeat(arrays[name], len(ids)) for name in ("episode", "time")}
        columns |= {"agent": np.tile(ids, len(arrays["time"])), "group": group}
        for name, values in arrays.items():
            kind, _, own = name.partition(".")
            if kind == "state":  # a part that is not the agents' own is repeated for each
                by_agent = (
                    values[:, ids] if env.state[own].is_per_agent else np.repeat(values[:, None], len(ids), axis=1)
                )
                columns |= _columns(name, by_agent)
            elif kind in ("observations", "active", "actions", "rewards") and own == group:
                columns |= _columns(kind, values)
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values(["episode", "time", "agent"], ignore_index=True)


def _columns(name: str, values: NDArray[Any]) -> Arrays:
    """From [row, agent, ...], NAME for a single value, or else NAME.0, NAME.1 and so on."""
    table = values.reshape(values.shape[0] * values.shape[1], -1)
    if table.shape[1] == 1:
        return {name: table[:, 0]}
    return {f"{name}.{index}": column for index, column in enumerate(table.T)}
