"""The report as one HTML page that needs no other file. All text passes through `escape`."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources

from y4s.validation.findings import Plot, ReportTable, Section
from y4s.validation.report import Check, Report

_CLASSES = {"pass": "pass", "FAIL": "fail", "too few events": "open", "not judged": "open"}


def render(report: Report, images: Mapping[str, bytes]) -> str:
    """`images` has each figure's PNG under its name; figures without one are left out."""
    links = (f'<a href="#part{i}">{escape(part.title)}</a>' for i, part in enumerate(report.sections))
    body = [
        element("p", "The Δt resolution study of Tajima et al. (hep-ex/0301026), repeated on y4s samples."),
        element("p", report.summary, f"summary {'pass' if report.passed else 'fail'}"),
        *(element("p", note, "note") for note in report.notes),
        f"<nav>{' '.join(links)}</nav>",
        _overview(report),
        *(_section(number, part, report, images) for number, part in enumerate(report.sections)),
        _inputs(report),
    ]
    return document(f"Validation of {report.detector}", body)


def document(title: str, body: Iterable[str]) -> str:
    style = (resources.files("y4s.validation") / "data" / "page.css").read_text(encoding="utf-8")
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{element('title', title)}\n<style>\n{style}</style>\n</head>\n<body>\n"
        + "\n".join([element("h1", title), *body])
        + "\n</body>\n</html>\n"
    )


def element(name: str, text: str, classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def _grid(header: Sequence[str], rows: Iterable[str], caption: str = "", classes: str = "") -> str:
    top = (
        (element("caption", caption) if caption else "")
        + "<tr>"
        + "".join(element("th", h) for h in header)
        + "</tr>"
    )
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="scroll"><table class="{classes}">{top}\n{body}</table></div>'


def table_of(table: ReportTable) -> str:
    return _grid(
        table.header, ("".join(element("td", cell) for cell in row) for row in table.rows), table.caption
    )


def figure_of(plot: Plot, png: bytes) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    caption = f"{element('b', plot.title + '.')} {escape(plot.caption)} {element('code', plot.name + '.pdf')}"
    image = f'<img alt="{escape(plot.title)}" src="{source}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def details(title: str, text: str) -> str:
    return f"<details>{element('summary', title)}{element('pre', text)}</details>"


def _checks(checks: Sequence[Check], reference: str, caption: str = "") -> str:
    def row(check: Check) -> str:
        label, *cells, verdict = check.cells
        uses = element("small", f"Uses {check.quantity.uses}") if check.quantity.uses else ""
        middle = "".join(element("td", cell) for cell in cells)
        return f"<td>{escape(label)}{uses}</td>{middle}{element('td', verdict, _CLASSES[verdict])}"

    header = "Quantity", "Ours", reference, "Off by", "", "Accepted", "Verdict"
    return _grid(header, map(row, checks), caption, "checks") if checks else ""


def _overview(report: Report) -> str:
    """What has a published figure, and whatever else failed."""
    checks = report.judged.values()
    first = [check for check in checks if check.is_published or check.band.published]
    failed = [check for check in report.with_verdict("FAIL") if check not in first]
    legend = (
        "Where several figures were published, the deviation is from the first. A figure is tuned if it "
        "was watched while the detector's parameters were chosen, and otherwise predicted."
    )
    return (
        _checks(first, "Published")
        + (element("p", legend, "note") if report.published else "")
        + _checks(failed, "Expected", "Other checks that fail")
    )


def _section(number: int, section: Section, report: Report, images: Mapping[str, bytes]) -> str:
    checks = [report.judged[quantity.name] for quantity in section.quantities]
    parts = [
        element("h2", section.title),
        element("p", section.text),
        _checks(checks, "Published or expected"),
    ]
    parts += map(table_of, section.tables)
    parts += (figure_of(plot, images[plot.name]) for plot in section.plots if plot.name in images)
    return f'<section id="part{number}">\n' + "\n".join(parts) + "\n</section>"


def _inputs(report: Report) -> str:
    inputs = dict(report.inputs)
    samples = inputs.pop("samples", [])
    cells = [
        [f"{v:,}" if k in ("generated", "selected") else str(v) for k, v in row.items()] for row in samples
    ]
    table = table_of(ReportTable("", [key.capitalize() for key in samples[0]], cells)) if samples else ""
    settings = details("Version and settings", json.dumps(inputs, indent=2, ensure_ascii=False))
    return f"<section><h2>Samples</h2>\n{table}\n{settings}</section>"
