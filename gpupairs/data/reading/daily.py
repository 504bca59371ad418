"""Whether stamps are of daily bars, and of which trading dates."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpupairs.data.reading.dates import Stamps
from gpupairs.errors import InputError

# Bars this far apart are daily or slower, even across a clock change or an early close.
_DAILY_GAP = np.timedelta64(20, "h")
# Midnight at an exchange east of Greenwich is the day before in UTC, from this hour on (Auckland's).
_EARLIEST_EASTERN_MIDNIGHT = 11
_EASTERN_ZONES = (
    "Asia/Tokyo Asia/Shanghai Asia/Kolkata Europe/Berlin Europe/London Australia/Sydney Australia/Brisbane "
    "Pacific/Auckland Asia/Seoul Asia/Bangkok Asia/Dhaka Asia/Kathmandu Asia/Karachi Asia/Dubai Asia/Tehran "
    "Asia/Riyadh Asia/Jerusalem Europe/Moscow Europe/Istanbul Europe/Athens Africa/Cairo "
    "Africa/Johannesburg Africa/Lagos"
)
# From this hour in UTC it is morning in Auckland and Sydney, and every market that trades on Sunday has closed.
_EASTERN_MORNING = 20
# Riyadh closes at this hour in UTC from Sunday to Thursday, which is also midnight in Auckland's winter.
_RIYADH_CLOSE = 12
# Exchanges hold the odd session at a weekend, but fewer than one in this many weeks.
_WEEKS_PER_EXCEPTION = 10
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6


def to_instants(index: pd.DatetimeIndex) -> NDArray[np.datetime64]:
    """The stamps as an array, in UTC if they have a zone."""
    return np.asarray(index if index.tz is None else index.tz_convert(None))


def is_daily(instants: NDArray[np.datetime64]) -> bool | None:
    """Whether bars are a day or more apart as a rule, or None if there are too few to tell."""
    gaps = np.diff(np.sort(instants))
    gaps = gaps[gaps > np.timedelta64(0, "s")]
    return bool(2 * np.count_nonzero(gaps >= _DAILY_GAP) > len(gaps)) if len(gaps) else None


def trading_dates(stamps: Stamps, timezone: str | None) -> pd.DatetimeIndex:
    """The date of each daily bar, on the source's own clock or in `timezone`."""
    index, clock = stamps.index, stamps.clock
    if clock is None:
        return index if index.is_normalized else index.normalize()
    utc = index.tz_convert(None) if index.tz is not None else index
    if utc.is_normalized:  # Plain dates, which some program took for UTC and showed in its own zone.
        return utc
    if timezone is None and (clock == utc).all():
        timezone = _infer_timezone(utc)
    return (clock if timezone is None else _on_clock(utc, timezone)).normalize().rename(index.name)


def _on_clock(utc: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    return utc.tz_localize("UTC").tz_convert(timezone).tz_localize(None)


def _infer_timezone(utc: pd.DatetimeIndex) -> str | None:
    """The eastern zone whose midnights these daily stamps are, or None if their dates in UTC are the right ones."""
    late = utc[utc.hour >= _EARLIEST_EASTERN_MIDNIGHT].unique()
    days = np.bincount(late.day_of_week, minlength=7)
    weekends, weekends_if_moved = days[_SATURDAY] + days[_SUNDAY], days[_FRIDAY] + days[_SATURDAY]
    if late.empty or _WEEKS_PER_EXCEPTION * weekends < weekends_if_moved:
        return None
    if days[_SATURDAY] and 7 * len(late) > 6 * ((late.max() - late.min()).days + 1):
        return None  # A market that never closes.

    zone = next((zone for zone in _EASTERN_ZONES.split() if _on_clock(utc, zone).is_normalized), None)
    opens_on_sunday = _WEEKS_PER_EXCEPTION * weekends_if_moved < weekends
    if zone is None and not (opens_on_sunday and late.hour.min() >= _EASTERN_MORNING):
        return None
    # A full week from Sunday to Thursday is an eastern Monday to Friday.
    if zone and opens_on_sunday and days[:_FRIDAY].all() and not (late.hour == _RIYADH_CLOSE).all():
        return zone
    raise InputError(
        f"nothing shows whether the daily bar at {late[0]} UTC is of that date or of the next, as it is further east; "
        f"give read_prices the market's zone, such as timezone={zone or 'Australia/Sydney'!r}, or timezone='UTC' "
        "to keep the date (--timezone)"
    )
