"""Turns a suite's results into tables, JSON and a chart."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from tabulate import tabulate

Row = dict[str, Any]


class Target(NamedTuple):
    """A bound, and the figure of each case that it applies to."""

    name: str
    bound: float
    figures: Mapping[str, float]
    at_most: bool = False

    def row(self) -> Row:
        worst_first = sorted(self.figures.items(), key=lambda f: f[1], reverse=self.at_most)
        missed = [
            f"{case}: {figure:.2f}"
            for case, figure in worst_first
            if (figure > self.bound if self.at_most else figure < self.bound)
        ]
        return {
            "target": self.name,
            "bound": f"{'<=' if self.at_most else '>='} {self.bound:g}",
            "worst": worst_first[0][1],
            "best": worst_first[-1][1],
            "met": f"{len(worst_first) - len(missed)} of {len(worst_first)}",
            "missed": "; ".join(missed[:8]) + ("; ..." if missed[8:] else ""),
        }


def write(
    stem: Path, device: str, rows: Sequence[Row], targets: Sequence[Target], raw: Any
) -> None:
    verdicts = [target.row() for target in targets if target.figures]
    tables = (tabulate(t, "keys", "github", floatfmt=".3g") for t in (rows, verdicts))
    text = "\n\n".join([f"Device: {device}", *tables]) + "\n"
    print(text)
    stem.with_suffix(".md").write_text(text)
    everything = {"device": device, "rows": rows, "targets": verdicts, "measurements": raw}
    stem.with_suffix(".json").write_text(json.dumps(everything, indent=1))


def chart(path: Path, title: str, unit: str, bars: Mapping[str, Mapping[str, float]]) -> None:
    """`bars[case][contender]`, side by side."""
    contenders = list(next(iter(bars.values())))
    figure = Figure(
        figsize=(9, 1.2 + 0.11 * len(bars) * (len(contenders) + 1)), layout="constrained"
    )
    axes = figure.subplots()
    height = 1 / (len(contenders) + 1)
    for number, contender in enumerate(contenders):
        places = [case + (number - (len(contenders) - 1) / 2) * height for case in range(len(bars))]
        axes.barh(places, [case[contender] for case in bars.values()], height, label=contender)
    axes.set_yticks(range(len(bars)), list(bars))
    axes.set(title=title, xlabel=unit, ylim=(len(bars) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=len(contenders))
    figure.savefig(path, dpi=80)
