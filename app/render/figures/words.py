"""The words of a figure: labels that stay apart and distinct, a legend that fits, and notes."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from phistar.app.render.latex import mathematics
from phistar.app.render.quantities import declared, full_label

_MOST_NOTES, _LONGEST_NOTE = 10, 400
_MARGIN = 0.1  # inches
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
    """Above the rest, in as many columns as fit."""
    for across, size in product(range(min(len(handles), 4), 0, -1), (8, 7)):
        legend = figure.legend(
            handles=handles, loc="outside upper center", ncols=across, fontsize=size
        )
        if across == 1 or _fits(figure, legend):
            return _make_room(figure, legend)
        legend.remove()


def add_notes(figure: Figure, notes: Iterable[str]) -> None:
    """Below the rest, as the figure's `supxlabel`."""
    said = [
        _drawable(note).replace(" = ", "\xa0=\xa0")
        for note in dict.fromkeys(notes)
        if note.strip(".")
    ]
    if len(said) > _MOST_NOTES:
        said[_MOST_NOTES - 1 :] = [f"The table has {len(said) - _MOST_NOTES + 1} more notes."]
    said = [note if len(note) <= _LONGEST_NOTE else f"{note[:_LONGEST_NOTE]}…" for note in said]
    for letters in range(int(29 * figure.get_figwidth()), 20, -4):
        lines = (
            line for note in said for line in textwrap.wrap(note, letters, subsequent_indent="  ")
        )
        text = figure.supxlabel(
            "\n".join(map(literal, lines)),
            x=0.015,
            ha="left",
            fontsize=6.5,
            color="#333333",
            linespacing=1.15,
        )
        if _fits(figure, text):
            break
    _make_room(figure, text)


def _fits(figure: Figure, artist: Artist) -> bool:
    return bool(artist.get_window_extent().width / figure.dpi <= figure.get_figwidth() - _MARGIN)


def _make_room(figure: Figure, artist: Artist) -> None:
    figure.set_figheight(figure.get_figheight() + artist.get_window_extent().height / figure.dpi)


def _drawable(text: str) -> str:
    return "".join(
        (c if can_draw(c) else f"U+{ord(c):04X}") if c.isprintable() else " " for c in text
    )


@cache
def _glyphs() -> set[int]:
    return {*get_font(findfont("DejaVu Sans")).get_charmap()}
