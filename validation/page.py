"""The report as one HTML page that needs no other file. All text passes through `escape`."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources

from y4s.validation.findings import ReportTable, Section
from y4s.validation.report import Check, Report

_CLASSES = {"pass": "pass", "FAIL": "fail", "too few events": "open", "not judged": "open"}


def render(report: Report, images: Mapping[str, bytes]) -> str:
    """`images` has each figure's PNG under its name; figures without one are left out."""
    title = f"Validation of {report.detector}"
    style = (resources.files("y4s.validation") / "data" / "page.css").read_text(encoding="utf-8")
    links = (f'<a href="#part{i}">{escape(part.title)}</a>' for i, part in enumerate(report.sections))
    body = [
        _tag("h1", title),
        _tag("p", "The Δt resolution study of Tajima et al. (hep-ex/0301026), repeated on y4s samples."),
        _tag("p", report.summary, f"summary {'pass' if report.passed else 'fail'}"),
        *(_tag("p", note, "note") for note in report.notes),
        f"<nav>{' '.join(links)}</nav>",
        _overview(report),
        *(_section(number, part, report, images) for number, part in enumerate(report.sections)),
        _inputs(report),
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_tag('title', title)}\n<style>\n{style}</style>\n</head>\n<body>\n"
        + "\n".join(body)
        + "\n</body>\n</html>\n"
    )


def _tag(name: str, text: str, classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def _grid(header: Sequence[str], rows: Iterable[str], caption: str = "", classes: str = "") -> str:
    top = (
        (_tag("caption", caption) if caption else "")
        + "<tr>"
        + "".join(_tag("th", h) for h in header)
        + "</tr>"
    )
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="scroll"><table class="{classes}">{top}\n{body}</table></div>'


def _table(table: ReportTable) -> str:
    return _grid(
        table.header, ("".join(_tag("td", cell) for cell in row) for row in table.rows), table.caption
    )


def _checks(checks: Sequence[Check], reference: str, caption: str = "") -> str:
    def row(check: Check) -> str:
        label, *cells, verdict = check.cells
        uses = _tag("small", f"Uses {check.quantity.uses}") if check.quantity.uses else ""
        middle = "".join(_tag("td", cell) for cell in cells)
        return f"<td>{escape(label)}{uses}</td>{middle}{_tag('td', verdict, _CLASSES[verdict])}"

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
        + (_tag("p", legend, "note") if report.published else "")
        + _checks(failed, "Expected", "Other checks that fail")
    )


def _section(number: int, section: Section, report: Report, images: Mapping[str, bytes]) -> str:
    checks = [report.judged[quantity.name] for quantity in section.quantities]
    parts = [_tag("h2", section.title), _tag("p", section.text), _checks(checks, "Published or expected")]
    parts += map(_table, section.tables)
    for plot in (plot for plot in section.plots if plot.name in images):
        source = "data:image/png;base64," + base64.b64encode(images[plot.name]).decode()
        caption = f"{_tag('b', plot.title + '.')} {escape(plot.caption)} {_tag('code', plot.name + '.pdf')}"
        image = f'<img alt="{escape(plot.title)}" src="{source}">'
        parts.append(f"<figure>{image}<figcaption>{caption}</figcaption></figure>")
    return f'<section id="part{number}">\n' + "\n".join(parts) + "\n</section>"


def _inputs(report: Report) -> str:
    inputs = dict(report.inputs)
    samples = inputs.pop("samples", [])
    cells = [
        [f"{v:,}" if k in ("generated", "selected") else str(v) for k, v in row.items()] for row in samples
    ]
    table = _table(ReportTable("", [key.capitalize() for key in samples[0]], cells)) if samples else ""
    settings = _tag("pre", json.dumps(inputs, indent=2, ensure_ascii=False))
    details = f"<details><summary>Version and settings</summary>{settings}</details>"
    return f"<section><h2>Samples</h2>\n{table}\n{details}</section>"
