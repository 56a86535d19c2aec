"""Lines in panels: a panel for each subject or detector, and a line for each patch."""

import math
import textwrap
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from labapp.figures.palette import Look
from labapp.figures.style import house_style, png_of


def curves_png(
    panels: Mapping[str, Mapping[str, pd.Series]],
    looks: Mapping[str, Look],
    *,
    title: str,
    x_label: str,
    y_label: str,
    x_max: float | None = None,
    y_max: float = 1,
    markers: bool = True,
) -> bytes:
    """Each series has its x values as its index. A missing value leaves a gap in the line."""
    columns = min(len(panels), max(3, math.ceil(math.sqrt(len(panels)))))
    rows = math.ceil(len(panels) / columns)
    with house_style():
        figure = Figure(figsize=(max(3.3 * columns, 5.6), 2.7 * rows + 1.1), layout="constrained")
        lines = {}
        for index, (heading, curves) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, index + 1, title=heading, xlabel=x_label)
            for name, curve in curves.items():
                look = looks[name]
                (lines[name],) = axes.plot(
                    curve.index,
                    curve.to_numpy(),
                    color=look.colour,
                    marker=look.marker if markers else None,
                    markersize=5,
                    linestyle="--" if look.is_control else "-",
                    clip_on=False,
                )
                if markers and len(curve) <= 10:
                    axes.set_xticks(curve.index, [f"{x:g}" for x in curve.index])
            axes.set_ylim(0, y_max)
            if x_max:
                axes.set_xlim(0, x_max)
            axes.set_ylabel(y_label if index % columns == 0 else "")
        names = [name for name in looks if name in lines]
        labels = [f"{name} (control)" if looks[name].is_control else name for name in names]
        across = max(int(figure.get_figwidth() / (0.075 * max(map(len, labels)) + 0.55)), 1)
        figure.set_figheight(figure.get_figheight() + 0.2 * (len(labels) // across))
        figure.legend([lines[name] for name in names], labels, loc="outside lower center", ncols=across, frameon=False)
        figure.suptitle(textwrap.fill(title, int(11 * figure.get_figwidth())))
        return png_of(figure)
