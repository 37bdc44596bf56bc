"""Write the measured rows to `results.md`, with the machine and the versions that gave them."""

import platform
import re
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

import joblib
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from threadpoolctl import threadpool_info

PAGE = Path(__file__).resolve().with_name("results.md")
INTRODUCTION = """# Measured results

`make bench` writes this page. [Performance](../docs/performance.md) says how to run a part of it.
"""
TABLES = {
    "Against the peers": """Each time is a median, with ours and the peer run in turn. \
From one run to the next, most ratios move by about a tenth. \
Three peers can vary twofold: `load()`, `transformers` and torch-levenberg-marquardt.

| Method | Work | Peer | Ours | Peer's | Ratio | Target | Note |
|---|---|---|--:|--:|--:|--:|---|""",
    "Commands": """Each is timed once, without pretrained features. \
A command also starts Python and loads the libraries. Memory is the peak of its largest process.

| Paper | Command | Input | In Python | As a command | Peak memory |
|---|---|---|--:|--:|--:|""",
}
LIBRARIES = {"numba", "numpy", "opencv-python-headless", "pandas", "scikit-learn", "scipy", "torch"}
PEERS = {"onnxruntime", "process-improve", "pygad", "scikit-image", "spectral", "torch-levenberg-marquardt"}
PEERS |= {"nirs4all", "nirs4all-aom", "transformers"}


def blas() -> str:
    """NumPy's linear algebra library. One that is held to an older processor's kernels has half the speed."""
    import_module("numpy")
    loaded = [each for each in threadpool_info() if each["user_api"] == "blas"]  # OpenCV brings one too
    library = max(loaded, key=lambda each: "numpy" in each["filepath"], default=None)
    return (
        f"{library['internal_api']} for {library.get('architecture', 'any')}" if library else "the system's"
    )


def machine() -> str:
    features = get_host_cpu_features()
    vectors = "AVX-512" if features.get("avx512f") else "AVX2" if features.get("avx2") else platform.machine()
    processor = f"{joblib.cpu_count()} cores of a {get_host_cpu_name()} ({vectors})"
    return f"Machine: {processor}, {platform.system()}. Matrix products: {blas()}."


def versions() -> str:
    installed = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
    used = [f"{name} {installed[name]}" for name in sorted(installed.keys() & (LIBRARIES | PEERS))]
    return f"Versions: Python {platform.python_version()}, {', '.join(used)}."


def renew(title: str, topic: str, rows: list[str]) -> None:
    """Replace the rows of `topic` in one table. Rows that another machine measured are dropped."""
    page = PAGE.read_text("utf-8") if PAGE.exists() else ""
    sections = dict(re.findall(r"## (.*?)\n\n(.*?)\n(?=\n## |\Z)", page, re.DOTALL))
    old = sections.get(title, "")
    lines = old.partition("|---")[2].splitlines()[1:] if machine() in old else []
    lines = [line for line in lines if not line.startswith(f"| {topic} |")]
    lines += [f"| {topic} | {row} |" for row in rows]
    lines.sort(key=lambda line: line.split("|")[1])
    sections[title] = "\n".join([machine(), versions(), "", TABLES[title], *lines])
    parts = [f"## {name}\n\n{sections[name]}\n" for name in TABLES if name in sections]
    PAGE.write_text("\n".join([INTRODUCTION, *parts]), "utf-8")
