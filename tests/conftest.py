import locale
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "agg")
os.environ["TOBREP_PRETRAINED"] = "no"  # a tenth of a second for each photo; its own tests turn it on
os.environ.pop("TOBREP_CACHE_DIR", None)


@pytest.fixture(scope="session")
def public():
    "A public file's path, or a whole set's paths, if already on disk. Otherwise the test is skipped."
    from tobrep.io.public import data_folder, public_file, public_files, registry

    def find(name):
        wanted = [entry for entry in registry() if name in (entry, entry.partition("/")[0])]
        if not all((data_folder() / entry).is_file() for entry in wanted):
            pytest.skip(f"{name} is not on disk: set TOBREP_DATA_DIR")
        return (public_file if "/" in name else public_files)(name, download=False)

    return find


@pytest.fixture
def link():
    "Makes a symbolic link. Where Windows does not allow that, the test is skipped."

    def make(path, target):
        try:
            Path(path).symlink_to(target)
        except OSError as error:
            if getattr(error, "winerror", None) != 1314:
                raise
            pytest.skip("Windows makes links only for an administrator, or in developer mode")

    return make


@pytest.fixture
def no_code_page(monkeypatch):
    "Text is read with UTF-8 as the system's code page, so that a test has one result everywhere."
    before = locale.setlocale(locale.LC_CTYPE)
    if locale.getencoding() == "cp1252":  # English Windows, whose `strftime` takes no Chinese
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    monkeypatch.setattr("locale.getencoding", lambda: "utf-8")
    yield
    locale.setlocale(locale.LC_CTYPE, before)
