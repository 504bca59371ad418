"""One self-contained HTML page: no script, no link, and every picture inside it."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from gpupairs import __version__
from gpupairs.data.calendar import spell_extent
from gpupairs.data.cleaning import CleanPrices

MAX_ROWS = 500
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: white }
body { max-width: 72em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
div { overflow: auto; max-height: 30em }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 2px 10px; text-align: right; white-space: nowrap; border: none }
thead th { position: sticky; top: 0; background: #e8e8e8 }
tbody tr:nth-child(even) { background: #f6f6f6 }
img { max-width: 100% }
"""


class Page:
    """Sections, added in order. All text is escaped."""

    def __init__(self, title: str) -> None:
        self._title = html.escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        """Start a section."""
        self._parts.append(f"<h2>{html.escape(text)}</h2>")

    def text(self, text: str) -> None:
        """A paragraph."""
        self._parts.append(f"<p>{html.escape(text)}</p>")

    def table(self, table: pd.DataFrame, *, index: bool = False) -> None:
        """Its first `MAX_ROWS` rows."""
        if len(table):
            shown = table.head(MAX_ROWS).to_html(index=index, border=0, na_rep="", float_format="{:,.5g}".format)
            self._parts.append(f"<div>{shown}</div>")
        if len(table) > MAX_ROWS:
            self.text(f"The first {MAX_ROWS} of {len(table):,} rows.")

    def plot(self, draw: Callable[..., Any], *arguments: Any, panels: int = 1, **options: Any) -> None:
        """One of `gp.plot`'s, on a figure that needs no screen."""
        from matplotlib.figure import Figure

        columns = min(panels, 2)
        rows = -(-panels // columns)
        figure = Figure((5.6 * columns, 3 * rows) if panels > 1 else (9, 4), layout="constrained")
        draw(*arguments, ax=[figure.add_subplot(rows, columns, k + 1) for k in range(panels)], **options)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables still show such names
            figure.savefig(picture := io.BytesIO(), format="png", dpi=100)
        source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
        self._parts.append(f'<p><img alt="{draw.__name__.replace("_", " ")}" src="{source}"></p>')

    def data(self, clean: CleanPrices) -> None:
        """What was read, and what cleaning changed."""
        self.heading("Data")
        self.text(f"Read {spell_extent(clean.raw)}. Kept {spell_extent(clean.prices)}.")
        self.text(f"Cleaning: {clean.summary}.")
        self.table(clean.report.fillna({"asset": ""}))

    def settings(self, settings: Mapping[str, object]) -> None:
        """The options of the run."""
        self.heading("Settings")
        values = [", ".join(map(str, each)) if isinstance(each, list) else str(each) for each in settings.values()]
        self.table(pd.DataFrame({"option": list(settings), "value": values}))

    def html(self) -> str:
        """The whole page."""
        head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{self._title}</title>'
        body = "\n".join([*self._parts, f"<p><small>gpupairs {__version__}</small></p>"])
        head += f"<style>{_STYLE}</style>"
        return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
