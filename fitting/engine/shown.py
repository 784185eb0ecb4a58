"""How a result shows itself at a Python prompt and in a notebook. All text passes through `escape`."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

_CELL = 'style="text-align: left; padding: 0.2em 0.7em"'


class Shown:
    """A result whose `repr` is its printed text, and whose HTML form is that text unless it has `_html`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # a dataclass keeps one that it finds

    def __repr__(self) -> str:
        return printable(self._brief())

    def _brief(self) -> str:
        """A class defines either this or `__str__`."""
        return str(self)

    def _html(self) -> Iterable[str]:
        yield preformatted(repr(self))

    def _repr_html_(self) -> str:
        # Without these classes, Jupyter reads what stands between two dollar signs as a formula.
        return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(self._html()) + "\n</div>"


def printable(text: str) -> str:
    """A file's name may hold anything, such as a terminal's escapes."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


def _text(text: str) -> str:
    return escape(printable(text))


def heading(text: str, is_bad: bool = False) -> str:
    style = ' style="color: #d32f2f"' if is_bad else ""
    return f"<p{style}><b>{_text(text)}</b></p>"


def paragraphs(texts: Iterable[str]) -> str:
    return "<p>" + "<br>\n".join(map(_text, texts)) + "</p>"


def preformatted(text: str) -> str:
    return f"<pre>{_text(text)}</pre>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column whose rows are all empty is left out."""
    rows = list(rows)
    used = [k for k in range(len(header)) if any(row[k] for row in rows)]

    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag} {_CELL}>{_text(cells[k])}</{tag}>" for k in used) + "</tr>"

    body = "\n".join(line("td", row) for row in rows)
    top = f"<thead>{line('th', header)}</thead>" if any(header) else ""
    return f"<table>{top}<tbody>\n{body}\n</tbody></table>" if rows else ""


def folded(title: str, html: str) -> str:
    return f"<details><summary>{_text(title)}</summary>{html}</details>"
