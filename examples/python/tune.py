"""Tunes PPO on CartPole with Optuna, which ends a trial early if its evaluations fall behind the others'."""

import argparse
import tempfile

import optuna
import shoal


def objective(trial: optuna.Trial) -> float:
    keys = {
        "policies.agent.learning_rate": trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
        "policies.agent.entropy_weight": trial.suggest_float("entropy_weight", 0, 0.05),
        "train.env_steps": 100_000,
        "eval": {"every": 5, "episodes": 64},
    }

    def goes_on(run: shoal.Run, _: shoal.Trainer) -> bool:
        if run.evaluation is None:
            return True
        trial.report(run.evaluation.policies["agent"].return_mean, run.metrics.env_steps)
        return not trial.should_prune()

    with tempfile.TemporaryDirectory() as folder:
        (run,) = shoal.train("cartpole", keys, out=folder, on_iteration=goes_on)
    if not run.finished or run.evaluation is None:
        raise optuna.TrialPruned
    return run.evaluation.policies["agent"].return_mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=parser.parse_args().trials)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    print(f"{len(pruned)} trials were pruned. The best return is {study.best_value:.1f}, with {study.best_params}.")


if __name__ == "__main__":
    main()
