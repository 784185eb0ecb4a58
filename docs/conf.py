"""The manual as a site: `make docs`. The pages are plain Markdown; what only a site needs is added here."""

import re
from pathlib import Path

import y4s

project, release = "y4s", y4s.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_copybutton"]
source_suffix = {".md": "markdown"}
html_theme, html_title = "furo", f"y4s {release}"
html_static_path, html_css_files = ["site.css"], ["site.css"]
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3  # named as GitHub names them
smartquotes = False  # it would turn the -- of an option into a dash
highlight_language, default_role = "none", "code"
autodoc_typehints, autodoc_member_order, autodoc_preserve_defaults = "none", "bysource", True
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"

ROOT = Path(__file__).parents[1]
_MEMBERS = "   :members:\n   :undoc-members:\n   :exclude-members: model_config, dtype\n"
_API_ROW = re.compile(r"^\| `(y4s\.[\w.]+)` \|", re.MULTILINE)
_OPTION = re.compile(r"(\w+(?:, \w+)*)(?: {2,}|: )(\S.*)")


def with_docstrings(page):
    """After each table of api.md, the full entries of its names."""

    def entry(name):
        found = y4s
        for part in name.split(".")[1:]:
            found = getattr(found, part)
        if not isinstance(found, type):
            return f".. autofunction:: {name}\n"
        members = "" if issubclass(found, BaseException) else _MEMBERS
        return f".. autoclass:: {name}\n{members}"

    sections = []
    for section in re.split(r"^(?=## )", page, flags=re.MULTILINE):
        entries = "\n".join(map(entry, _API_ROW.findall(section)))
        linked = _API_ROW.sub(r"| {py:obj}`\1` |", section)
        sections.append(linked + (f"\n```{{eval-rst}}\n{entries}```\n\n" if entries else ""))
    return "".join(sections)


def menu_of(readme):
    """The README's table of pages, with a caption for each row."""
    trees = []
    for caption, links in re.findall(r"^\| \*\*(.+?)\*\* \|(.*)", readme, re.MULTILINE):
        pages = "\n".join(f"{title} <{page}>" for title, page in re.findall(r"\[(.+?)\]\((.+?)\.md\)", links))
        trees.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{pages}\n```\n")
    return "".join(trees)


def complete(app, name, source):
    if name in ("index", "changelog"):
        text = (ROOT / ("README.md" if name == "index" else "CHANGELOG.md")).read_text("utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        source[0] = text + menu_of(text)
    elif name == "api":
        source[0] = with_docstrings(source[0])


def as_rst(app, what, name, obj, options, lines):
    """Docstrings are plain text, with the options in two columns. Those become definition lists."""
    converted, in_list = [], False
    for line in lines:
        line = re.sub(r"`[^`]*`|([*|]|_\b)", lambda found: "\\" + found[1] if found[1] else found[0], line)
        if option := _OPTION.fullmatch(line):
            converted += ["", f"`{option[1]}`", f"    {option[2]}"]
        else:
            converted.append(f"    {line.strip()}" if in_list and line.startswith(" ") else line)
        in_list = bool(option) or (in_list and line.startswith(" "))
    lines[:] = converted


def setup(app):
    app.connect("source-read", complete)
    app.connect("autodoc-process-docstring", as_rst)
