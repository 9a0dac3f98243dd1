"""The comparisons to make, and their targets."""

from dataclasses import dataclass

import puffer_recipe
import recipe
from contenders import TORCH_VENV, Bench, Contender, Crowded, Peer, Race, Training
from machine import Machine, has_quick_bf16

SPREAD = "bench/configs/spread_ippo.yaml"
SMAX = "bench/configs/smax_mappo.yaml"
QMIX = "bench/configs/smax_qmix.yaml"
SMAX_ENVS = 128
RATE = "env steps/s"
CPU_ENVS = 1024
GPU_ENVS = 65536
GPU_ROLLOUT_STEPS = 16
SHORT_ROLLOUT_STEPS = 8


@dataclass(frozen=True)
class Side:
    """A contender's best `figure`, times `scale`."""

    contender: Contender
    figure: str = "rate"
    scale: float = 1
    name: str = ""  # a peer gives its own


@dataclass(frozen=True)
class Comparison:
    """`least` and `most` bound the ratio of ours to theirs, or ours itself where it stands alone."""

    work: str
    unit: str
    ours: Side
    theirs: Side | None = None
    least: float | None = None
    most: float | None = None


def simulation(config: str, envs: int, cores: int = 1) -> Side:
    return Side(Bench(config, "sim", cores, (f"num_envs={envs}",)))


def ippo(cores: int, envs: int = recipe.ENVS, steps: int = recipe.ROLLOUT_STEPS, precision: str = "bf16") -> Bench:
    return Bench(SPREAD, "train", cores, (f"num_envs={envs}", f"train.rollout_steps={steps}", f"precision={precision}"))


def jaxmarl_simulation(envs: int, cores: int = 1) -> Side:
    return Side(Peer("peer_jaxmarl_sim.py", cores, (envs,)))


def jaxmarl_ippo(cores: int, envs: int = recipe.ENVS, steps: int = recipe.ROLLOUT_STEPS) -> Side:
    return Side(Peer("peer_jaxmarl_ippo.py", cores, (envs, steps)))


def torch_peer(script: str, *arguments: object) -> Side:
    return Side(Peer(script, 1, arguments, venv=TORCH_VENV))


def smax(cores: int, simulated: int, trained: int, config: str, precisions: tuple[str, ...]) -> list[Comparison]:
    """`config` races the stock recipe."""
    suffix = ", one core" if cores == 1 else ""
    comparisons = [
        Comparison(
            f"SMAX `{scenario}` simulation, {envs:,} envs{suffix}",
            RATE,
            Side(Bench(SMAX, "sim", cores, (f"num_envs={envs}", f"env.scenario={scenario}"))),
            Side(Peer("peer_jaxmarl_games.py", cores, ("smax", scenario, envs))),
            least=25,
        )
        for scenario, envs in (("2s3z", simulated), ("27m_vs_30m", simulated // 8))
    ]
    racers = Race(config, cores), Peer("peer_jaxmarl_mappo.py", cores, (SMAX_ENVS, "race"), runs_once=True)
    race = f"SMAX `2s3z` to a win rate of 90%, `{config}` against stock MAPPO{suffix}"
    return [
        *comparisons,
        *(
            Comparison(
                f"SMAX stock {name}, {precision}{suffix}",
                RATE,
                Side(Bench(stock, "train", cores, (*size, f"precision={precision}"))),
                Side(peer),
                least=4 if precision == "bf16" else 2.5,
            )
            for name, stock, size, peer in (
                (
                    f"MAPPO, {trained:,} envs",
                    SMAX,
                    (f"num_envs={trained}",),
                    Peer("peer_jaxmarl_mappo.py", cores, (trained,)),
                ),
                ("QMIX", QMIX, (), Peer("peer_jaxmarl_qmix.py", cores)),
            )
            for precision in precisions
        ),
        Comparison(race, "s", Side(racers[0], "seconds"), Side(racers[1], "seconds"), most=0.1),
        Comparison(race, "env steps", Side(racers[0], "env_steps"), Side(racers[1], "env_steps")),
    ]


def jaxmarl_suites(cores: int, envs: int) -> list[Comparison]:
    return [
        Comparison(
            f"{title} simulation, {envs:,} envs{', one core' if cores == 1 else ''}",
            RATE,
            simulation(f"configs/{name}.yaml", envs, cores),
            Side(Peer("peer_jaxmarl_games.py", cores, (name, task, envs))),
            least=25,
        )
        for title, name, task in (("Overcooked `cramped_room`", "overcooked", "cramped_room"), ("Hanabi", "hanabi", 2))
    ]


def simulations() -> list[Comparison]:
    spread, cartpole = simulation(SPREAD, CPU_ENVS), simulation("configs/cartpole.yaml", CPU_ENVS)
    spread_work, cartpole_work = (f"{task} simulation, {CPU_ENVS:,} envs, one core" for task in ("Spread", "CartPole"))
    return [
        Comparison(spread_work, RATE, spread, jaxmarl_simulation(CPU_ENVS), least=60),
        Comparison(spread_work, RATE, spread, torch_peer("peer_vmas.py", CPU_ENVS)),
        Comparison(spread_work, RATE, spread, Side(Peer("peer_mpe2.py", 1), name="one env")),
        Comparison(cartpole_work, RATE, cartpole, Side(Peer("peer_cartpole.py", 1, ("Gymnasium", CPU_ENVS)))),
        Comparison(cartpole_work, RATE, cartpole, Side(Peer("peer_cartpole.py", 1, ("EnvPool", CPU_ENVS)))),
        Comparison(cartpole_work, RATE, cartpole, torch_peer("peer_pufferlib_sim.py", "cartpole", CPU_ENVS), least=2),
        *jaxmarl_suites(1, CPU_ENVS),
        *(
            Comparison(
                f"{name.capitalize()} `{task}` simulation, {CPU_ENVS:,} envs, one core",
                RATE,
                simulation(f"configs/{name}.yaml", CPU_ENVS),
                Side(Peer("peer_grid.py", 1, (name, task)), name="one env"),
                least=1000,
            )
            for name, task in (("foraging", "2s-8x8-2p-2f-coop"), ("warehouse", "tiny-4ag"))
        ),
        Comparison(
            f"Warehouse `tiny-4ag` simulation, {CPU_ENVS:,} envs, one core",
            RATE,
            simulation("configs/warehouse.yaml", CPU_ENVS),
            torch_peer("peer_pufferlib_sim.py", "warehouse", CPU_ENVS),
        ),
    ]


def pufferlib_training() -> list[Comparison]:
    return [
        Comparison(
            f"CartPole PPO, {title}, {CPU_ENVS:,} envs, fp32, one core",
            RATE,
            Side(Bench("configs/cartpole.yaml", "train", 1, puffer_recipe.overrides(CPU_ENVS, network == "lstm"))),
            torch_peer("peer_pufferlib_ppo.py", CPU_ENVS, network),
        )
        for title, network in (("one dense layer", "dense"), ("with an LSTM", "lstm"))
    ]


def training(two_cores: bool, precisions: tuple[str, ...]) -> list[Comparison]:
    flops = Side(ippo(1, precision="fp32"), scale=recipe.flops_per_env_step())
    comparisons = [
        *(
            Comparison(
                f"Stock IPPO, {each}, one core",
                RATE,
                Side(ippo(1, precision=each)),
                jaxmarl_ippo(1),
                least=4.5 if each == "bf16" else 2,
            )
            for each in precisions
        ),
        Comparison(
            "Stock IPPO, fp32, one core", "FLOP/s", flops, Side(Peer("peer_openblas.py", 1), name="sgemm"), least=0.7
        ),
    ]
    if two_cores:
        comparisons += [
            Comparison("Stock IPPO, two cores", RATE, Side(ippo(2)), jaxmarl_ippo(2)),
            Comparison("Stock IPPO, two cores", RATE, Side(ippo(2)), Side(ippo(1), name="one core"), least=1.7),
        ]
    return comparisons


def learning(two_cores: bool) -> list[Comparison]:
    run = Training("configs/mpe_spread.yaml", 2 if two_cores else 1)
    work = f"`{run.config}` from start to exit, {'two cores' if two_cores else 'one core'}"
    return [
        Comparison(work, "s", Side(run, "seconds"), most=5),
        Comparison(work, "return", Side(run, "return"), least=-10),
    ]


def sharing() -> list[Comparison]:
    """How two threads share their work, and their cores."""
    alone = Bench("configs/mpe_spread.yaml", "train", 2)
    one, two = (Bench(SMAX, "train", cores, (f"num_envs={SMAX_ENVS}", "precision=bf16")) for cores in (1, 2))
    return [
        Comparison("SMAX stock MAPPO, two cores", RATE, Side(two), Side(one, name="one core"), least=1.8),
        *(
            Comparison(
                f"`{alone.config}`, two cores, beside {rivals}",
                RATE,
                Side(Crowded(alone, busy_loops)),
                Side(alone, name="alone"),
                least=0.4,
            )
            for rivals, busy_loops in (("two busy processes", 2), ("a copy of itself", 0))
        ),
    ]


def growth(envs: int, steps: int) -> list[Comparison]:
    few, many = ippo(1, envs, steps), ippo(1, 10 * envs, steps)
    work, name = f"IPPO, {10 * envs:,} envs, rollouts of {steps}, one core", f"{envs:,} envs"
    return [
        Comparison(work, "µs/env step", Side(many, "cost", 1e6), Side(few, "cost", 1e6, name), most=1.3),
        Comparison(
            work, "peak MiB before exit", Side(many, "bytes", 2**-20), Side(few, "bytes", 2**-20, name), most=10
        ),
    ]


def on_gpu(cores: int) -> list[Comparison]:
    size = GPU_ENVS, GPU_ROLLOUT_STEPS
    spread = simulation(SPREAD, GPU_ENVS, cores), jaxmarl_simulation(GPU_ENVS, cores)
    learners = Side(ippo(cores, *size)), jaxmarl_ippo(cores, *size)
    return [
        *smax(cores, GPU_ENVS, 8 * SMAX_ENVS, "configs/gpu/smax.yaml", ("bf16",)),
        *jaxmarl_suites(cores, GPU_ENVS),
        Comparison(f"Spread simulation, {GPU_ENVS:,} envs", RATE, *spread),
        Comparison(f"IPPO, {GPU_ENVS:,} envs, rollouts of {GPU_ROLLOUT_STEPS}, default precisions", RATE, *learners),
    ]


def comparisons_for(machine: Machine) -> list[Comparison]:
    if machine.gpu:
        return on_gpu(len(machine.cores))
    two_cores = len(machine.cores) > 1
    precisions = ("fp32", "bf16") if has_quick_bf16() else ("fp32",)
    return [
        *smax(1, CPU_ENVS, SMAX_ENVS, "configs/smax.yaml", precisions),
        *simulations(),
        *training(two_cores, precisions),
        *pufferlib_training(),
        *learning(two_cores),
        *(sharing() if two_cores else []),
        *growth(recipe.ENVS, recipe.ROLLOUT_STEPS),
        *growth(CPU_ENVS, SHORT_ROLLOUT_STEPS),
    ]
