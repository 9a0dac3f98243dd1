#!/usr/bin/env python3
"""Scores trained players of Kuhn's poker, Leduc poker and connect four by OpenSpiel's own measures."""

import argparse
from pathlib import Path

import numpy as np
import pyspiel
import shoal
from numpy.typing import NDArray
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability as spiel_exploitability


def tabulate(name: str, policy: shoal.Policy) -> spiel_policy.TabularPolicy:
    """The policy of a poker game as a table over OpenSpiel's information states."""
    table = spiel_policy.TabularPolicy(pyspiel.load_game(name))
    chances = policy.probabilities(table.state_in.astype(np.float32), masks=table.legal_actions_mask).astype(float)
    table.action_probability_array = chances / chances.sum(1, keepdims=True)
    return table


def exploitability(name: str, policy: shoal.Policy) -> float:
    return float(spiel_exploitability.exploitability(pyspiel.load_game(name), tabulate(name, policy)))


def board_of(state: pyspiel.State, player: int) -> NDArray[np.float32]:
    """Connect four as shoal observes it, from the picture that OpenSpiel prints."""
    cells = np.array([list(row) for row in reversed(str(state).split())])
    return np.stack([cells == "xo"[player], cells == "xo"[1 - player]], -1).astype(np.float32)


def share_won_against_search(policy: shoal.Policy, games: int) -> float:
    """Greedy play against MCTS with 100 simulations of one random rollout, from both seats in turn."""
    game, wins = pyspiel.load_game("connect_four"), 0
    for index in range(games):
        search = pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, index), 2.0, 100, 1000, True, index, False)
        state, seat = game.new_initial_state(), index % 2
        while not state.is_terminal():
            if state.current_player() == seat:
                state.apply_action(policy.act(board_of(state, seat), greedy=True, masks=state.legal_actions_mask())[0])
            else:
                state.apply_action(search.step(state))
        wins += state.returns()[seat] > 0
    return wins / games


def score(name: str, player: Path, games: int = 1000) -> float:
    policy = shoal.Policy.load(player)
    return share_won_against_search(policy, games) if name == "connect_four" else exploitability(name, policy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=["kuhn_poker", "leduc_poker", "connect_four"])
    parser.add_argument("players", nargs="+", type=Path, help="runs or files of weights")
    parser.add_argument("--games", type=int, default=1000, help="of connect four")
    arguments = parser.parse_args()
    measure = "share of games won" if arguments.game == "connect_four" else "exploitability"
    for player in arguments.players:
        print(f"{player}: {measure} {score(arguments.game, player, arguments.games):.4f}", flush=True)


if __name__ == "__main__":
    main()
