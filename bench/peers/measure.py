"""Runs the contenders in turn, round after round, and keeps the best of each."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass

from contenders import Contender, Figures, Lab, Peer, Race
from plan import Comparison, Side

# Noise only ever slows a run, so speeds take their best. Memory and return are not noisy, and take their worst.
KEEP = {"rate": max, "cost": min, "seconds": min, "env_steps": min, "bytes": max, "return": min}


@dataclass(frozen=True)
class Reading:
    name: str
    is_peer: bool
    value: float
    runs: list[float]
    compile_seconds: float | None


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: Reading
    theirs: Reading | None
    least: float | None
    most: float | None

    @property
    def ratio(self) -> float | None:
        return self.ours.value / self.theirs.value if self.theirs else None

    @property
    def met(self) -> bool | None:
        judged = self.ours.value if self.ratio is None else self.ratio
        if self.least is not None:
            return judged >= self.least
        return None if self.most is None else judged <= self.most


def measure(lab: Lab, comparisons: list[Comparison], rounds: int) -> list[Row]:
    sides = [side for comparison in comparisons for side in (comparison.ours, comparison.theirs) if side]
    runs: dict[Contender, list[Figures]] = {side.contender: [] for side in sides}
    with ExitStack() as stack:
        print("Starting and compiling the peers", file=sys.stderr)
        peers = {peer: stack.enter_context(peer.started(lab)) for peer in runs if isinstance(peer, Peer)}
        for index in range(rounds):
            print(f"Round {index + 1} of {rounds}", file=sys.stderr)
            for contender, figures in runs.items():
                if figures and (isinstance(contender, Race) or (isinstance(contender, Peer) and contender.runs_once)):
                    continue
                figures.append((peers[contender] if isinstance(contender, Peer) else contender).run(lab))

    def read(side: Side) -> Reading:
        peer = peers[side.contender] if isinstance(side.contender, Peer) else None
        name = ", ".join(filter(None, [peer.name if peer else "shoal", side.name]))
        values = [figures[side.figure] * side.scale for figures in runs[side.contender]]
        return Reading(name, bool(peer), KEEP[side.figure](values), values, peer.compile_seconds if peer else None)

    return [
        Row(each.work, each.unit, read(each.ours), read(each.theirs) if each.theirs else None, each.least, each.most)
        for each in comparisons
    ]
