"""A table as one `tabular`, which needs no package and fits the text of a default article.

Columns that do not fit continue in a further block, and the notes stand below the last.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

from phistar.app.render.table import Cell, Report, Section, mark

# Widths are counted in letters, as in a terminal.
_ROOM, _POINTS = 72, 340  # an article's text has 345 points
_LABELS_ROOM = 26  # which the labels of a row share before they wrap
_LONGEST_NUMBER = 32  # beyond which a bracket takes two lines
_LOOK = r"\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}%"
_STACK = r"\raisebox{\dimexpr\ht\strutbox-\height}{\shortstack[r]{"  # level with its row's top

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
    """In the first layout that has the fewest blocks: as it is, with the parts of a number stacked,
    or with its rows as columns."""
    table = table.for_paper()
    marks, ways = table.marks(), [table]
    if table.head and not table.is_grouped:
        head, *rows = zip(table.head, *table.rows, strict=True)
        ways.append(replace(table, head=head, sections=[Section("", rows)], labels=1))
    layouts = (_blocks(way, marks, stacked) for way in ways for stacked in (False, True))
    keys = (
        rf"\emph{{{_text(unit)}:}} {'; '.join(_name(head, labelled=True) for head in heads)}."
        for unit, heads in table.units().items()
    )
    notes = (f"{mark([note], marks)}~{_text(note)}" for note in marks)
    parts = [
        _paragraphs([_text(words) for words in (table.heading, *table.alerts) if words]),
        *min(layouts, key=len),
        _paragraphs([*keys, *notes, *map(_text, table.caveats)]),
    ]
    body = " \\\\ \\noalign{\\smallskip}\n".join(filter(None, parts))
    return f"\\begin{{tabular}}{{@{{}}c@{{}}}}\n{body}\n\\end{{tabular}}%\n"


def _blocks(table: Report, marks: Mapping[str, str], stacked: bool) -> list[str]:
    numeric = [*map(table.is_numeric, range(len(table.head)))]
    most = _LABELS_ROOM // max(table.labels, 1)
    if table.is_grouped:  # its words share what the numbers leave
        numbers = (_number(c, stacked) for row in table.rows for c in row if c.is_number)
        most = (_ROOM - max(map(_width, numbers), default=0) - 8) // max(numeric.count(False), 1)

    def written(cell: Cell) -> tuple[str, int]:
        text = _number(cell, stacked) if cell.is_number else _name(cell, table.is_grouped, most)
        text += rf"\thinspace\textsuperscript{{{mark(cell.notes, marks)}}}" * bool(cell.notes)
        if cell.is_number or _width(text) <= most:
            return text, _width(text)
        return rf"\parbox[t]{{{most * _POINTS // _ROOM}pt}}{{\raggedright {text}\strut}}", most

    lines = [[*map(written, row)] for row in [table.head, *table.rows]]
    widths = [max(width for _, width in column) + 2 for column in zip(*lines, strict=True)]
    blocks = []
    for block in table.blocks(widths, _ROOM + 2):
        rows = (" & ".join(line[c][0] for c in block) + r" \\" for line in lines)
        body = [r"\hline", next(rows)][: 2 * table.has_head]
        for section in table.sections:
            title = rf"{{{len(block)}}}{{@{{}}l@{{}}}}{{\emph{{{_text(section.title)}}}}}"
            body += [r"\hline", *[rf"\multicolumn{title} \\"] * bool(section.title)]
            body += [next(rows) for _ in section.rows]
        begin = rf"\begin{{tabular}}{{@{{}}{''.join('lr'[numeric[c]] for c in block)}@{{}}}}"
        blocks.append("\n".join([_LOOK, begin, *body, r"\hline", r"\end{tabular}"]))
    return blocks


def _width(latex: str) -> int:
    """The letters of its longest line, of which a capital takes one and a half."""
    bare = re.sub(r"\\[A-Za-z]+|[{}$^_]", "", latex.replace(_STACK, "").replace(r"\\", "\n"))
    return max(len(line) + sum(map(str.isupper, line)) // 2 for line in bare.split("\n"))


def _number(cell: Cell, stacked: bool) -> str:
    split = stacked or len(cell.text) > _LONGEST_NUMBER
    lines = re.split("(?<=,) | (?=[±(])", cell.text) if split else [cell.text]
    text = r"\\".join(f"${mathematics(line)}$" for line in lines)
    text = rf"{_STACK}\strut{text}\strut}}}}" if lines[1:] else text
    return rf"{{\boldmath{text}}}" if cell.is_bold else text


def _name(cell: Cell, labelled: bool, room: int = _ROOM) -> str:
    """A `labelled` symbol is followed by its words."""
    words = _text(cell.label or cell.text, room)
    return f"${cell.symbol}$" + f", {words}" * labelled if cell.symbol else words


def _paragraphs(sentences: Sequence[str]) -> str:
    inner = "\\par\n".join(sentences)
    return inner and f"\\parbox{{{_POINTS}pt}}{{\\footnotesize\\raggedright\n{inner}}}"


def mathematics(numbers: str) -> str:
    """Numbers as `digits` writes them, for LaTeX and matplotlib alike."""
    grouped = re.sub(r"(?<![.\d])\d{4,}", lambda n: f"{int(n[0]):,}".replace(",", "{,}"), numbers)
    powers = re.sub(r"e([+-]\d+)", lambda e: rf"{{\times}}10^{{{int(e[1])}}}", grouped)
    powers = re.sub(r"(?<![.\d])1\{\\times\}", "", powers)
    signs = re.sub("[≥≤∞±×]", lambda sign: f"{_MATH[sign[0]]} ", powers)
    return signs.replace(" to ", r"\mbox{ to }").replace(" (", r"\;(")


def _text(text: str, room: int = _ROOM) -> str:
    """A word that is wider than `room` may break anywhere."""

    def word(found: re.Match[str]) -> str:
        letters = [*map(_letter, re.findall(r".[\u0300-\u036f]*", found[0], re.DOTALL))]
        return (r"\allowbreak{}" * (_width("".join(letters)) > room)).join(letters)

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
