"""When a training run counts as having learned SMAX. Both sides of the race use it."""


class Goal:
    WIN_RATE = 0.9
    EPISODES = 500

    def __init__(self) -> None:
        self.iterations: list[tuple[float, float]] = []

    def is_reached_with(self, episodes: float, wins: float) -> bool:
        """Adds an iteration, and judges the fewest latest iterations that hold enough episodes."""
        self.iterations.append((episodes, wins))
        episodes = wins = 0
        for more_episodes, more_wins in reversed(self.iterations):
            episodes, wins = episodes + more_episodes, wins + more_wins
            if episodes >= self.EPISODES:
                return wins >= self.WIN_RATE * episodes
        return False
