"""The manual as a site: uv run sphinx-build --fail-on-warning docs site"""

from importlib import metadata

project = "varsel"
release = metadata.version("varsel")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = f"varsel {release}"
html_show_copyright = False
myst_heading_anchors = 4
default_role = "literal"
smartquotes = False

autoclass_content = "both"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_default_options = {"members": True}
napoleon_use_ivar = True
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

# These are shared between the package's own modules, and are not meant for users.
INTERNAL = {"of", "page", "body", "subset", "layout", "shown_columns", "column_names", "outcome_on"}


def hidden(app, what, name, target, skip, options):
    """scikit-learn adds its own set_*_request methods to each estimator."""
    return skip or name in INTERNAL or name.endswith("_request")


def plain_bars(app, what, name, target, options, lines):
    """In a docstring |t| is an absolute value, and not a substitution."""
    lines[:] = [line.replace("|t|", r"\|t\|") for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", plain_bars)
    app.connect("autodoc-skip-member", hidden)
