"""Plots of selected groups."""

import os
from typing import Any

import pandas as pd

from gpupairs.backend import DeviceName
from gpupairs.data.reading import read_table
from gpupairs.errors import InputError, listing
from gpupairs.report.plot.canvas import GREY, Axes, cleaned, drawn, finish, lines, panels, prices_of, some_groups, text
from gpupairs.selection.partners.select import METHODS, select_partners
from gpupairs.stats.ranking import ranks


def cumulative_returns(prices: Any, groups: Any, *, ax: Axes = None) -> Axes:
    """A panel for one group, or for each of the first twelve."""
    names = some_groups(groups)
    axes = panels(ax, len(names))
    for panel, group in zip(axes, names, strict=True):
        table = prices_of(prices, group)
        lines(panel, table / table.iloc[0] - 1)
        finish(panel, text(*group), y="cumulative return", percent=True)
    return drawn(axes)


def normalised_prices(prices: Any, pairs: Any, *, ax: Axes = None) -> Axes:
    """Prices over their first value, with the gap shaded, for one pair or each of the first twelve."""
    names = some_groups(pairs)
    axes = panels(ax, len(names))
    for panel, pair in zip(axes, names, strict=True):
        table = prices_of(prices, pair)
        table = table / table.iloc[0]
        lines(panel, table)
        panel.fill_between(table.index, table.min(axis=1), table.max(axis=1), color=GREY, alpha=0.2, linewidth=0)
        finish(panel, text(*pair), y="price over the first")
    return drawn(axes)


def rank_scatter(prices: Any, group: Any, *, device: DeviceName = "auto", ax: Axes = None) -> Axes:
    """The ranks of each partner's returns against the target's. Perfect partners would lie on the diagonal."""
    [panel], table = panels(ax, size=(4.8, 4.6)), prices_of(prices, some_groups(group)[0])
    u = ranks(table.pct_change().iloc[1:], device=device)
    dots = [panel.scatter(u.iloc[:, 0], column, s=7, alpha=0.6, linewidths=0) for _, column in u.iloc[:, 1:].items()]
    panel.legend(dots, map(text, u.columns[1:]), fontsize="small", markerscale=2, loc="upper left")
    panel.axline((0, 0), (1, 1), color="black", linewidth=0.8)
    panel.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    return finish(panel, "Ranks of returns", text(u.columns[0]), "partner" if len(dots) > 1 else text(u.columns[1]))


def methods(prices: Any, target: Any, *, device: DeviceName = "auto", ax: Axes = None) -> Axes:
    """The target with the partners that each of the four methods chooses."""
    axes, clean = panels(ax, len(METHODS)), cleaned(prices)
    for panel, method in zip(axes, METHODS, strict=True):
        found = select_partners(clean, method, targets=[target], device=device)
        cumulative_returns(clean, found, ax=panel)
        panel.set_title(f"{method}: {found['score'][0]:.4g}", loc="left", fontsize="medium")
    return axes


def sector_table(groups: Any, sectors: Any, *, ax: Axes = None) -> Axes:
    """The name, sector and sub-industry of each member of the first four groups, from a table or a file.

    The assets' names are in its index or its first column.
    """
    names = some_groups(groups, 4)
    table = read_table(sectors) if isinstance(sectors, str | os.PathLike) else pd.DataFrame(sectors)
    if not table.index.isin(names.ravel()).any():
        table = table.set_index(table.columns[0])
    if not table.index.isin(names.ravel()).any():
        raise InputError(f"the table of sectors has none of {listing(names[0])} in its index or first column")
    table = table[~table.index.duplicated()]
    wanted = table.filter(regex="(?i)name|security|company|sector|industry")
    rows = (table if wanted.empty else wanted).reindex(names.ravel())
    rows = rows.astype(object).fillna("").reset_index(names="asset")
    [panel] = panels(ax, size=(9, 0.27 * (len(rows) + 1)))
    shades = [["0.93" if row // names.shape[1] % 2 else "white"] * rows.shape[1] for row in range(len(rows))]
    cells, header = rows.map(text).to_numpy(), [text(column) for column in rows]
    grid = panel.table(cells, shades, "left", colLabels=header, colLoc="left", bbox=(0, 0, 1, 1))
    grid.auto_set_column_width(range(rows.shape[1]))
    for (row, _), cell in grid.get_celld().items():
        cell.set(edgecolor="0.85")
        cell.set_text_props(fontweight="bold" if row == 0 else "normal")
    panel.set_axis_off()
    return panel
