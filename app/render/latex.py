"""A table as one `tabular`, which needs no package and fits the text of a default article.

Columns that do not fit continue in a further block, and the notes stand below the last.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from phistar.app.render.table import Cell, Report, Row, mark

_ROOM = 340  # points, of an article's 345
_GAP = 8  # between columns
_LABELS_ROOM, _WIDEST = 150, 170  # beyond which the labels together, or any other column, wrap
_LOOK = r"\footnotesize\setlength{\tabcolsep}{4pt}"

_MATH = {
    **{character: character for character in "<>|"},
    "≥": r"\geq",
    "≤": r"\leq",
    "∞": r"\infty",
    "±": r"\pm",
    "−": "-",
    "≠": r"\ne",
    "≈": r"\approx",
    "×": r"\times",
    "·": r"\cdot",
    "√": r"\surd",
    "→": r"\to",
    "∈": r"\in",
    "∑": r"\Sigma",
    "⌈": r"\lceil",
    "⌉": r"\rceil",
    "‖": r"\|",
    "ℓ": r"\ell",
    "⋆": r"\star",
    "ε": r"\varepsilon",
    "φ": r"\varphi",
}
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#{}"},
    **{character: f"${symbol}$" for character, symbol in _MATH.items()},
    # After the \\ that ends a row, these would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: character for character in "ßæÆøØłŁœŒ–—‘’“”…°§"},
    "_": r"\_",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
}
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))


def to_latex(table: Report) -> str:
    table = table.for_paper()
    marks = table.marks()
    widths = _widths(table, marks)
    blocks = table.blocks([min(width, most) + _GAP for width, most in widths], _ROOM + _GAP)
    above = [_text(words) for words in (table.heading, *table.alerts) if words]
    parts = [
        _paragraphs(above),
        *(_block(table, block, widths, marks) for block in blocks),
        _paragraphs([*_below(table, marks)]),
    ]
    body = " \\\\ \\noalign{\\smallskip}\n".join(filter(None, parts))
    folded = f"% Folded: {_text(table.folded.heading)}.\n" if table.folded else ""
    return f"{folded}\\begin{{tabular}}{{@{{}}c@{{}}}}\n{body}\n\\end{{tabular}}%\n"


def _block(
    table: Report,
    columns: Sequence[int],
    widths: Sequence[tuple[float, float]],
    marks: Mapping[str, str],
) -> str:
    def alignment(column: int) -> str:
        width, most = widths[column]
        return f"p{{{most:.0f}pt}}" if width > most else "lr"[table.is_numeric(column)]

    def line(row: Row, named: bool) -> str:
        return " & ".join(_cell(row[c], marks, named, widths[c][1]) for c in columns) + r" \\"

    lines = [r"\hline", line(table.head, False)]
    for section in table.sections:
        body = [line(row, True) for row in section.rows]
        if section.title:
            title = rf"\emph{{{_text(section.title)}}}"
            body.insert(0, rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{{title}}} \\")
        lines += [r"\hline", *body]
    stretch = 1.1 if table.is_grouped else 1.25
    begin = rf"\begin{{tabular}}{{@{{}}{''.join(map(alignment, columns))}@{{}}}}"
    return "\n".join(
        [
            rf"{_LOOK}\renewcommand{{\arraystretch}}{{{stretch}}}%",
            begin,
            *lines,
            r"\hline",
            r"\end{tabular}",
        ]
    )


def _below(table: Report, marks: Mapping[str, str]) -> Iterator[str]:
    for unit, heads in table.units().items():
        key = "; ".join(_cell(head, marks, named=True) for head in heads)
        yield rf"\emph{{{_text(unit)}:}} {key}."
    yield from (f"{mark([note], marks)}~{_text(note)}" for note in marks)
    yield from map(_text, table.caveats)


def _paragraphs(sentences: Sequence[str]) -> str:
    inner = "\\par\n".join(sentences)
    return inner and f"\\parbox{{{_ROOM}pt}}{{\\footnotesize\\raggedright\n{inner}}}"


def _cell(cell: Cell, marks: Mapping[str, str], named: bool, room: float = _WIDEST) -> str:
    """A `named` symbol is followed by its label."""
    if cell.symbol:
        text = f"${cell.symbol}$" + f", {_text(cell.label)}" * bool(named and cell.label)
    elif cell.is_number:
        text = f"${mathematics(cell.text)}$"
        text = text.replace(", ", ",$ $") if _math_width(text) > room else text
    else:
        text = _text(cell.label or cell.text, room)
    return text + rf"\,\textsuperscript{{{mark(cell.notes, marks)}}}" * bool(cell.notes)


def mathematics(numbers: str) -> str:
    """Numbers as `digits` writes them, for LaTeX and matplotlib alike."""
    grouped = re.sub(r"(?<![.\d])\d{4,}", lambda n: f"{int(n[0]):,}".replace(",", "{,}"), numbers)
    powers = re.sub(r"e([+-]\d+)", lambda e: rf"{{\times}}10^{{{int(e[1])}}}", grouped)
    powers = re.sub(r"(?<![.\d])1\{\\times\}", "", powers)
    return re.sub("[≥≤∞±]", lambda sign: f"{_MATH[sign[0]]} ", powers)


def _text(text: str, room: float = _WIDEST) -> str:
    """A word that is wider than `room` may break anywhere."""

    def word(found: re.Match[str]) -> str:
        letters = re.findall(r".[\u0300-\u036f]*", found[0], re.DOTALL)
        return (r"\allowbreak{}" * (_text_width(found[0]) > room)).join(map(_letter, letters))

    escaped = re.sub("[^ ]+", word, text).replace(" = ", "~=~")
    return re.sub(r"(\$\\[A-Za-z]+)\$\\_([a-z]+)", r"\1_{\\mathrm{\2}}$", escaped)  # as in Δ_min


def _letter(letter: str) -> str:
    """With its accents. pdfLaTeX stops at a character that it does not know, or at a blank line."""
    if letter in _ESCAPES:
        return _ESCAPES[letter]
    parts = unicodedata.normalize("NFD", letter)
    base, accents = parts[0], parts[1:]
    if accents and all(accent in _ACCENTS for accent in accents):
        text = _letter(base)
        for accent in accents:
            text = rf"\{_ACCENTS[accent]}{{{text}}}"
        return text
    if not letter.isprintable():
        return " "
    if letter.isascii():
        return letter
    name = unicodedata.name(letter[0], "").replace("LAMDA", "LAMBDA")
    if small := re.fullmatch(r"GREEK SMALL LETTER (?!OMICRON)(\w+)", name):
        return f"$\\{small[1].lower()}$"
    if letter in "ΓΔΘΛΞΠΣΦΨΩ":
        return f"$\\{name.split()[-1].title()}$"
    if script := re.match("<(super|sub)>", unicodedata.decomposition(letter[0])):
        return rf"\text{script[1]}script{{{_text(unicodedata.normalize('NFKC', letter))}}}"
    return "".join(f"{{[}}U+{ord(part):04X}{{]}}" for part in letter)


def _widths(table: Report, marks: Mapping[str, str]) -> list[tuple[float, float]]:
    """For each column, a generous guess at its width in points, and the most that it may take."""

    def width(cell: Cell, named: bool) -> float:
        words = cell.label if cell.symbol else cell.label or cell.text
        if cell.is_number:
            total = _math_width(mathematics(cell.text))
        elif cell.symbol:
            total = _math_width(cell.symbol) + _text_width(f", {words}") * bool(named and words)
        else:
            total = _text_width(words)
        return total + 3.7 * len(mark(cell.notes, marks))

    rows = table.rows
    widths = [
        max(width(head, False), *(width(row[column], True) for row in rows), 0)
        for column, head in enumerate(table.head)
    ]
    # Among the columns that share some room, the narrow leave theirs to the wide.
    sharing, room = table.labels, float(_LABELS_ROOM)
    if table.is_grouped:
        sharing, room = len(widths), _ROOM - _GAP * (len(widths) - 1)
    most = [float(_WIDEST)] * len(widths)
    for done, column in enumerate(sorted(range(sharing), key=widths.__getitem__)):
        most[column] = room // (sharing - done)
        room -= min(widths[column], most[column])
    return list(zip(widths, most, strict=True))


def _text_width(text: str) -> float:
    def width(letter: str) -> float:
        if not letter.isascii():
            return 42 if "U+" in _letter(letter) else 7
        return 8.8 if letter in "MWmw%@&#" else 6.7 if letter.isupper() else 4.4

    return sum(map(width, text))


def _math_width(symbol: str) -> float:
    glyphs = re.sub(r"\\[a-z]+", "@", re.sub(r"\\math[a-z]+|\\[,!]", "", symbol))
    return sum(
        0 if c in "{}_^ " else 2.8 if c in ".,[]()" else 4.3 if c.isdigit() else 6.2 for c in glyphs
    )
