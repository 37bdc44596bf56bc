import warnings

import pytest

from tobrep.draw import plots

RARE = "\N{CIRCLED LATIN CAPITAL LETTER A}"  # in STIX, which matplotlib ships, but not in its default font


def draw():
    figure, axis = plots.subplots()
    axis.bar([RARE, RARE * 2], [1, 2], label=RARE)
    axis.legend()
    return figure.png()


def test_names_fall_back_on_an_installed_font_and_absent_ones_are_silent(monkeypatch, caplog):
    monkeypatch.setattr(plots, "FALLBACK_FONTS", ("No Such Font",))
    with pytest.warns(UserWarning, match="missing from font"):
        draw()
    monkeypatch.setattr(plots, "FALLBACK_FONTS", ("No Such Font", "STIXGeneral"))
    with warnings.catch_warnings(action="error"):
        draw()
    assert "findfont" not in caplog.text


def test_a_name_is_replaced_only_where_no_font_has_it(monkeypatch):
    monkeypatch.setattr(plots, "FALLBACK_FONTS", ("No Such Font",))
    assert [plots.legible(name, "1") for name in ("ripe", "成熟")] == ["ripe", "1"]
    monkeypatch.setattr(plots, "FALLBACK_FONTS", ("STIXGeneral",))
    assert plots.legible("成熟", "1") == "成熟"
