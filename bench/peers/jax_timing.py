"""Compiles a function of JAX, and times it."""

import math
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jax
from worker import serve

Array = Any
Tree = Any

NAME = f"JaxMARL {version('jaxmarl')}"


class Compiled:
    """`advance` returns the next carry, and a figure that must be finite."""

    def __init__(self, advance: Callable[[Tree], tuple[Tree, Array]], carry: Tree) -> None:
        # Strong types, since a compiled function must accept its own output.
        self.carry = jax.tree.map(lambda leaf: jax.lax.convert_element_type(leaf, leaf.dtype), carry)
        start = time.perf_counter()
        self.advance = jax.jit(advance).lower(self.carry).compile()
        self.compile_seconds = time.perf_counter() - start

    def __call__(self) -> None:
        self.carry, figure = jax.block_until_ready(self.advance(self.carry))
        if not math.isfinite(figure):
            raise FloatingPointError(f"the compiled function gave {figure}")


def serve_compiled(advance: Callable[[Tree], tuple[Tree, Array]], carry: Tree, env_steps: int) -> None:
    """`advance` makes `env_steps` steps."""
    compiled = Compiled(advance, carry)

    def work() -> int:
        compiled()
        return env_steps

    serve(NAME, work, compiled.compile_seconds)
