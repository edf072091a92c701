"""The report as HTML: no script, and nothing fetched."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from varsel.output import PathLike, write_text
from varsel.show.cells import visible
from varsel.show.html import STYLE
from varsel.show.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LAYOUT = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2329; background: #fff;
       max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 4rem }
h1, h3, p { overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #cfd6dc }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem }
a { color: #1f5f99 }
table { font-size: .9rem }
tbody th { white-space: nowrap }
tbody tr:nth-child(even) { background: #f4f6f8 }
@media (max-width: 50rem) {
  table:has(thead) { width: max-content }
  td { max-width: 26em }
}
figure { margin: 1.2rem 0; overflow-x: auto }
img { display: block; max-width: 100% }
.opening p { font-size: 1.05rem }
.opening .notice { font-size: .95rem }
@media print {
  body { font-size: 10pt; max-width: none; padding: 0 }
  nav { display: none }
  h2, .caption { break-after: avoid }
  figure, tr { break-inside: avoid }
  table, table:has(thead) { font-size: 8pt; width: auto }
  .varsel th, .varsel td { padding: .15em .4em }
  .varsel .scroll { overflow: visible }
  img { min-width: 0 !important; max-height: 45vh }
}
"""


class Section(NamedTuple):
    title: str
    page: Page
    figures: Sequence["Figure"] = ()


@dataclass(frozen=True, repr=False)
class Report:
    """A finished report.

    Attributes
    ----------
    html
        The whole page.
    summary
        Its opening: the finding in plain words, and every caution.
    methods
        Its methods paragraph.
    """

    html: str
    summary: Page
    methods: str

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the page, unless `path` is one of `inputs`."""
        write_text(path, self.html, inputs)

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" width="100%" height="700"></iframe>'


def document(title: str, summary: Page, sections: Sequence[Section]) -> str:
    title = escape(visible(title))
    links = "".join(f'<a href="#{_anchor(section)}">{section.title}</a>' for section in sections)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{STYLE}{_LAYOUT}</style>
</head>
<body>
<h1>{title}</h1>
<div class="opening">{summary.html()}</div>
<nav>{links}</nav>
{"".join(map(_section, sections))}</body>
</html>
"""


def _anchor(section: Section) -> str:
    return section.title.lower().replace(" ", "-")


def _section(section: Section) -> str:
    body = "\n".join([section.page.html(), *map(_image, section.figures)])
    return f'<section id="{_anchor(section)}">\n<h2>{section.title}</h2>\n{body}\n</section>\n'


def _image(figure: "Figure") -> str:
    """On a narrow screen it shrinks only while it is legible, and then scrolls."""
    from matplotlib import rc_context

    drawing = io.BytesIO()
    # The browser sets the text, so a letter that matplotlib's fonts lack is no loss.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "varsel"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    data = base64.b64encode(drawing.getvalue()).decode()
    return (
        f'<figure><img alt="{escape(figure.get_suptitle())}" '
        f'style="min-width: {0.53 * figure.get_figwidth():.1f}in" '
        f'src="data:image/svg+xml;base64,{data}"></figure>'
    )
