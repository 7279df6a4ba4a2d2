"""Builds the manual as a site: `make docs`. Its source is the whole repository, for the README."""

from pathlib import Path

import maxmargin

project, release = "maxmargin", maxmargin.__version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "examples/README.md"]
templates_path, exclude_patterns = [str(Path(__file__).parent / "templates")], ["docs/templates"]
extensions = ["myst_parser", "sphinx.ext.autosummary", "numpydoc"]
html_theme, html_title = "furo", "maxmargin"
myst_heading_anchors, smartquotes = 3, False

default_role = "code"  # Docstrings put code in single backticks, as Markdown does.
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Each parameter is described, in order, with its type, and none that does not exist.
numpydoc_validation_checks = {"PR01", "PR02", "PR03", "PR04", "PR07", "PR10", "GL06", "GL07"}
# A method's parameters are those of scikit-learn's conventions, and its summary says what differs.
numpydoc_validation_exclude = {r"\.[A-Z]\w+\.(?!fit$)\w+$", r"\.Structure$"}


def skip_foreign(app, what, name, member, skip, options):
    """scikit-learn's own methods are in its manual. Fitted attributes are in the class's list."""
    is_ours = str(getattr(member, "__module__", "")).startswith("maxmargin")
    return skip or (what == "class" and not (is_ours and callable(member)))


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
