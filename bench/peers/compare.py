#!/usr/bin/env python3
"""Installs pinned peers, measures them and shoal on the same work, and prints the ratios."""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import chart
import table
from contenders import HERE, TORCH_VENV, VENV, Lab, Peer
from machine import Machine
from measure import measure
from plan import Comparison, comparisons_for

LEAST_SECONDS = 0.2  # time enough to sample a run's memory


def run(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed with status {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def install(venv: Path, pins: str) -> None:
    print(f"Installing the peers in {venv}", file=sys.stderr)
    if not (venv / "bin/pip").exists():
        run(sys.executable, "-m", "venv", venv)
    options = "--quiet", "--no-compile", "--only-binary=:all:"
    run(venv / "bin/python", "-m", "pip", "install", *options, "-r", HERE / pins)


def install_peers(lab: Lab, comparisons: list[Comparison]) -> None:
    """Makes only the virtual environments that these comparisons use."""
    contenders = [each.theirs.contender for each in comparisons if each.theirs]
    venvs = {contender.venv for contender in contenders if isinstance(contender, Peer)}
    if VENV in venvs:
        install(lab.scratch / VENV, "requirements-gpu.txt" if lab.machine.gpu else "requirements.txt")
    if TORCH_VENV in venvs:
        install(lab.scratch / TORCH_VENV, "requirements-torch.txt")
        run(lab.scratch / TORCH_VENV / "bin/python", HERE / "build_pufferlib.py")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shoal", type=Path, required=True, metavar="PATH", help="the program")
    parser.add_argument("--scratch", type=Path, required=True, metavar="DIR", help="where the peers are installed")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the chart")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every run's figures, and the targets")
    parser.add_argument("--rounds", type=int, default=5, help="runs to take the best of (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="length of a timed run (default: 2)")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows whose work it matches")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto)")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.seconds >= LEAST_SECONDS:
        parser.error(f"--rounds must be at least 1, and --seconds at least {LEAST_SECONDS}")
    if not arguments.shoal.is_file():
        parser.error(f"{arguments.shoal} is not a file")
    for output in (arguments.chart, arguments.json):
        if output and not output.parent.is_dir():
            parser.error(f"{output.parent} is not a folder")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    shoal = arguments.shoal.resolve()
    machine = Machine.chosen_by(json.loads(run(shoal, "devices", "--device", arguments.device, "--json")))
    lab = Lab(shoal, arguments.scratch.resolve(), machine, arguments.seconds)
    comparisons = [each for each in comparisons_for(machine) if re.search(arguments.only, each.work)]
    install_peers(lab, comparisons)
    rows = measure(lab, comparisons, arguments.rounds)

    caption = f"{machine.name}. Best of {arguments.rounds}, interleaved, compile time apart."
    print(table.markdown(rows, caption), end="")
    if arguments.chart:
        arguments.chart.write_text(chart.svg(rows, caption), encoding="utf-8")
    if arguments.json:
        records = [asdict(row) | {"ratio": row.ratio, "met": row.met} for row in rows]
        report = {"hardware": machine.name, "seconds": arguments.seconds, "rows": records}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
