"""Names in any script, in figures."""

import warnings
from io import BytesIO

import pytest
from matplotlib.figure import Figure

from labapp.base.progress import listening
from labapp.figures import style
from labapp.figures.printing import Printers

ONLY_IN_STIX = "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}"  # Matplotlib ships that font. DejaVu Sans lacks the letter.


def figure_with_tick(name):
    with style.house_style():
        figure = Figure(figsize=(2, 1))
        figure.subplots().set_yticks([0], [name])
    return figure


def test_a_letter_is_taken_from_any_installed_font():
    heard = []
    figure = figure_with_tick(f"Zoë {ONLY_IN_STIX}")
    with pytest.warns(UserWarning, match="missing from font"):
        figure.draw_without_rendering()
    with listening(heard.append):
        style.rendered(figure)
    with warnings.catch_warnings(action="error"):
        figure.savefig(BytesIO())
    assert heard == []


@pytest.mark.filterwarnings("ignore:Glyph")  # Here the figures are drawn on threads, which share their filters.
def test_letters_that_no_font_has_are_named_once(tmp_path, monkeypatch):
    monkeypatch.setattr(style, "_fonts", lambda: ["DejaVu Sans"])
    monkeypatch.setattr(style, "_installed_fonts", list)
    monkeypatch.setattr(style, "_family_with", style._family_with.__wrapped__)
    heard = []
    with listening(heard.append), Printers(tmp_path) as printers:
        for stem in ("one", "two"):
            printers.save(figure_with_tick("Zoë 山田"), stem)
        printers.wait()
    (warning,) = (str(event) for event in heard if "Warning" in str(event))
    assert "No font on this computer has 山 田, so" in warning
