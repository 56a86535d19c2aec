"""Figures that are tables: of shaded numbers, and of pictures."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from labapp.figures.style import house_style, png_of
from labapp.images import Array


def heat_map_png(table: pd.DataFrame, *, title: str, label: str, limits: tuple[float, float]) -> bytes:
    with house_style():
        size = max(0.9 * table.shape[1] + 3.2, 5), max(0.4 * len(table) + 1.6, 2.8)
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.add_subplot()
        image = axes.imshow(table.to_numpy(float), cmap="cividis", vmin=limits[0], vmax=limits[1], aspect="auto")
        for (row, column), value in np.ndenumerate(table.to_numpy(float)):
            ink = "black" if value > sum(limits) / 2 else "white"
            axes.text(column, row, "" if np.isnan(value) else f"{value:.1f}", ha="center", va="center", color=ink)
        axes.set_xticks(range(table.shape[1]), table.columns, rotation=30, ha="right")
        axes.set_yticks(range(len(table)), table.index)
        axes.grid(False)
        figure.colorbar(image, label=label)
        figure.suptitle(textwrap.fill(title, int(11 * size[0])))
        return png_of(figure)


def contact_sheet_png(rows: Mapping[str, Sequence[tuple[Array, Array]]], *, title: str) -> bytes:
    """Each cell is a picture and the boxes [k, 5] to draw on it."""
    columns = max(map(len, rows.values()))
    with house_style():
        figure = Figure(figsize=(max(2 * columns + 0.4, 5), 2 * len(rows) + 0.5), layout="constrained")
        grid = figure.subplots(len(rows), columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for line, (name, cells) in zip(grid, rows.items(), strict=True):
            line[0].set_ylabel(textwrap.fill(name, 26))
            for axes, (pixels, boxes) in zip(line, cells, strict=True):
                axes.imshow(pixels)
                axes.spines[:].set_visible(False)
                for left, top, right, bottom, score in boxes:
                    axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, ec="#00D68F", lw=1))
                    tag = {"fc": "#00D68F", "ec": "none", "pad": 0.6}
                    axes.text(left, top, f"{score:.2f}", size=5, va="bottom", bbox=tag, clip_on=True)
        figure.suptitle(textwrap.fill(title, int(11 * figure.get_figwidth())))
        return png_of(figure)
