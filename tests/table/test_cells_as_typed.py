"""What one column is read as, however people or programs spell its cells."""

import io
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numkern._table import Categories, Dates, Encoding, Numbers, may_be_codes, read_table

pytestmark = pytest.mark.filterwarnings("error")

COUNTS = np.arange(1, 41) * 37
DAYS = pd.Series(pd.date_range("2019-11-05", periods=60, freq="11D"))
MOMENTS = DAYS + pd.to_timedelta(np.arange(60) * 23, unit="min")


def table_of(cells, name="c"):
    is_frame = isinstance(cells, pl.DataFrame | pa.Table | pd.DataFrame)
    return read_table(cells if is_frame else pd.DataFrame({name: cells}))


def learned(cells, name="c", **options):
    table = table_of(cells, name)
    return Encoding.learn(table, np.ones(len(table)), np.ones(len(table)), **options)


def read(trained, given=None, **options):
    return learned(trained, **options).parse(table_of(trained if given is None else given))[:, 0]


def seconds(moments):
    return (moments - pd.Timestamp(0)).dt.total_seconds()


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        "{}%".format,
        "{} %".format,
        "${:,.2f}".format,
        "USD {:,}".format,
        "{}GB".format,
        "{} km/h".format,
        " {:+} ".format,
        "{:e}".format,
        "{:,}".format,
        lambda k: european(f"{k:,.2f} €"),
        lambda k: f"{k:,}".replace(",", "\xa0"),
        lambda k: f"{k} year{'s' * (k != 37)}",
        lambda k: {37: "<37", 1480: "1480+"}.get(k, str(k)),
        lambda k: "".join(chr(0xFF10 + int(digit)) for digit in str(k)),
        Decimal,
    ],
)
def test_numbers(spell):
    cells = [spell(k) for k in COUNTS.tolist()]
    assert_allclose(read(cells), COUNTS)
    assert_allclose(read(cells, COUNTS), COUNTS)
    assert_allclose(read(cells, cells[-1:]), COUNTS[-1:])


@pytest.mark.parametrize("spelling", ["-${}", "$-{}", "(${})", "\N{MINUS SIGN}${}"])
def test_debts(spelling):
    assert_allclose(read([spelling.format(k) for k in COUNTS]), -COUNTS)


def test_a_comma_before_three_digits_separates_thousands_and_any_other_is_decimal():
    assert_allclose(read([f"{k},250" for k in range(1, 30)])[:2], [1250, 2250])
    assert_allclose(read([f"{k},25" for k in range(1, 30)])[:2], [1.25, 2.25])
    assert_allclose(read([f"{k},25" for k in range(1, 30)], ["1,250"]), [1.25])


def test_typed_decimals_and_euros():
    assert_allclose(read([f"{k},25" for k in range(1, 30)], [Decimal("3.521")]), [3.521])
    assert_allclose(read([european(f"{k:,} €") for k in COUNTS]), COUNTS)


def test_durations_and_their_texts():
    spans = pd.Series(pd.to_timedelta(COUNTS, unit="D"))
    texts = spans.astype(str)
    assert_allclose(read(spans, texts), 86_400 * COUNTS)
    assert_allclose(read(texts, spans), COUNTS)
    assert_allclose(read(texts, ["36 hours", "1 days 12:00:00"]), 1.5)


def test_a_first_unit_at_prediction_is_named():
    with pytest.warns(UserWarning, match="Column 'c' of X had no unit .* 'kg'"):
        assert_allclose(read(COUNTS, ["45 kg"]), [45])


@pytest.mark.parametrize("gap", ["?", "N/A", "", " ", "null", "-", None, "#DIV/0!"])
def test_a_first_gap_at_prediction(gap):
    assert_array_equal(read(COUNTS, ["5", gap]), [5, np.nan])
    assert_array_equal(read(DAYS, ["1970-01-02", gap]), [86_400, np.nan])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{k} {'GB' if k % 2 else 'MB'}" for k in COUNTS], "different units"),
        ([f"{k}{',' if k % 2 else '.'}5" for k in COUNTS], "decimal commas and decimal points"),
        ([f"{k % 12 + 1:02}/{k // 12 + 1:02}/2021" for k in range(40)], "which number is the day"),
        ([*DAYS.dt.strftime("%d/%m/%Y"), *DAYS.dt.strftime("%m/%d/%Y")], "the day"),
        ([f"name {chr(65 + k)}" for k in range(40)], "hardly ever repeat"),
        ([*map(str, COUNTS), *["never", "always"] * 5], "'always', 'never' all count as missing"),
        ([*MOMENTS.dt.strftime("%c"), *MOMENTS[:9].dt.strftime("%c")], "convert it first"),
    ],
)
def test_a_column_that_cannot_be_settled_is_named(cells, cause):
    with pytest.warns(UserWarning, match="Column 'c' of X") as caught:
        learned(cells)
    assert cause in str(caught[0].message)


@pytest.mark.parametrize(
    ("trained", "given", "cause"),
    [
        ([f"{k} kg" for k in COUNTS], ["3 lb"], "but now '3 lb'"),
        ([f"{k}%" for k in COUNTS], [0.12, 0.5], "now shares"),
        ([f"{k}k" for k in COUNTS], [450_000], "without the 'k'"),
        ([f"{k:,}" for k in COUNTS], ["1,500", "2,5"], "but now '2,5'"),
        (COUNTS, ["3k"], "but now '3k'"),
        (COUNTS, DAYS, "but now dates"),
        (DAYS, COUNTS, "but now numbers"),
        (DAYS, ["03/04/2021"], "which number is the day"),
        (DAYS.dt.strftime("%d/%m/%Y"), ["12/31/2021"], "but now '12/31/2021'"),
        (MOMENTS, MOMENTS.dt.tz_localize("Asia/Tokyo"), "no time zone in training"),
        (MOMENTS, ["2021-03-04T10:00Z"], "no time zone in training"),
        (MOMENTS.dt.tz_localize("UTC"), MOMENTS, "a time zone in training"),
        (np.tile(10**17 + np.arange(4), 9), [1e17, np.nan], "lost their last digits"),
    ],
)
def test_a_batch_that_would_be_misread_is_refused(trained, given, cause):
    with pytest.raises(ValueError, match=f"Column 'c' of X .*{cause}"):
        read(trained, given)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%a %d-%b-%y"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
def test_dates(spelling, clock):
    moments = MOMENTS if clock else DAYS
    cells = moments.dt.strftime(spelling + clock)
    assert_array_equal(read(cells), seconds(moments))
    assert_array_equal(read(cells, cells[:1]), seconds(moments[:1]))  # alone, it shows no order
    assert_array_equal(read(cells, moments), seconds(moments))


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_times_in_any_unit_zone_and_frame(convert, unit):
    def frame(column):
        return convert(pd.DataFrame({"c": column.dt.as_unit(unit)}))

    assert_array_equal(read(MOMENTS, frame(MOMENTS)), seconds(MOMENTS))
    zoned = MOMENTS.dt.tz_localize("UTC")
    assert_array_equal(read(zoned, frame(zoned.dt.tz_convert("Asia/Tokyo"))), seconds(MOMENTS))
    spans = MOMENTS - DAYS
    assert_array_equal(read(frame(spans)), spans.dt.total_seconds())


def test_days_without_a_time():
    days = [date(2020, 1, 1), None, date(2020, 3, 1)]
    expected = seconds(pd.to_datetime(pd.Series(days)))
    for cells in (days, pl.DataFrame({"c": days}), pa.table({"c": days})):
        assert_array_equal(read(cells), expected)


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["True", "False", "unknown"], [True, False]),
        (["true", "false", "maybe"], [1.0, 0.0]),
        (["Y", "N"], [True, False]),
        (["unknown", "True", "False"], [None, True]),
        ([True, False], ["TRUE", "false"]),
        (["Yes", "No"], ["YES ", " no"]),
        (["New  York", "Ely", "Rye"], ["new york", "ELY"]),
        (["02134", "07030", "K1A"], [2134, 7030]),
        (["02134", "07030", "K1A"], [2134.0, 7030.0]),
        ([10**17, 10**17 + 1, 10**17 + 2], [str(10**17), str(10**17 + 1)]),
        (["None", "some", "all"], [np.nan, "some"]),
    ],
)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_another_spelling_is_the_same_level(trained, given, convert):
    given = [None if cell != cell else cell for cell in given]
    codes = read(trained * 9)
    assert len(set(codes)) == len(trained)
    assert_array_equal(read(trained * 9, convert({"c": given})), codes[:2])


def test_spellings_stay_apart_only_if_both_are_common():
    assert len(set(read(["AA", "Aa", "aa"] * 30))) == 3
    assert len(set(read(["yes", "no"] * 50 + ["Yes", "NO "]))) == 2


def test_a_column_keeps_any_number_of_levels():
    cells = [f"shop {k // 2}" for k in range(4000)]
    assert len(set(read(cells))) == 2000
    assert learned(cells).encoders[0].width == 1


def test_unseen_levels_warn_if_they_fill_a_batch():
    assert np.isnan(read(["male", "female"] * 9, ["male", "male", "other"])[2])
    with pytest.warns(UserWarning, match="Column 'c' .* such as 'F', 'M'"):
        read(["male", "female"] * 9, ["M", "F"])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"{k}{suffix}" for k in range(1, 7) for suffix in ("", "A")] * 3, Categories),
        (1_700_000_000_000_000_000 + np.r_[0, 1, COUNTS * 10**9], Numbers),
        (["<=50K", ">50K"] * 9, Categories),
        ([*map(str, range(100, 400)), "V51", "V57", "E888"] * 2, Categories),
        (["10-19", "20-29", "30-39", "40-49", "50-59", "60-69"] * 3, Categories),
        ([f"1.2.{k}" for k in range(10, 40)] * 2, Categories),
        ([*map(str, range(30)), "refused"], Numbers),
        (DAYS.dt.strftime("%Y-%m"), Dates),
    ],
    ids=[
        "suffixes",
        "nanoseconds",
        "incomes",
        "diagnoses",
        "ranges",
        "versions",
        "a word",
        "months",
    ],
)
def test_what_only_looks_like_a_number_is_none(cells, kind):
    assert type(learned(cells).encoders[0]) is kind


@pytest.mark.parametrize("name", ["index", "id", "Unnamed: 0", "row_id", "PassengerId", ""])
def test_a_row_number_is_ignored_by_its_name(name, rng):
    assert not learned(np.arange(50), name).encoders
    assert not learned(rng.permutation(80)[:50] + 1, name).encoders
    assert learned(rng.integers(40, size=400), name).encoders
    assert not learned(np.r_[np.nan, 1:50], name).encoders
    oversampled = pd.DataFrame({name: np.arange(50), "x": rng.normal(size=50)}).iloc[
        [*range(50)] * 2
    ]
    assert list(learned(oversampled).encoders) == [1]


@pytest.mark.parametrize("name", ["day", "t", "acid", "NO", 0])
def test_a_count_under_another_name_stays(name):
    assert learned(np.arange(50), name).encoders


def test_the_same_file_by_three_readers():
    text = "flag,zip,day,price\n" + "".join(
        f"{['true', 'false', ''][k % 3]},0{2134 + k % 4},{day:%Y-%m-%d},{k}.5\n"
        for k, day in enumerate(DAYS)
    )
    frames = [
        pd.read_csv(io.StringIO(text)),
        pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False),
        pd.read_csv(io.StringIO(text), engine="pyarrow", dtype_backend="pyarrow"),
        pl.read_csv(io.StringIO(text), try_parse_dates=True),
    ]
    for trained in frames:
        encoding = learned(trained, categorical=[1])
        expected = encoding.parse(read_table(trained))
        assert [len(np.unique(column)) for column in expected.T] == [3, 4, 60, 60]
        for given in frames:
            assert_array_equal(encoding.parse(read_table(given)), expected)


def test_long_scattered_numbers_that_repeat_may_be_codes(rng):
    assert may_be_codes(rng.choice(rng.integers(10_000, 99_999, 60), 500) * 1.0)
    for quantity in (rng.integers(1950, 2020, 500), rng.integers(10**5, size=500)):
        assert not may_be_codes(quantity * 1.0)
    assert not may_be_codes(500.0 * rng.integers(40, 200, 500))
