"""A report's folder. It may hold the user's own files, but never parts of two reports."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, option
from y4s.core.output_files import behind_links, check_writable, complete_or_absent, remove
from y4s.validation.findings import Plot
from y4s.validation.page import render
from y4s.validation.report import Report

PAGE, RESULTS, PARAMETERS = "index.html", "results.json", "resolution.toml"
_FILES = "y4s_report_files"  # the key in results.json under which a report lists what it wrote


def _earlier_files(folder: Path) -> set[str]:
    """What an earlier report in this folder wrote, and is still there."""
    try:
        listed = set(json.loads((folder / RESULTS).read_text(encoding="utf-8"))[_FILES])
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return set()
    return {path.name for path in folder.iterdir() if path.name in listed and path.is_file()}


def check_folder(folder: Path, force: bool, names: tuple[str, ...] = (PAGE, RESULTS, PARAMETERS)) -> None:
    """Refuse a folder now, rather than after the work is done."""
    nearest = next(path for path in (folder, *behind_links(folder).parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; a report needs a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write the report: the folder {nearest} is read-only.")
    earlier = _earlier_files(folder)
    if earlier and not force:
        raise InputError(f"{folder} holds an earlier report. Use {option('force', True)} to replace it.")
    for name in names:
        if name not in earlier and (folder / name).exists():
            raise InputError(
                f"{folder / name} is no part of a y4s report and would be lost. Give another folder."
            )
    for name in earlier:
        check_writable(folder / name, force)


def write_report(
    report: Report, folder: Path, force: bool, figures: bool, progress: Callable[[str], None]
) -> None:
    plots = [plot for section in report.sections for plot in section.plots] if figures else []
    if plots:
        progress("Drawing the figures")
    files = {PARAMETERS: report.resolution.save}
    write_folder(folder, force, report.to_dict(), plots, files, lambda images: render(report, images))


def write_folder(
    folder: Path,
    force: bool,
    numbers: dict[str, Any],
    plots: Sequence[Plot],
    files: Mapping[str, Callable[[Path], None]],
    page: Callable[[Mapping[str, bytes]], str],
) -> None:
    """Everything is written aside first, so that an interrupted run leaves the earlier report whole.

    `files` has what writes each further file, and `page` gets each figure's PNG under its name.
    """
    behind_links(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=folder) as temporary:
        aside, images = Path(temporary), {}
        if plots:
            from y4s.validation.drawing import save

            images = {plot.name: save(plot, aside)[0].read_bytes() for plot in plots}
        for name, write in files.items():
            write(aside / name)
        # The list of files comes first and the page last, so that a kill in between leaves no stray file.
        names = RESULTS, *sorted(path.name for path in aside.iterdir()), PAGE
        results = json.dumps(numbers | {_FILES: names}, indent=1)
        (aside / RESULTS).write_text(results + "\n", encoding="utf-8")
        (aside / PAGE).write_text(page(images), encoding="utf-8")

        check_folder(folder, force, names)
        for name in sorted(_earlier_files(folder) - {RESULTS}, key=lambda name: name != PAGE):
            remove(behind_links(folder / name) if name in names else folder / name)
        for name in names:
            with complete_or_absent(folder / name, overwrite=True) as partial:
                shutil.move(aside / name, partial)
