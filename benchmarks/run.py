"""Run the races in every `race_*.py`, or in those named: `python benchmarks/run.py gru cubes`.

Each topic renews its own rows of `results.md`.
"""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Race
from results import renew


def row_of(race: Race) -> str:
    ours, theirs = race.run()
    missed = "" if theirs / ours >= race.target else " missed"
    row = (
        f"{race.work} | {race.peer} | {ours * 1e3:,.1f} ms | {theirs * 1e3:,.1f} ms "
        f"| {theirs / ours:.1f}x | {race.target:g}x{missed} | {race.note(ours)}"
    )
    print(row, flush=True)
    return row


topics = sys.argv[1:] or sorted(
    path.stem.removeprefix("race_") for path in Path(__file__).parent.glob("race_*.py")
)
for topic in topics:
    with TemporaryDirectory() as folder:
        rows = [row_of(race) for race in import_module(f"race_{topic}").races(Path(folder))]
    renew("Against the peers", f"[{topic}](race_{topic}.py)", rows)
