"""The words of a figure: labels that stay apart and distinct, a legend that fits, and notes."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.legend import Legend

from phistar.app.render.latex import mathematics
from phistar.app.render.quantities import declared, full_label

_MOST_NOTES, _LONGEST_NOTE = 10, 400
_SYMBOL_AFTER = 20  # letters of a label, beyond which there is no room for its symbol


def literal(text: str) -> str:
    """A user's text on one line, which matplotlib will not read as mathematics."""
    return _drawable(text).replace("$", r"\$")


def can_draw(text: str) -> bool:
    return all(ord(letter) in _glyphs() or not letter.isprintable() for letter in text)


def distinct(names: Sequence[str], longest: int) -> list[str]:
    """Long names lose their middle, and are numbered if they would then read alike."""

    def cut(name: str) -> str:
        tail = longest // 2
        return name if len(name) <= longest else f"{name[: longest - tail - 1]}…{name[-tail:]}"

    short = [literal(cut(_drawable(name))) for name in names]
    return [f"{name} ({n})" if short.count(name) > 1 else name for n, name in enumerate(short, 1)]


def typeset(numbers: str) -> str:
    """From the text that `digits` writes."""
    return f"${mathematics(numbers)}$"


def label_of(name: str) -> str:
    quantity = declared(name)
    label = literal(full_label(name))
    if quantity.rival or not quantity.symbol or len(label) > _SYMBOL_AFTER or "," in label:
        return label
    # matplotlib spaces a star as an operator, and sets limits under max.
    symbol = quantity.symbol.replace(r"^\star", r"^{\!\star\!}").replace(r"\max", r"\mathrm{max}")
    return f"{label}, ${symbol}$"


def add_legend(figure: Figure, handles: Sequence[Artist]) -> None:
    """Above the rest, in as many columns as the widest entry allows."""
    if handles:
        column = Legend(figure, handles, [str(one.get_label()) for one in handles], loc="center")
        across = int(figure.bbox.width // column.get_window_extent().width)
        legend = figure.legend(handles=handles, loc="outside upper center", ncols=max(across, 1))
        _make_room(figure, legend)


def add_notes(figure: Figure, notes: Iterable[str]) -> None:
    """Below the rest, as the figure's `supxlabel`. It comes last, and lets all labels wrap."""
    said = [
        literal(note[:_LONGEST_NOTE] + "…" * bool(note[_LONGEST_NOTE:])).replace(" = ", "\xa0=\xa0")
        for note in dict.fromkeys(notes)
        if note.strip(".")
    ]
    if len(said) > _MOST_NOTES:
        said[_MOST_NOTES - 1 :] = [f"The table has {len(said) - _MOST_NOTES + 1} more notes."]
    look: dict[str, Any] = {"fontsize": 6.5, "color": "#333333", "linespacing": 1.15}
    _make_room(figure, figure.supxlabel("\n".join(said), x=0.015, ha="left", wrap=True, **look))
    for axes in figure.axes:
        for label in axes.title, axes.xaxis.label, axes.yaxis.label:
            label.set_wrap(True)


def _make_room(figure: Figure, artist: Artist) -> None:
    figure.set_figheight(figure.get_figheight() + artist.get_window_extent().height / figure.dpi)


def _drawable(text: str) -> str:
    return "".join(
        (c if can_draw(c) else f"U+{ord(c):04X}") if c.isprintable() else " " for c in text
    )


@cache
def _glyphs() -> set[int]:
    return {*get_font(findfont("DejaVu Sans")).get_charmap()}
