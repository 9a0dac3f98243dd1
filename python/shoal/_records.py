"""What shoal reports: the C++ API's plain structs, with each list of named things as a dict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ActionSpace:
    """Discrete heads, each picking one of `choices[head]`, and then continuous values within [low, high]."""

    choices: tuple[int, ...]
    size: int
    low: tuple[float, ...]
    high: tuple[float, ...]
    masked: bool

    @property
    def is_continuous(self) -> bool:
        """Whether an action is given as floats, as one that mixes choices and values is too."""
        return bool(self.low)


@dataclass(frozen=True, kw_only=True)
class GroupSpec:
    """Agents that share their spaces. The group's arrays follow the order of `agents`, their ids."""

    name: str
    agents: tuple[int, ...]
    observation_size: int
    actions: ActionSpace
    observation_shape: tuple[int, ...]
    observation_dtype: str
    """`float32`, `uint8` or `bool`."""
    takes_turns: bool


@dataclass(frozen=True, kw_only=True)
class StateSpec:
    """A named part of an environment's state: [count, components] values."""

    name: str
    count: int
    components: int
    is_integer: bool
    is_per_agent: bool


@dataclass(frozen=True, kw_only=True)
class ParameterSpec:
    """A key under `env`, described for people to read."""

    name: str
    accepts: str
    default_value: str
    help: str


@dataclass(frozen=True, kw_only=True)
class MetricSpec:
    """A total that an environment keeps over each episode, or one for each of its `labels`."""

    name: str
    help: str
    labels: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """What its numbers are called: NAME, or NAME.LABEL for each entry of a vector."""
        return tuple(f"{self.name}.{label}" for label in self.labels) or (self.name,)


@dataclass(frozen=True, kw_only=True)
class ScriptSpec:
    """A behaviour that an environment has code for. `groups` are the indices of those that it can play."""

    name: str
    help: str
    groups: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class EnvSpec:
    """An environment, as its parameters shape it. `global_state_size` is 0 where it offers none."""

    name: str
    summary: str
    parameters: dict[str, ParameterSpec]
    groups: dict[str, GroupSpec]
    state: dict[str, StateSpec]
    metrics: dict[str, MetricSpec]
    agents: int
    time_limit: int
    global_state_size: int
    has_shaped_rewards: bool
    scripts: dict[str, ScriptSpec]


@dataclass(frozen=True, kw_only=True)
class UpdateMetrics:
    """Means over an iteration's minibatches. The optional ones are None for a deterministic policy."""

    samples: int
    policy_loss: float
    value_loss: float
    value_target: float
    explained_variance: float
    gradient_norm: float
    learning_rate: float
    entropy: float | None
    approx_kl: float | None
    clip_fraction: float | None
    others: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class PolicyMetrics:
    """The means are None where no episode ended, and `update` is None for a policy that did not learn."""

    name: str
    episodes: int
    return_mean: float | None
    episode_length: float | None
    update: UpdateMetrics | None


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """One iteration, over all shards. The counts run from the start of training."""

    iteration: int
    env_steps: int
    agent_steps: int
    policies: dict[str, PolicyMetrics]
    environment: dict[str, float]
    stage: int
    """From 1; 0 in a run without `stages`."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run as of its latest iteration. It is `finished` once it has spent its budget, or reached `eval.target`.

    `seconds` is the time that it has trained for, over all resumes, as of the start or the end of `train`.
    """

    folder: Path
    seed: int
    rank: int
    world_size: int
    replicas: int
    metrics: Metrics
    resumed_from_iteration: int
    finished: bool
    notes: tuple[str, ...]
    seconds: float | None
    variant: str
    """In a sweep over keys, the name of the folder that holds the runs with this one's values."""
    evaluation: "Evaluation | None"
    """Set if the latest iteration ended with an evaluation."""


@dataclass(frozen=True, kw_only=True)
class PolicyScore:
    """`source` says where its actions came from, and `exit_rate` what share of its agents left their episode."""

    name: str
    source: str
    return_mean: float
    return_stderr: float
    exit_rate: float


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Means over whole episodes. `device` says, for people to read, where they were played and why."""

    episodes: int
    episode_length: float
    policies: dict[str, PolicyScore]
    environment: dict[str, float]
    environment_stderr: dict[str, float]
    device: str


@dataclass(frozen=True, kw_only=True)
class PairedEvaluation:
    """Scores on episodes that start alike. The errors of `difference` are those of each episode's difference."""

    scores: Evaluation
    baseline: Evaluation
    difference: Evaluation


@dataclass(frozen=True, kw_only=True)
class ReplaySummary:
    """What a replay holds. `notes` says what its limits left out."""

    episodes: int
    env_steps: int
    notes: tuple[str, ...]
    device: str


@dataclass(frozen=True, kw_only=True)
class Gpu:
    """`compute_capability` is 86 for 8.6, and `left_out` says why this process does not take it."""

    ordinal: int
    name: str
    uuid: str
    memory_bytes: int
    compute_capability: int
    left_out: str | None


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Of the GPUs that CUDA has `reported`, this job may use `visible_devices`, and this process takes `devices`."""

    outcome: Literal["gpu", "cpu", "error"]
    message: str
    notes: tuple[str, ...]
    reported: tuple[Gpu, ...]
    visible_devices: tuple[int, ...]
    devices: tuple[int, ...]
    launcher: str | None
    rank: int
    world_size: int
    local_rank: int
    threads: int


@dataclass(frozen=True, kw_only=True)
class ScoreSummary:
    """The scores of the runs that have one yet, their interquartile mean, and its 95% bootstrap interval."""

    scores: tuple[float, ...]
    mean: float
    iqm: float
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class RunGroup:
    """Runs that share all their `keys`. `task` stands for those under `env`, and `method` for the others."""

    name: str
    task: str
    method: str
    keys: dict[str, str]
    folders: tuple[Path, ...]
    seeds: tuple[int, ...]
    summary: ScoreSummary


@dataclass(frozen=True, kw_only=True)
class Improvement:
    """The probability that a run of `method` beats a run of `over`, with its 95% bootstrap interval."""

    method: str
    over: str
    probability: float
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A score is of a run's last evaluation if `evaluated`. `methods` are over all tasks, where there are several."""

    metric: str
    evaluated: bool
    groups: dict[str, RunGroup]
    methods: dict[str, ScoreSummary]
    normalized: bool
    improvements: tuple[Improvement, ...]
