"""A comparison as a LaTeX table, which needs the package booktabs."""

from collections.abc import Collection

import pandas as pd

from labapp.analysis.comparison import Comparison, format_estimate
from labapp.analysis.tables import Results
from labapp.base.metrics import Metric

_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "-": "-{}", "`": r"\textasciigrave{}", "\n": " "}
)
_REAL, _FLAGGED = "$^*$", r"$^\dagger$"


def latex_table(results: Results, heading: str, comparison: Comparison, metric: Metric) -> str:
    """Give one setting's patches as a table. `heading` names its detector and condition."""
    flagged = set(results.showings.loc[results.showings["flags"] != "", "patch"])
    headings = ["Patch", f"Mean {metric}", *(f"Drop from {name}" for name in comparison.controls), "Unseen (%)"]
    lines = [[escaped(text) for text in headings]]
    lines += [_line(str(name), row, comparison.controls, flagged) for name, row in comparison.patches.iterrows()]
    intervals = "There is too little data for intervals"
    if comparison.units > 1:
        units = "subjects" if comparison.unit == "subject" else "repeats of one subject"
        intervals = f"In brackets, 95% intervals over {comparison.units} {units}"
    caption = escaped(
        f"{heading}, {results.session.name} ({results.title}), at {comparison.scope}. The subject is unseen in a "
        f"frame that has no person box of {results.threshold:g} or more on any part of the subject. {intervals}."
    )
    if comparison.units > 1:
        caption += f" {_REAL}Real after Holm's correction."
    if flagged:
        caption += f" {_FLAGGED}Has flagged showings."
    return booktabs(lines, caption)


def booktabs(lines: list[list[str]], caption: str) -> str:
    """Set cells that are LaTeX already as a table. The first line has the headings."""
    heading, *body = (" & ".join(line) + r" \\" for line in lines)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            *(r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"),
            rf"\caption{{{caption}}}\smallskip",
            rf"\begin{{tabular}}{{l{'r' * (len(lines[0]) - 1)}}}",
            *(r"\toprule", heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""),
        ]
    )


def escaped(text: str) -> str:
    """Turn any text into LaTeX that prints it."""
    return f"{{{text.translate(_ESCAPES)}}}"  # In braces, or a leading [ or * would join the line break before it.


def _line(name: str, row: pd.Series, controls: list[str], flagged: Collection[str]) -> list[str]:
    cells = [escaped(name) + (_FLAGGED if name in flagged else ""), _number(format_estimate(row, "mean", "z.2f"))]
    for control in controls:
        drop = _number(format_estimate(row, f"drop_from_{control}", "z.2f"))
        cells.append(drop + _REAL if control in row["beats"] else drop)
    return [*cells, _number(format_estimate(row, "missed", ".0%").replace("%", ""))]


def _number(text: str) -> str:
    return text.replace(" to ", ", ").replace("-", "$-$")
