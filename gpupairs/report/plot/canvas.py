"""What all the plots share: their axes, their look, and their inputs."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gpupairs.data.cleaning import CleanPrices, patch_prices
from gpupairs.data.groups import group_names
from gpupairs.data.history import History
from gpupairs.data.names import column_positions
from gpupairs.data.reading import as_table
from gpupairs.data.universe import load_universe
from gpupairs.errors import InputError, listing

#: A matplotlib Axes, or an array of them. matplotlib is imported only when something is drawn.
Axes: TypeAlias = Any

GREY, LONG, SHORT = "0.6", "tab:green", "tab:red"
_MAX_PANELS = 12
_MAX_LEGEND = 12
_LABEL_LENGTH = 56
#: Finding the best place for a legend among more points than this takes longer than drawing them.
_MANY_POINTS = 5_000


def panels(
    ax: Axes, count: int = 1, *, columns: int = 2, size: tuple[float, float] = (7, 3.6), **kind: Any
) -> np.ndarray:
    """The user's axes, or that many new ones, as a flat array. `size` is that of a single panel, in inches."""
    if ax is not None:
        given = np.ravel(np.array(ax, dtype=object))
        if len(given) < count:
            raise InputError(f"this plot has {count} panels, and ax has {len(given)}; pass that many, or none")
        return given[:count]
    from matplotlib import pyplot

    columns = min(columns, count)
    rows, shrink = -(-count // columns), 1 if count == 1 else 0.8
    figure = pyplot.figure(figsize=(size[0] * columns * shrink, size[1] * rows * shrink), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1, **kind) for k in range(count)], dtype=object)


def drawn(axes: np.ndarray) -> Axes:
    """What a plot returns."""
    return axes[0] if len(axes) == 1 else axes


def text(*names: object) -> str:
    """Users' names as a label, cut to a length that fits. A dollar sign would start a formula."""
    whole = [str(part) for name in names for part in (name if isinstance(name, tuple) else [name])]
    most = max(_LABEL_LENGTH // max(len(whole), 1), 8)
    return ", ".join(name if len(name) <= most else f"{name[: most - 1]}…" for name in whole).replace("$", r"\$")


def finish(ax: Axes, title: str = "", x: str = "", y: str = "", *, percent: bool = False) -> Axes:
    """Label the axes, and give them the common look."""
    from matplotlib import dates, ticker

    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title, loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    if isinstance(locator := ax.xaxis.get_major_locator(), dates.AutoDateLocator):
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    if percent:
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return ax


def lines(ax: Axes, table: pd.DataFrame) -> None:
    """A line for each column, with a legend unless there are many."""
    few = table.shape[1] <= _MAX_LEGEND
    handles = ax.plot(table.index, table.to_numpy(), linewidth=1.1 if few else 0.6) if table.size else []
    if few and handles:
        legend(ax, handles, list(map(text, table.columns)), fontsize="small", ncols=1 + len(handles) // 7)


def legend(ax: Axes, *entries: Any, **style: Any) -> None:
    """A legend without a frame, for what has been drawn so far."""
    crowded = sum(len(line.get_xdata()) for line in ax.lines) > _MANY_POINTS
    ax.legend(*entries, **{"frameon": False, "loc": "upper left" if crowded else "best"} | style)


def some_groups(groups: Any, most: int = _MAX_PANELS) -> np.ndarray:
    """The names of the first few groups. A flat list of names, or a row of a selection, is one group."""
    if isinstance(groups, pd.Series):
        groups = groups.to_frame().T
    elif isinstance(groups, list | tuple | pd.Index) and len(groups) and not pd.api.types.is_list_like(groups[0]):
        groups = [groups]
    names = group_names(groups, 2, 12)[:most]
    if not len(names):
        raise InputError("there is no group to plot")
    return names


def cleaned(prices: Any) -> CleanPrices:
    """Clean once, with one warning, for a plot that makes several calls."""
    return load_universe(prices, min_assets=2, min_bars=2).clean


def prices_of(prices: Any, names: Iterable[Any]) -> pd.DataFrame:
    """Those assets' prices without their bad ticks, over the rows where they all have one."""
    history = History(prices.prices, prices.options) if isinstance(prices, CleanPrices) else History.of(prices)
    columns = column_positions(history.table, np.array(list(names), dtype=object))
    table = patch_prices(history.table.iloc[:, columns], history.settings).dropna()
    if len(table) < 3:
        raise InputError(f"{text(*table.columns)} have hardly any dates in common")
    return table


def one_series(values: Any, column: Any = None) -> pd.Series:
    """A Series, or one column of a table: by default the first. A column may be a group, as in `some_groups`."""
    table = as_table(
        values if np.ndim(values) == 2 else pd.Series(values).to_frame(getattr(values, "name", None) or "")
    )
    if table.empty:
        raise InputError("there is nothing to plot")
    if pd.api.types.is_list_like(column):
        column = tuple(some_groups(column)[0])
    if column is not None and column not in list(table.columns):
        raise InputError(f"there is no column {column!r}; there are {listing(table.columns, 3)}")
    return table.iloc[:, 0 if column is None else list(table.columns).index(column)]
