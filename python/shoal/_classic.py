"""What Gymnasium's classic control tasks offer beside their dynamics: bounded observations and reset options."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, pi, radians
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class ClassicTask:
    observation_low: tuple[float, ...]
    observation_high: tuple[float, ...]
    reward_threshold: float | None
    default_options: dict[str, float]
    random_values: int  # The first values of the state start at random, and the others at 0.

    def draw_starts(self, options: Mapping[str, Any], count: int, random: np.random.Generator) -> NDArray[np.float64]:
        """[count, random values], uniform within the bounds that the options give."""
        given = {name: _number(name, options.get(name, default)) for name, default in self.default_options.items()}
        if "x_init" in given:
            high = np.array([given["x_init"], given["y_init"]])
            low = -high
        else:
            low, high = np.array(given["low"]), np.array(given["high"])
        if (low > high).any():
            raise ValueError(f"the options {given} put a lower bound above its upper bound")
        return random.uniform(low, high, (count, self.random_values))


def _number(name: str, value: Any) -> float:  # noqa: ANN401 - whatever float() takes
    try:
        if np.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(f"the option {name} must be a finite number, not {value!r}")


def _mountain_car(reward_threshold: float) -> ClassicTask:
    return ClassicTask(
        observation_low=(-1.2, -0.07),
        observation_high=(0.6, 0.07),
        reward_threshold=reward_threshold,
        default_options={"low": -0.6, "high": -0.4},
        random_values=1,
    )


TASKS = {
    "cartpole": ClassicTask(
        observation_low=(-4.8, -inf, -radians(24), -inf),
        observation_high=(4.8, inf, radians(24), inf),
        reward_threshold=475.0,
        default_options={"low": -0.05, "high": 0.05},
        random_values=4,
    ),
    "pendulum": ClassicTask(
        observation_low=(-1, -1, -8),
        observation_high=(1, 1, 8),
        reward_threshold=None,
        default_options={"x_init": pi, "y_init": 1},
        random_values=2,
    ),
    "acrobot": ClassicTask(
        observation_low=(-1, -1, -1, -1, -4 * pi, -9 * pi),
        observation_high=(1, 1, 1, 1, 4 * pi, 9 * pi),
        reward_threshold=-100.0,
        default_options={"low": -0.1, "high": 0.1},
        random_values=4,
    ),
    "mountain_car": _mountain_car(reward_threshold=-110.0),
    "mountain_car_continuous": _mountain_car(reward_threshold=90.0),
}
