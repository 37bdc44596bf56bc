import pytest


@pytest.fixture(autouse=True)
def alike_on_every_system(no_code_page):
    "The readers' tests write their files in encodings of their own choice."
