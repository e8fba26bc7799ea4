from itertools import combinations

from phistar.app.render.figures.style import render


def marks(axes, look):
    """Where the marks of this colour and marker are, or of this marker alone."""
    look = {"marker": look} if isinstance(look, str) else look
    lines = [
        line
        for line in axes.lines
        if line.get_marker() == look["marker"] and look.get("color") in (None, line.get_color())
    ]
    return [tuple(point) for line in lines for point in line.get_xydata().tolist()]


def notes(figure):
    return " ".join(figure.get_supxlabel().split())


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def assert_fits(figure, width=3.25):
    """Everything is inside the figure, and no two labels of an axis overlap."""
    figure.set_dpi(300)
    render(figure, "png")
    box, size = figure.get_tightbbox(), figure.get_size_inches()
    assert size[0] == width
    assert min(box.x0, box.y0, size[0] - box.x1, size[1] - box.y1) > -0.01
    titles = (t for a in figure.axes for t in (a.title, a.xaxis.label, a.yaxis.label))
    for text in [*titles, *figure.texts]:  # the tight box counts only a label's height
        corners = text.get_window_extent().corners()
        assert not text.get_text() or all(figure.bbox.padded(1).contains(*at) for at in corners), (
            text
        )
    for axis in (axis for axes in figure.axes if axes.axison for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        boxes = [tick.label1.get_window_extent() for tick in ticks if tick.label1.get_visible()]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
