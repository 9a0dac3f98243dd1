"""Multi-agent reinforcement learning on GPUs and CPUs. Importing it does not initialise CUDA."""

try:
    from . import _core
except ImportError as error:
    raise ImportError(
        f"shoal cannot load its library: {error}\n"
        "If it was built from source, it needs the shared libraries of the machine that built it: fmt, yaml-cpp, "
        "giflib, Cairo, Pango, libzip, ISA-L, Highway and OpenMP. Install them, name their folder in LD_LIBRARY_PATH, "
        "or install a wheel from `make wheel`, which carries them."
    ) from error

from ._array import Array
from ._batch import Batch, Ending
from ._commands import devices, environments, evaluate, evaluate_against, exploit, export_onnx, features, write_replay
from ._config import Config
from ._core import ConfigError
from ._policy import Policy
from ._records import (
    ActionSpace,
    Comparison,
    EnvSpec,
    Evaluation,
    Gpu,
    GroupSpec,
    Improvement,
    Metrics,
    MetricSpec,
    PairedEvaluation,
    ParameterSpec,
    Placement,
    PolicyMetrics,
    PolicyScore,
    ReplaySummary,
    Run,
    RunGroup,
    ScoreSummary,
    ScriptSpec,
    StateSpec,
    UpdateMetrics,
)
from ._results import compare, load_metrics, write_report
from ._rollouts import rollouts
from ._training import Trainer, train

__version__: str = _core.version()

__all__ = [
    "ActionSpace",
    "Array",
    "Batch",
    "Comparison",
    "Config",
    "ConfigError",
    "Ending",
    "EnvSpec",
    "Evaluation",
    "Gpu",
    "GroupSpec",
    "Improvement",
    "MetricSpec",
    "Metrics",
    "PairedEvaluation",
    "ParameterSpec",
    "Placement",
    "Policy",
    "PolicyMetrics",
    "PolicyScore",
    "ReplaySummary",
    "Run",
    "RunGroup",
    "ScoreSummary",
    "ScriptSpec",
    "StateSpec",
    "Trainer",
    "UpdateMetrics",
    "compare",
    "devices",
    "environments",
    "evaluate",
    "evaluate_against",
    "exploit",
    "export_onnx",
    "features",
    "load_metrics",
    "rollouts",
    "train",
    "write_replay",
    "write_report",
]
