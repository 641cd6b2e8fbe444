import numpy as np
import pandas as pd
import pytest
from apps.ar_harness import least_squares, simulate

ONE_STEP = ["--optimizer", "frac-sgd", "--order", "1", "--seeds", "1", "--steps", "1"]


VALUES = [12.5, 980, 1250.25, -7, 43.75, 2100, 0.5, 66, 310.5, -1400]
HEADER = "Month,Sales\n"
ROWS = "".join(f"2020-{month:02},{value}\n" for month, value in enumerate(VALUES, start=1))
CLEAN = HEADER + ROWS
COLUMN = "".join(f"{value}\n" for value in VALUES)
TWO_SERIES = "Cost,Sales\n" + "".join(f"{value**2},{value}\n" for value in VALUES)
SAVED_AS = {
    "BOM and CRLF": ["\ufeff" + CLEAN.replace("\n", "\r\n")],
    "BOM, one column and no header": ["\ufeff" + COLUMN],
    "old Mac line ends": [CLEAN.replace("\n", "\r")],
    "quotes and thousands": ['"Sales, ""net"""\n' + "".join(f'"{v:,}"\n' for v in VALUES)],
    "a quoted line break": [CLEAN.replace("2020-04", '"2020-04\n(7,1)"')],
    "semicolons and decimal commas": [CLEAN.replace(",", ";").replace(".", ",")],
    "one column of decimal commas": [COLUMN.replace(".", ","), "--separator", "semicolon"],
    "French thousands": [CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1\xa0250")],
    "tabs": [CLEAN.replace(",", "\t")],
    "title, details and units": ["2020 sales, net\nRows,10\n\n" + HEADER + ",(EUR)\n" + ROWS],
    "blank rows": [CLEAN.replace("2020-05", "\n,\n  \n2020-05") + ",\n,\n"],
    "totals and a footer": [CLEAN + "Total,3356.5\n\n1) From the shop's books\n"],
    "a column of years": ["".join(f"{1990 + i},{value}\n" for i, value in enumerate(VALUES))],
    "pandas' unnamed series": [",0\n" + "".join(f"{i},{v}\n" for i, v in enumerate(VALUES))],
    "a named column": [TWO_SERIES, "--column", "sales"],
    "a numbered column": [TWO_SERIES, "--column", "2"],
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(ar, name):
    text, *flags = SAVED_AS[name]
    ar.runs("--input", ar.file(text), *flags, *ONE_STEP)
    assert ar.least_squares() == pytest.approx(least_squares(VALUES, 2), abs=1e-12)


REFUSED = {
    "line 5: the series has a gap in column 'Sales'": CLEAN.replace(",-7", ","),
    "line 4: the series has a gap in column 1": COLUMN.replace("-7", '""'),
    "line 3: 'NaN'": CLEAN.replace("980", "NaN"),
    "line 11: '?1400'": CLEAN.replace("-1400", "?1400"),
    "line 6: 'n/a'": CLEAN.replace("43.75", "n/a").replace("\n", "\r\n"),
    "line 7: has 3 cells": CLEAN.replace("2100", "2,100"),
    "line 3: a quote is never closed": CLEAN.replace("980", '"980'),
    "--column: 'Cost', 'Sales'": TWO_SERIES,
    "--separator semicolon": "Sales\n" + COLUMN.replace(".", ","),
    "'1,200' could have decimals or thousands": "1;950\n2;1,200\n3;870\n4;1,020\n5;640\n",
    "constant or count up evenly": "".join(f"{1990 + i},x\n" for i in range(9)),
    "give --column: 'Year'": "Year\n" + "".join(f"{1990 + i}\n" for i in range(9)),
    "line 3: '#DIV/0!'": "Sales\n" + COLUMN.replace("980", "#DIV/0!"),
    "no column of numbers": HEADER,
    "not UTF-8": CLEAN.encode("utf-16-le").decode(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_damaged_or_ambiguous_file_is_refused(ar, message):
    assert message in ar.refusal("--input", ar.file(REFUSED[message]))


def test_an_unknown_column_is_refused_with_those_there_are(ar):
    message = ar.refusal("--input", ar.file(TWO_SERIES), "--column", "Profit")
    assert "no column 'Profit'" in message
    assert "'Cost', 'Sales'" in message


SERIES = (100 + 15 * simulate([0.9, -0.5], 60)).round(1)
MONTHS = pd.date_range("2020-01-01", periods=60, freq="MS")
WEEKDAYS = pd.bdate_range("2024-01-02", periods=62)
WORKDAYS = WEEKDAYS.delete([9, 34])
TOTAL = f"{SERIES.sum():.1f}"


def rows(form="%Y-%m-%d,{}", dates=MONTHS, values=SERIES):
    return [date.strftime(form).format(value) for date, value in zip(dates, values, strict=True)]


def every(step):
    return pd.date_range("2019-12-28", periods=60, freq=step)


def with_subtotals(lines, label):
    years = [
        [*lines[i : i + 12], label.format(2020 + i // 12, SERIES[i : i + 12].sum())]
        for i in range(0, 60, 12)
    ]
    return sum(years, [])


QUARTERS = list(zip(pd.period_range("2005Q1", periods=60, freq="Q"), SERIES, strict=True))
FISCAL = [f"{2020 + i // 12},{line}" for i, line in enumerate(rows("%b,{}", MONTHS.shift(3)))]
PIVOT = with_subtotals(rows("%b,{}"), "{},{:.1f}")
# Each has its lines, and then any flags.
CLEAN_FITS = {
    "a total with a colon": [["Month,Sales", *rows("%b %Y,{}"), f"Total:,{TOTAL}"]],
    "an unlabelled total": [["Month,Sales", *rows("%b %Y,{}"), f",{TOTAL}"]],
    "a total on top, in another language": [["Monat,Umsatz", f"Gesamt,{TOTAL}", *rows()]],
    "subtotals": [["Date,Sales", *with_subtotals(rows(), "{} Total,{:.1f}")]],
    "subtotals under a bare year": [
        ["Year,Month,Sales", *with_subtotals(rows("%Y,%B,{}"), "{},,{:.1f}")]
    ],
    "a category named Total": [["Date,Category,Sales", *rows("%Y-%m-%d,Total,{}")]],
    "newest first": [["Date,Sales", *rows()[::-1]]],
    "US dates sorted as text": [["Date,Sales", *sorted(rows("%m/%d/%Y,{}"))]],
    "European dates sorted as text": [["Date;Sales", *sorted(rows("%d.%m.%y;{}", every("D")))]],
    "sorted by value": [["Sales,Date", *sorted(rows('{},"%b %d, %Y"'))]],
    "year, month and a currency": [["Year,Month,Sales", *rows("%Y,%b,${}")]],
    "numbers for month and year": [["Month,Year,Sales", *sorted(rows("%-m,%Y,{} €"))]],
    "year, month and day": [["Year,Month,Day,Sales", *rows("%Y,%-m,%-d,{}", every("D"))[::-1]]],
    "yyyymm and per cent": [["Month,Rate", *rows("%Y%m,{}%%")]],
    "yyyymmdd": [rows("%Y%m%d,{}", WEEKDAYS[:60])[::-1]],
    "quarters": [[f"{quarter},{value}" for quarter, value in QUARTERS[::-1]]],
    "numbers for quarters": [
        ["Year,Quarter,GDP", *(f"{q.year},{q.quarter},{v}" for q, v in QUARTERS[::-1])]
    ],
    "weeks": [rows("%G-W%V,{}", every("W"))[::-1]],
    "hours": [["Day,Time,Load", *sorted(rows("%m/%d/%Y,%-I:%M %p,{}", every("h")))]],
    "tenths of a second": [rows("%Y-%m-%dT%H:%M:%S.%fZ,{}", every("100ms"))[::-1]],
    "month ends": [rows(dates=every("ME"))],
    "years, newest first, and an average": [
        ["Year,Sales", *rows("%Y,{}", every("YS"))[::-1], "Avg,100"]
    ],
    "missing at both ends": [["Date,Sales", "2019-12-01,***", *rows(), "2025-01-01,"]],
    "missing at both ends, without dates": [["Sales", "NA", *SERIES, "#DIV/0!"]],
    "spaces": [rows("%Y   {}", every("YS"))],
    "a year for a name": [["Day,2024", *rows("%b %Y,{}")]],
    "a short header": [["Date,Sales", *rows("%Y-%m-%d,{},-9.99")]],
    "weekdays": [rows(dates=WEEKDAYS[:60])],
    "holidays": [sorted([*rows(dates=WORKDAYS), "2024-01-15,.", "2024-02-19,."]), "--allow-gaps"],
    "missing rows": [rows(dates=WORKDAYS), "--allow-gaps"],
    "a name of 0": [["0", *SERIES], "--first-line", 2],
    "a total in one column": [[*SERIES, TOTAL], "--last-line", 60],
    "a total below names": [
        ["Shop,Sales", *(f"shop,{value}" for value in SERIES), f"Total:,{TOTAL}"]
    ],
    "month.year": [rows("%m.%Y,{}")[::-1]],
    "days without a year": [rows("%d-%b,{}", pd.date_range("2020-01-01", periods=60))],
    "the date of the export first": [rows("2025-03-01,%Y-%m,{}")[::-1]],
    "an index that counts down": [
        [",Sales", *(f"{59 - i},{value}" for i, value in enumerate(SERIES))]
    ],
    "German months": [
        [
            line.replace("Mar", "Mär").replace("May", "Mai").replace("ec", "ez")
            for line in rows("%b %Y,{}")
        ]
    ],
    "a fiscal year": [["Year,Month,Sales", *FISCAL], "--dates", "none"],
    "a pivot table": [["Row Labels,Sales", *PIVOT], "--allow-gaps"],
    "dates that repeat": [rows("%Y-01-01,{}"), "--dates", "none"],
}


@pytest.mark.parametrize("name", CLEAN_FITS)
def test_dates_decide_which_rows_count_and_in_what_sequence(ar, name):
    lines, *flags = CLEAN_FITS[name]
    ar.runs("--input", ar.file(lines), *flags, *ONE_STEP)
    assert ar.least_squares() == pytest.approx(least_squares(SERIES, 2), abs=1e-12)


ORDERS = np.arange(60) * 7 % 23
HOLIDAY = "2024-01-15,."
DOUBTFUL = {
    "header is shorter than its rows": [
        ["Date,Sales", *rows("%Y-%m-%d,{},-9.99")],
        "--column",
        "Sales",
    ],
    "line 1: '0' could be a name or a value; give --first-line": [["0", *SERIES]],
    "line 1: '2024' could be a name": [["2024", *SERIES.astype(int)]],
    "line 61: its value could be a total; give --last-line": [[*SERIES, TOTAL]],
    "--column: 'Sales', 'Orders'": [
        ["Date,Sales,Orders", *map("{},{}".format, rows("%Y-%m-%d,${}"), ORDERS)]
    ],
    "--column: 'Weight', 'Orders'": [
        ["Date,Weight,Orders", *map("{},{}".format, rows("%Y-%m-%d,{} kg"), ORDERS)]
    ],
    "line 3: its date repeats that of line 2": [
        ["Date,Store,Sales", *sorted(rows("%Y-%m-%d,A,{}") + rows("%Y-%m-%d,B,{}"))]
    ],
    "line 61: its date repeats that of line 1": [rows("%Y,{}", every("YS")) * 2],
    "line 3: there is a gap or an uneven step from '2020-02-01' to '2020-04-01'": [
        rows()[:2] + rows()[3:]
    ],
    "line 10: '.' is no value of the series, so the series has a gap in column 2; to take": [
        sorted([*rows(dates=WORKDAYS), HOLIDAY])
    ],
    "it is not clear how the dates run": [["Year,Month,Sales", *FISCAL]],
    "line 14: '1": [["Row Labels,Sales", *PIVOT]],
    "may hold dates that do not rise": [rows("FY%Y,{}", every("YS"))[::-1]],
    "give --allow-gaps": [rows(dates=WORKDAYS)],
    "line 60: '2024-21-01' is no date": [[*rows()[:-1], "2024-21-01,5"]],
    "line 1: 'approx 5' in column 2 is not a number": [["2019-12-01,approx 5", *rows()]],
    "line 1: '2019 Dez' is no date": [["2019 Dez,100", *rows("%Y %b,{}")]],
    "line 2: '１２' in column 'Sales' is not a number": [["Sales", "１２", *SERIES]],
    "line 61: '€5' is not in $": [[*rows("%Y-%m-%d,${}"), "2025-01-01,€5"]],
    "give --dates sort, day-first or month-first": [
        sorted(rows("%m/%d/%Y,{}"))[2:],
        "--allow-gaps",
    ],
    "give --separator comma or space": [
        [line.replace(".", ",") for line in rows("%Y {}", every("YS"))]
    ],
}


@pytest.mark.parametrize("message", DOUBTFUL)
def test_what_stays_doubtful_is_refused_with_a_way_on(ar, message):
    lines, *flags = DOUBTFUL[message]
    assert message in ar.refusal("--input", ar.file(lines), *flags)
