"""Environments of one agent, for Gymnasium. Importing this registers the built-in ones as `shoal/NAME-v0`."""

from __future__ import annotations

from typing import Any, TypeAlias

from . import _episodes  # first, since it explains a missing Gymnasium

# isort: split
import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from . import _inputs
from ._batch import Ending
from ._classic import TASKS, ClassicTask
from ._commands import environments
from ._config import ConfigLike, Keys
from ._core import ConfigError
from ._inputs import Values
from ._records import EnvSpec, GroupSpec

__all__ = ["Env", "VectorEnv"]

_Observation: TypeAlias = NDArray[Any]
_Info: TypeAlias = dict[str, Any]
_LONGEST_EPISODE = 1_000_000


class _Starts:
    """Starts a batch's episodes as Gymnasium's conventions ask: by an adapter's `np_random` and its reset options."""

    def __init__(self, batch: _episodes.Episodes) -> None:
        self._batch = batch
        self._seeded_by: np.random.Generator | None = None
        self.task = None if batch.is_plugin else TASKS.get(batch.spec.name)

    def reset(self, env: Env | VectorEnv, options: _Info | None, mask: NDArray[np.bool_] | None = None) -> None:
        """Starts an episode in every environment, or in those where `mask` is true."""
        batch, starts = self._batch, None
        if self.task and options and any(name in options for name in self.task.default_options):
            starts = self.task.draw_starts(options, batch.num_envs if mask is None else mask.sum(), env.np_random)

        # Gymnasium makes a generator for each seed, or else on first use, so copies of an unused adapter differ.
        if self._seeded_by is not env.np_random and (mask is None or mask.all()):
            self._seeded_by = env.np_random
            seed_is_known = env.np_random_seed not in (None, -1)
            batch.restart(env.np_random_seed if seed_is_known else int(env.np_random.integers(2**63)))
        else:
            batch.reset(mask)

        if starts is not None:
            state = batch.state("state").to_host()[..., 0]
            rows = slice(None) if mask is None else mask
            state[rows] = np.pad(starts, [(0, 0), (0, state.shape[1] - starts.shape[1])])
            batch.set_state("state", state)


class Env(_episodes.Adapter, gymnasium.Env[_Observation, Any]):
    """One environment, on the CPU. Further keywords are its parameters."""

    metadata = _episodes.RENDERING

    def __init__(
        self, config: ConfigLike, overrides: Keys | None = None, *, render_mode: str | None = None, **parameters: object
    ) -> None:
        self._batch = _episodes.one_on_the_cpu(_episodes.configure(config, overrides, render_mode, parameters))
        self._agent = _only_agent(self._batch.spec)
        self._starts = _Starts(self._batch)
        self.render_mode = render_mode
        self.observation_space = _observation_space(self._agent, self._starts.task)
        self.action_space = _episodes.space_of(self._agent.actions)

    @property
    def state(self) -> NDArray[np.float32]:
        """A classic control task's state. It is a read-only copy, so assign a whole new one."""
        if self._starts.task is None:
            raise AttributeError("only the classic control tasks have a state attribute")
        state = self._batch.state("state").to_host().ravel()
        state.flags.writeable = False
        return state

    @state.setter
    def state(self, values: Values) -> None:
        self._batch.set_state("state", _inputs.shaped("the state", values, self.state.shape)[None])

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[_Observation, _Info]:
        """A classic control task takes the same `options` as Gymnasium's version, which bound the start state."""
        super().reset(seed=seed)
        self._starts.reset(self, options)
        return self._observe()

    def step(self, action: Values) -> tuple[_Observation, float, bool, bool, _Info]:
        batch = self._batch
        batch.submit(_inputs.shaped("the action", action, (self._agent.actions.size,))[None, None])
        batch.step()
        observation, info = self._observe()
        if batch.spec.has_shaped_rewards:
            info["shaped_reward"] = batch.shaped_rewards().to_host().item()
        terminated = batch.endings().to_host().item() == Ending.TERMINATED
        truncated = batch.truncated().to_host().item()
        if terminated or truncated:
            info |= {name: total.item() for name, total in batch.totals().items()}
        return observation, batch.rewards().to_host().item(), terminated, truncated, info

    def render(self) -> Any:  # noqa: ANN401 - as Gymnasium leaves a frame's type open
        return self._batch.render() if self.render_mode else None

    def _observe(self) -> tuple[_Observation, _Info]:
        info = _episodes.mask_info(self._agent.actions, self._batch.action_masks().to_host()[0, 0])
        return self._batch.observations().to_host()[0, 0], info


class VectorEnv(_episodes.Adapter, gymnasium.vector.VectorEnv[_Observation, Any, NDArray[Any]]):
    """A batch, on the config's device, that takes and gives NumPy arrays. Further keywords are its parameters."""

    def __init__(
        self,
        config: ConfigLike,
        overrides: Keys | None = None,
        *,
        num_envs: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **parameters: object,
    ) -> None:
        self._mode = AutoresetMode(autoreset_mode)
        config = _episodes.configure(config, overrides, render_mode, parameters)
        self._agent = _only_agent(config.environment())
        self._batch = _episodes.Episodes(config if num_envs is None else config.set("num_envs", num_envs))
        self._starts = _Starts(self._batch)
        self._autoreset_options: _Info | None = None
        self.metadata = {"autoreset_mode": self._mode, **_episodes.RENDERING}
        self.render_mode = render_mode
        self.num_envs = self._batch.num_envs
        self.single_observation_space = _observation_space(self._agent, self._starts.task)
        self.single_action_space = _episodes.space_of(self._agent.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._awaits_reset = np.zeros(self.num_envs, np.bool_)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[_Observation, _Info]:
        """Each environment gets its own random stream from `seed`. `options` takes `Env`'s keys and `reset_mask`."""
        mask = (options or {}).get("reset_mask")
        if isinstance(seed, list | tuple) or (seed is not None and mask is not None):
            raise ValueError("the environments share one seed, so pass a single int, and no reset_mask with it")
        super().reset(seed=seed)
        if mask is None:
            chosen = np.ones(self.num_envs, np.bool_)
            self._starts.reset(self, options)
            # Gymnasium's CartPole has a vector class of its own, which alone keeps the options for later episodes.
            if self._starts.task is TASKS["cartpole"] and self._mode is AutoresetMode.NEXT_STEP:
                self._autoreset_options = dict(options or {})
        else:
            chosen = _inputs.flags("reset_mask", _inputs.shaped("reset_mask", mask, (self.num_envs,))).astype(np.bool_)
            self._starts.reset(self, options, chosen)
        self._awaits_reset &= ~chosen
        return self._observations(), self._add_masks({}, chosen)

    def step(self, actions: Values) -> tuple[_Observation, NDArray[Any], NDArray[Any], NDArray[Any], _Info]:
        batch, restarting = self._batch, self._awaits_reset
        if self._mode is AutoresetMode.DISABLED and restarting.any():
            raise RuntimeError("an episode has ended; start the next with reset(options={'reset_mask': ended})")
        batch.submit(_inputs.shaped("actions", actions, (self.num_envs, self._agent.actions.size))[:, None])
        batch.step()
        rewards = np.where(restarting, 0.0, batch.rewards().to_host()[:, 0]).astype(np.float64)
        terminated = (batch.endings().to_host()[:, 0] == Ending.TERMINATED) & ~restarting
        truncated = batch.truncated().to_host() & ~restarting
        ended = terminated | truncated
        infos = self._endings_info(ended) if ended.any() else {}
        if batch.spec.has_shaped_rewards:
            infos |= {"shaped_reward": batch.shaped_rewards().to_host()[:, 0], "_shaped_reward": ~restarting}
        if self._mode is AutoresetMode.SAME_STEP:
            restarting = ended
        else:
            self._awaits_reset = ended
        if restarting.any():
            self._starts.reset(self, self._autoreset_options, restarting)
        self._add_masks(infos, np.ones(self.num_envs, np.bool_))
        return self._observations(), rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...] | None:
        return tuple(map(self._batch.render, range(self.num_envs))) if self.render_mode else None

    def _observations(self) -> _Observation:
        return self._batch.observations().to_host()[:, 0]

    def _endings_info(self, ended: NDArray[np.bool_]) -> _Info:
        infos: _Info = {}
        for name, totals in self._batch.totals().items():
            infos |= {name: totals.astype(np.float64), f"_{name}": ended.copy()}
        if self._mode is not AutoresetMode.SAME_STEP:
            return infos
        observations, final = self._observations(), np.full(self.num_envs, None)
        for index in np.flatnonzero(ended):
            final[index] = observations[index]
        infos = self._add_masks(infos, ended)
        return {"final_obs": final, "_final_obs": ended.copy(), "final_info": infos, "_final_info": ended.copy()}

    def _add_masks(self, infos: _Info, chosen: NDArray[np.bool_]) -> _Info:
        if self._agent.actions.masked:
            masks = self._batch.action_masks().to_host()[:, 0]
            for index in np.flatnonzero(chosen):
                self._add_info(infos, _episodes.mask_info(self._agent.actions, masks[index]), int(index))
        return infos


def _only_agent(spec: EnvSpec) -> GroupSpec:
    if spec.agents != 1:
        raise ConfigError(f"{spec.name} has {spec.agents} agents, and Gymnasium takes one; use shoal.pettingzoo")
    return next(iter(spec.groups.values()))


def _observation_space(agent: GroupSpec, task: ClassicTask | None) -> gymnasium.spaces.Box:
    if task is None:
        return _episodes.observation_space_of(agent)
    return gymnasium.spaces.Box(np.array(task.observation_low, np.float32), np.array(task.observation_high, np.float32))


def _make_unlimited(**keywords: Any) -> Env:  # noqa: ANN401
    """`gymnasium.make` keeps `max_episode_steps` for a wrapper of its own, which can only shorten an episode."""
    return Env(**keywords, max_episode_steps=_LONGEST_EPISODE)


for _spec in environments().values():
    if _spec.agents == 1 and "max_episode_steps" in _spec.parameters:
        gymnasium.register(
            f"shoal/{_spec.name}-v0",
            entry_point=f"{__name__}:_make_unlimited",
            vector_entry_point=f"{__name__}:VectorEnv",
            max_episode_steps=_spec.time_limit,
            reward_threshold=TASKS[_spec.name].reward_threshold if _spec.name in TASKS else None,
            kwargs={"config": {"env": {"name": _spec.name}}},
        )
