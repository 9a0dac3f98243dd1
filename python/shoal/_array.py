from __future__ import annotations

from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _inputs

Stream: TypeAlias = Any  # a cudaStream_t as an int, or an object that has `cuda_stream` or `__cuda_stream__`

# DLPack's numbers.
_CPU = (1, 0)
_CUDA = 2
_NO_STREAM = -1
LEGACY_STREAM = 1  # also CUDA's own handle for it, as 2 is for the per-thread stream


def device_name(ordinal: int) -> str:
    return "cpu" if ordinal < 0 else f"cuda:{ordinal}"


def stream_handle(stream: Stream) -> int:
    if hasattr(stream, "__cuda_stream__"):
        _version, stream = stream.__cuda_stream__()
    stream = getattr(stream, "cuda_stream", stream)
    if not isinstance(stream, SupportsIndex | None):
        raise TypeError(f"stream must be a CUDA stream or its handle, not {type(stream).__name__}")
    return _inputs.whole_number("stream", stream or LEGACY_STREAM, 64)


def borrow(what: str, values: _inputs.Values, device: int, stream: int, *, is_written: bool) -> _core.Borrowed:
    """Shares any library's array on that device, once `stream` may use it."""
    wanted = _CPU if device < 0 else (_CUDA, device)
    if not hasattr(values, "__dlpack_device__") or tuple(values.__dlpack_device__()) != wanted:
        raise ValueError(f"{what} must be an array on {device_name(device)}")
    waiting = None if device < 0 else stream
    try:
        capsule = values.__dlpack__(stream=waiting, max_version=(1, 0))
    except TypeError:  # DLPack's way to meet a library from before its version 1
        capsule = values.__dlpack__(stream=waiting)
    if (borrowed := _core.borrow(capsule, is_written)) is None:
        raise ValueError(f"{what} must be contiguous{' and writable' if is_written else ''}")
    return borrowed


class Array:
    """A dense view of memory on a batch's or a policy's device, which it keeps alive. `from_dlpack` shares it."""

    __slots__ = ("_native", "_owner")

    def __init__(self, owner: _core.Batch | _core.Policy, native: _core.Array) -> None:
        """Only `Batch` and `Policy` call this."""
        self._owner = owner
        self._native = native

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._native.dtype())

    @property
    def device(self) -> str:
        """`cpu` or `cuda:N`."""
        return device_name(self._owner.device())

    def to_host(self) -> NDArray[Any]:
        """Waits for the queued work, and copies the values."""
        return self._native.to_host()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self._owner.device() < 0:
            return np.array(self._native.exporter(), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"the array is on {self.device}, so NumPy can only have a copy")
        values = np.asarray(self.to_host(), dtype)
        values.flags.writeable = bool(copy)  # or writes to this copy, mistaken for a view, would be lost
        return values

    def __dlpack_device__(self) -> tuple[int, int]:
        ordinal = self._owner.device()
        return _CPU if ordinal < 0 else (_CUDA, ordinal)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:  # noqa: ANN401 - a capsule, which has no type before Python 3.13
        """Exports the memory, and makes `stream` wait for the work that its owner has queued so far."""
        source = self.__dlpack_device__()
        target = source if dl_device is None else dl_device
        if target == source and not copy:
            self._hand_over(stream)
            return self._native.exporter().__dlpack__(max_version=max_version)
        if target != _CPU:
            raise BufferError(f"the array is shared on {self.device}, and copied only to the CPU; copy it once shared")
        if copy is False:
            raise BufferError(f"the array is on {self.device}, so the CPU can only have a copy")
        return self.to_host().__dlpack__(max_version=max_version, copy=True)  # NumPy flags the capsule as a copy

    def _hand_over(self, stream: int | None) -> None:
        if stream == _NO_STREAM:
            return
        if self._owner.device() < 0:
            if stream is not None:
                raise ValueError(f"the array is on the CPU, so stream must be None, not {stream}")
        elif stream == 0:
            raise ValueError("stream 0 is ambiguous; pass 1 for the legacy default stream, or 2 for the per-thread one")
        else:
            self._owner.hand_over(LEGACY_STREAM if stream is None else _inputs.whole_number("stream", stream, 64))

    def __repr__(self) -> str:
        return f"<shoal.Array {self.dtype}{list(self.shape)} on {self.device}>"
