import pandas as pd
import pytest

from gpupairs.data.reading import read_prices
from gpupairs.errors import InputError

DAYS = pd.to_datetime(["1962-12-28", "1999-01-04", "2024-01-31", "2024-02-01", "2024-05-02"])


@pytest.fixture
def read(save):
    def index(*cells, label="Date", **options):
        rows = [f'"{cell}",{n}.5' for n, cell in enumerate(cells)]
        return list(read_prices(save("\n".join([f"{label},A", *rows])), **options).index)

    return index


def stamps(*texts):
    return list(map(pd.Timestamp, texts))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y%m%d.0", "%Y-%b-%d", "%Y年%m月%d日", "%Y. %m. %d."),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d.%m.%y", "%a %d/%m/%Y"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%d%b%Y:00:00:00"),
        *("%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00.000Z", "%Y-%m-%d 00:00:00+09:00", "%Y-%m-%d 23:00:00-0500"),
        *("%m/%d/%Y 4:00 PM", "%d/%m/%Y 16:00:00 EST", "%d.%m.%Y 00:00:00.000 GMT+0100", "%Y%m%d 16:00:00"),
        *("%a, %d %b %Y 00:00:00 GMT", "%Y%m%dT160000Z", "%Y-%m-%d 00:00:00 UTC", "%Y-%m-%d 00:00:00-05"),
    ],
)
def test_spellings_of_a_date(spelling, read):
    assert read(*(day.strftime(spelling) for day in DAYS)) == list(DAYS)


@pytest.mark.parametrize(
    "cells",
    [
        ("1706659200", "1706745600"),
        ("1706659200000", "1706745600000000"),
        ("1706659200000000000", "1706745600000000000"),
        ("45322", "45323"),
        ("1/31/2024", "2024-02-01"),
        ("31st January 2024", "Feb. 1, 2024"),
    ],
)
@pytest.mark.parametrize("label", ["Date", ""])
def test_numbered_and_mixed_dates(cells, label, read):
    assert read(*cells, label=label) == stamps("2024-01-31", "2024-02-01")


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%b-%y"])
def test_months(spelling, read):
    months = pd.date_range("2019-11-01", periods=4, freq="MS")
    assert read(*months.strftime(spelling)) == list(months)


def test_day_or_month_first_needs_the_option_when_nothing_tells(read):
    cells = ("01/01/2024", "01/02/2024")
    with pytest.raises(InputError, match=r"'01/02/2024' has the day or the month first.*dayfirst="):
        read(*cells)
    assert read(*cells, dayfirst=True) == stamps("2024-01-01", "2024-02-01")
    assert read(*cells, dayfirst=False) == stamps("2024-01-01", "2024-01-02")


def test_dayfirst_leaves_iso_dates_alone(read):
    assert read("2024/01/02", "2024/01/03", dayfirst=True) == stamps("2024-01-02", "2024-01-03")


def test_a_two_digit_year_in_front_needs_the_format(read):
    cells = ("24/01/30", "24/01/31", "24/02/01")
    with pytest.raises(InputError, match=r"year first or last.*date_format="):
        read(*cells)
    assert read(*cells, date_format="%y/%m/%d") == stamps("2024-01-30", "2024-01-31", "2024-02-01")


def test_date_format_reads_any_spelling(read):
    assert read("2024M01", "2024M02", label="p", date_format="%YM%m") == stamps("2024-01-01", "2024-02-01")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (("31/01/2024", "02/13/2024"), {}, "two orders"),
        (("31/01/2024", "01/02/2024"), {"dayfirst": False}, "'31/01/2024'.*not a date with the month first"),
        (("2024-01-31", "2024-13-01"), {}, "'2024-13-01'.*not a date"),
        (("2024-13-01", "2024-01-02"), {}, "'2024-13-01'.*not a date"),
        (("2024-02-30", "2024-03-01"), {}, "'2024-02-30'.*not a date"),
        (("20240131", "2024021", "20240202"), {}, "'2024021'.*not a date"),
        (("31 Okt 2024", "30 Okt 2024"), {}, "'31 Okt 2024'.*date_format="),
        (("Jan-30", "Jan-31", "Feb-01", "Feb-02"), {}, "'Jan-30' may be a day without a year"),
        (("2024-01-30 09:30+01:00", "2024-01-30 09:35"), {}, "'2024-01-30 09:35' has no offset"),
        (("2024-01-31",), {"date_format": "%Q"}, "date_format '%Q' cannot be used"),
    ],
)
def test_bad_dates_are_refused(cells, options, message, read):
    with pytest.raises(InputError, match=message):
        read(*cells, **options)


@pytest.mark.parametrize("times", [("09:30", "09:35"), ("9:30:00", "9:35:00"), ("93000", "093500")])
def test_a_column_of_times_completes_the_dates(times, save):
    path = save("Date,Time,Close\n" + "".join(f"20240131,{time},1.5\n" for time in times))
    assert list(read_prices(path).index) == stamps("2024-01-31 09:30", "2024-01-31 09:35")


def test_intraday_bars_across_a_clock_change_stay_distinct(read):
    cells = ("2024-11-03 00:30:00-04:00", "2024-11-03 01:30:00-04:00", "2024-11-03 01:30:00-05:00")
    assert read(*cells) == list(pd.date_range("2024-11-03 04:30", periods=3, freq="h", tz="UTC"))
