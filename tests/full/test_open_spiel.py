"""Our games, tournaments and shipped players, judged by OpenSpiel."""

import sys

import numpy as np
import pyspiel
import pytest
import shoal
from open_spiel.python.algorithms.expected_game_score import policy_value


@pytest.fixture
def games(root, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(root / "bench"), *sys.path])
    import games

    return games


@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker", "connect_four"])
def test_random_games_follow_its_rules(games, name):
    count, game, random = 5000, pyspiel.load_game(name), np.random.default_rng(0)
    batch = shoal.Batch({"env": {"name": name}, "num_envs": count, "device": "cpu"}, auto_reset=False)
    states = [game.new_initial_state() for _ in range(count)]
    cards = [[]] * count if name == "connect_four" else np.from_dlpack(batch.state("cards")).reshape(count, -1).tolist()
    _, deals = np.unique(np.array(cards), axis=0, return_counts=True)
    kinds = {"kuhn_poker": 6, "leduc_poker": 120, "connect_four": 1}[name]
    assert len(deals) == kinds
    assert ((deals - count / kinds) ** 2 / (count / kinds)).sum() < kinds + 5 * np.sqrt(2 * kinds)

    returns = np.zeros((count, 2))
    while True:
        seen, masks, deciding = (np.from_dlpack(f(0)) for f in (batch.observations, batch.action_masks, batch.deciding))
        ended, actions = np.from_dlpack(batch.terminated()), random.integers(masks.shape[-1], size=(count, 2))
        for env, state in enumerate(states):
            while state.is_chance_node():
                state.apply_action(cards[env].pop(0))
            assert ended[env] == state.is_terminal()
            if ended[env]:
                continue
            player = state.current_player()
            assert deciding[env].tolist() == [player == 0, player == 1]
            assert masks[env, player].tolist() == state.legal_actions_mask()
            for agent in (0, 1):
                theirs = (
                    games.board_of(state, agent) if name == "connect_four" else state.information_state_tensor(agent)
                )
                assert np.array_equal(seen[env, agent], theirs)
            actions[env, player] = random.choice(state.legal_actions())
            state.apply_action(actions[env, player])
        if ended.all():
            break
        batch.set_actions(actions[..., None])
        batch.step()
        returns += np.from_dlpack(batch.rewards(0))
    assert returns.tolist() == [state.returns() for state in states]
    assert not np.from_dlpack(batch.truncated()).any()


def test_a_tournament_gives_the_exact_values(games, program, root):
    runs = [program.folder / name for name in "ab"]
    for run, steps in zip(runs, (100_000, 2_000_000), strict=True):
        shoal.train(root / "configs/leduc_poker.yaml", {"train.env_steps": steps}, out=run)
    result = program.json("tournament", *runs, "--episodes", 100_000)
    first, second = (games.tabulate("leduc_poker", shoal.Policy.load(run)) for run in runs)
    start = pyspiel.load_game("leduc_poker").new_initial_state()
    exact = (policy_value(start, [first, second])[0] + policy_value(start, [second, first])[1]) / 2
    assert result["returns"][0][1] == pytest.approx(exact, abs=3.5 * result["errors"][0][1])
    assert result["errors"][0][1] < 0.02


@pytest.mark.parametrize(
    ("name", "least", "most"), [("kuhn_poker", 0, 0.02), ("leduc_poker", 0, 0.15), ("connect_four", 0.75, 1)]
)
def test_the_shipped_configs_play_well(games, root, tmp_path, name, least, most):
    shoal.train(root / f"configs/{name}.yaml", {"device": "cpu"}, out=tmp_path / "run")
    assert least <= games.score(name, tmp_path / "run") <= most
