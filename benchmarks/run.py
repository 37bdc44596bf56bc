"""Run the races in every `race_*.py`, or in those named: `python benchmarks/run.py gru cubes`."""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

topics = sys.argv[1:] or sorted(
    path.stem.removeprefix("race_") for path in Path(__file__).parent.glob("race_*.py")
)
print("| Work | Peer | Ours | Peer's | Ratio | Target | |\n|---|---|--:|--:|--:|--:|---|")
for topic in topics:
    with TemporaryDirectory() as folder:
        for race in import_module(f"race_{topic}").races(Path(folder)):
            ours, theirs = race.run()
            missed = "" if theirs / ours >= race.target else " missed"
            print(
                f"| {race.work} | {race.peer} | {ours * 1e3:,.1f} ms | {theirs * 1e3:,.1f} ms "
                f"| {theirs / ours:.1f}x | {race.target:g}x{missed} | {race.note(ours)} |",
                flush=True,
            )
