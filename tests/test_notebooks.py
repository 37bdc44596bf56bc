"""Run each notebook's examples against the exported module, which is what users import."""

import json
from importlib import import_module
from pathlib import Path

import pytest

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.relative_to(NBS).as_posix())
def test_examples(notebook, tmp_path, tmp_path_factory, monkeypatch, no_code_page):
    monkeypatch.chdir(tmp_path)
    sources = tmp_path_factory.mktemp(notebook.stem)  # tracebacks and numba need a cell to have a file
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    namespace = {"__name__": "__main__"}
    for number, cell in enumerate(cells, 1):
        source = "".join(cell["source"])
        if cell["cell_type"] != "code" or source.startswith("#| export"):
            continue
        if source.startswith("#| default_exp"):
            namespace = vars(import_module(f"tobrep.{source.split()[2]}")) | namespace
        (file := sources / f"cell_{number}.py").write_text(source, encoding="utf-8")
        exec(compile(source, file, "exec"), namespace)
