"""Turns what callers pass into what the library takes, or says why it cannot."""

import operator
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

Values: TypeAlias = Any  # nested lists, or an array of any library on any device
Shape: TypeAlias = tuple[int, ...]


def on_host(values: Values) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return values
    if hasattr(values, "detach"):  # PyTorch refuses NumPy a tensor that is on a GPU or has a gradient
        return np.asarray(values.detach().cpu())
    if not hasattr(values, "__dlpack__"):
        return np.asarray(values)
    try:
        return np.asarray(values.__array__())
    except (AttributeError, TypeError):
        return np.from_dlpack(values, device="cpu")


def shaped(what: str, values: Values, shape: Shape) -> NDArray[Any]:
    """`values` may leave out trailing axes of length 1."""
    array = on_host(values)
    if array.shape == shape:
        return array
    if array.shape + (1,) * (len(shape) - array.ndim) != shape:
        raise ValueError(f"{what} must have the shape {shape}, not {array.shape}")
    return array.reshape(shape)


def integers(what: str, array: NDArray[Any]) -> NDArray[np.int32]:
    if array.dtype.kind not in "iub":
        raise TypeError(f"{what} must be integers, not {array.dtype}")
    narrow = np.ascontiguousarray(array, np.int32)
    if narrow is not array and np.count_nonzero(changed := narrow != array):
        raise ValueError(f"{what} must fit in 32 bits, which {array[changed][0]} does not")
    return narrow


def reals(what: str, array: NDArray[Any]) -> NDArray[np.float32]:
    if array.dtype == np.float32:
        return np.ascontiguousarray(array)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{what} must be real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):  # the library refuses the infinity that results
        return np.ascontiguousarray(array, np.float32)


def flags(what: str, array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype.kind not in "iub":
        raise TypeError(f"{what} must be booleans, not {array.dtype}")
    if array.dtype.kind != "b" and (wrong := (array < 0) | (array > 1)).any():
        raise ValueError(f"{what} must hold only 0 and 1, not {array[wrong][0]}")
    return np.ascontiguousarray(array, np.uint8)


def whole_number(what: str, value: SupportsIndex, bits: int) -> int:
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{what} cannot be {number}; it must be neither negative nor over 2**{bits} - 1")
    return number
