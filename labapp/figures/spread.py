"""Many runs' results against one setting: a line through their means, or a box for each of a few values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labapp.figures.style import house_style

_MOST_BOXES = 6


def spread(panels: Mapping[str, pd.Series], *, title: str, x_label: str, y_label: str) -> Figure:
    """Each series has the setting's values as its index."""
    with house_style():
        figure = Figure(figsize=(max(3.6 * len(panels), 5.6), 3.4), layout="constrained")
        grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (heading, runs) in zip(grid, panels.items(), strict=True):
            groups = dict(iter(runs.groupby(level=0, sort=runs.index.dtype != object)))
            if len(groups) > _MOST_BOXES and runs.index.dtype.kind in "if":
                axes.plot(runs, ".", c="#56B4E9", ms=4)
                axes.plot(runs.groupby(level=0).mean(), c="#0072B2", label="Mean")
                axes.legend(frameon=False)
            elif groups:
                labels = [f"{value:g}" if isinstance(value, float) else str(value)[:24] for value in groups]
                axes.boxplot(list(groups.values()), tick_labels=labels, showfliers=False, medianprops={"c": "black"})
                for place, group in enumerate(groups.values(), 1):
                    axes.plot(place + np.linspace(-0.1, 0.1, len(group) + 2)[1:-1], group, ".", c="#0072B2", ms=4)
            axes.set(title=heading, xlabel=x_label, ylim=(0, 1))
        grid[0].set_ylabel(y_label)
        figure.suptitle(title, wrap=True)
    return figure


def bars(means: pd.Series, deviations: pd.Series, *, title: str, x_label: str, y_label: str) -> Figure:
    with house_style():
        figure = Figure(figsize=(max(0.7 * len(means) + 1.5, 5.6), 3.4), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
        colours = ["#0072B2" if name.isdigit() else "#999999" for name in means.index]
        drawn = axes.bar(means.index, means, 0.6, yerr=deviations, color=colours, capsize=3)
        axes.bar_label(drawn, fmt="%.1f", label_type="center", color="white")
        axes.xaxis.grid(False)
        figure.suptitle(title, wrap=True)
    return figure
