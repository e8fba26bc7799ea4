"""The flow benchmark as one figure: each instance's speed-up, by family and target."""

from benchmarks.flow.instances import TARGETS
from phistar.app.render.figures.style import GREY, SERIES, new_figure, paper_style


def draw(rows, path):
    labels = list(dict.fromkeys(row.label for row in rows))
    with paper_style():
        figure = new_figure(height=0.9 + 0.17 * len(labels), width=6)
        axes = figure.subplots()
        for target, look in zip(TARGETS, SERIES, strict=False):
            own = [row for row in rows if row.target == target]
            ratios, places = [r.theirs / r.ours for r in own], [labels.index(r.label) for r in own]
            axes.plot(ratios, places, **look | {"linestyle": "none"}, label=f"{target} target")
        axes.axvline(1, color=GREY, linewidth=0.8)
        axes.set(xscale="log", xlabel="time of the fastest right peer / time of phistar")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_yticks(range(len(labels)), labels)
        axes.invert_yaxis()
        axes.grid()
        figure.legend(loc="outside upper center", ncols=3)
        figure.savefig(path, dpi=140)
