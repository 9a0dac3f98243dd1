from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._records import EnvSpec

PathLike: TypeAlias = str | os.PathLike[str]
Keys: TypeAlias = Mapping[str, Any]
ConfigLike: TypeAlias = "Config | PathLike | Keys"
_Call: TypeAlias = tuple[str, ...]  # the name of a method of _core.Config, and its arguments


class Config:
    """The keys of docs/config.md. They are checked when the config is used.

    `source` is a file, the name of a shipped config, a nested dict, or a config to copy. `overrides` has dotted keys
    or nested dicts, which are merged in. A config pickles as the calls that made it, so its file is read again.
    """

    def __init__(self, source: ConfigLike | None = None, overrides: Keys | None = None) -> None:
        if isinstance(source, Config):
            self._native: _core.Config = source._native
            self._calls: tuple[_Call, ...] = source._calls
        elif isinstance(source, str | os.PathLike):
            self.__setstate__([("load", os.path.abspath(source) if os.path.isfile(source) else os.fspath(source))])
        elif source is None or isinstance(source, Mapping):
            self.__setstate__([("parse", "{}")])
            for key, value in (source or {}).items():
                self.set(key, value)
        else:
            raise TypeError(f"a config is a path, a name, a dict or a Config, not {type(source).__name__}")
        if not isinstance(overrides, Mapping | None):
            raise TypeError(f"overrides must be a dict such as {{'num_envs': 64}}, not {type(overrides).__name__}")
        for key, value in _leaves(overrides or {}):
            self.set(key, value)

    @staticmethod
    def parse(yaml: str) -> Config:
        return _made_by("parse", yaml)

    @staticmethod
    def from_run(folder: PathLike) -> Config:
        """A run's config. Unless you set `mode` or `load`, each policy is frozen at the run's latest weights."""
        return _made_by("from_run", os.path.abspath(folder))

    def set(self, key: str, value: object) -> Config:
        """Replaces a key, by its dotted path, and returns this config. A string stays text; None is the default."""
        return self._call("with_key", _checked_key(key), _to_yaml(key, value))

    def trust_plugin(self) -> Config:
        """Lets it load a plug-in that came with a run's folder, which is code. Returns this config."""
        return self._call("with_trusted_plugin")

    def resolved(self) -> str:
        """Checks every key, and returns them all as YAML, the defaults included."""
        return self._native.resolved()

    def environment(self) -> EnvSpec:
        """The environment, as the `env` keys shape it."""
        return self._native.environment()

    @property
    def notes(self) -> tuple[str, ...]:
        """The keys of a config translated from WarpDrive's that have no effect here, or another one."""
        return tuple(self._native.notes())

    def _call(self, method: str, *arguments: str) -> Config:
        self._native = getattr(self._native, method)(*arguments)
        self._calls += ((method, *arguments),)
        return self

    def __getstate__(self) -> Sequence[_Call]:
        return self._calls

    def __setstate__(self, calls: Sequence[_Call]) -> None:
        (maker, argument), *changes = calls
        self._native = getattr(_core.Config, maker)(argument)
        self._calls = (calls[0],)
        for change in changes:
            self._call(*change)


def _made_by(maker: str, argument: str) -> Config:
    config = Config()
    config.__setstate__([(maker, argument)])
    return config


def _checked_key(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a config's keys are strings, not {key!r}")
    return key


def _leaves(keys: Keys, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in keys.items():
        path = prefix + _checked_key(key)
        yield from _leaves(value, f"{path}.") if isinstance(value, Mapping) else [(path, value)]


def _to_yaml(key: str, value: object) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    if isinstance(value, str | int | float | None):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        entries = (f"{_to_yaml(key, _checked_key(name))}: {_to_yaml(f'{key}.{name}', value[name])}" for name in value)
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return f"[{', '.join(_to_yaml(key, item) for item in value)}]"
    raise TypeError(f"{key} takes numbers, strings, paths, lists and dicts, not {type(value).__name__}")
