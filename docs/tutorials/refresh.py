"""Run tutorials at full size, and renew their printed output, their figures and their notebooks.

    python docs/tutorials/refresh.py [--no-run] [PAGE.md ...]

A page is the source. Each `python` block is a cell, and a `text` block right after it gets what it prints.
With --no-run, only the notebooks are written.
"""

import contextlib
import io
import json
import re
import sys
import tempfile
from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).resolve().parent
CELL = re.compile(r"```python\n(?P<code>.*?)```\n(?P<output>\n```text\n.*?```\n)?", re.DOTALL)
FIGURE = re.compile(r"!\[.*?\]\(\.\./figures/(.*?)\)\n")


def notebook_of(page):
    """Without the outputs and figures, which running it gives."""
    cells = []
    for place, text in enumerate(CELL.split(FIGURE.sub("", page.read_text("utf-8")))):
        kind = ("markdown", "code", None)[place % 3]
        if kind and text.strip():
            cell = {"cell_type": kind, "id": str(place), "metadata": {}}
            cell["source"] = text.strip("\n").splitlines(keepends=True)
            cells.append(cell | ({"execution_count": None, "outputs": []} if kind == "code" else {}))
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def save_small(picture, target):
    Image.open(picture).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def run(page):
    names = {}

    def with_output(cell):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(cell["code"], names)
        output = f"\n```text\n{printed.getvalue().rstrip()}\n```\n" if printed.getvalue() else ""
        return f"```python\n{cell['code']}```\n{output}"

    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
        text = CELL.sub(with_output, page.read_text("utf-8"))
        for name in FIGURE.findall(text):
            save_small(name, FOLDER.parent / "figures" / name)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:] if name != "--no-run"] or FOLDER.glob("*.md"):
        if "--no-run" not in sys.argv:
            run(page)
        content = json.dumps(notebook_of(page), indent=1, ensure_ascii=False)
        page.with_suffix(".ipynb").write_text(content + "\n", "utf-8")
