"""Files as people save them."""

import csv
import gzip
import io
import json
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import InputError
from streamer.pipeline.files.reading import lines
from tests.pipeline.files.reading import parquet, read, workbook
from tests.support.memory import with_peak_bytes

HEADER = "userId,movieId,rating,timestamp\n"
BODY = "u1,0104257,4.5,2024-01-31 14:05:00\né2,7,3,2024-02-01 00:00:00\n"
CLEAN = HEADER + BODY
ROWS = [
    ("u1", "0104257", 1, 1_706_709_900_000_000, None),
    ("é2", "7", 0, 1_706_745_600_000_000, None),
]
POSITIONS = {"user": "1", "item": "2", "rating": "3", "time": "4"}
FRAME = pl.DataFrame(
    {
        "userId": ["u1", "é2"],
        "movieId": ["0104257", "7"],
        "rating": [4.5, 3],
        "timestamp": [datetime(2024, 1, 31, 14, 5), datetime(2024, 2, 1)],
    }
)


def dated(first, second):
    return CLEAN.replace("2024-01-31 14:05:00", first).replace("2024-02-01 00:00:00", second)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "Hive's delimiter": CLEAN.replace(",", "\x01"),
    "odd names": CLEAN.replace("timestamp", "time\\stamp").replace("userId", "@user.id"),
    "colons": CLEAN.replace(",", "::"),
    "decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "a title": "Ratings, by user\n\nsep=,\n" + CLEAN,
    "a padded title": "Rating,,,\n,,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": FRAME.write_csv(quote_style="always"),
    "a last empty column": CLEAN.replace("\n", ",\n"),
    "capitals": "USER ID,Movie-Id,RATING,Time\n" + BODY,
    "joined files": CLEAN.replace("é2", f"\ufeff{HEADER}é2"),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": FRAME.write_ndjson().replace("\n", "\r\n\r\n"),
    "nested JSON": FRAME.rename({"userId": "id"})
    .with_columns(user=pl.struct("id"))
    .drop("id")
    .write_ndjson(),
    "a JSON array": FRAME.write_json(),
    "a workbook": workbook(Ratings=[FRAME.columns, *FRAME.rows()]),
    "Parquet": parquet(FRAME),
    "Parquet of other types": parquet(
        FRAME.with_columns(
            pl.col("userId").cast(pl.Binary),
            pl.col("movieId").cast(pl.Categorical),
            pl.col("rating").cast(pl.Decimal(3, 1)),
            pl.col("timestamp").dt.convert_time_zone("Asia/Tokyo"),
            tags=pl.lit([1]),
        )
    ),
    "day first": dated("31.01.2024 14:05", "01.02.2024"),
    "month first": dated("1/31/2024 2:05 PM", "2/1/2024 12:00:00 AM"),
    "month names": dated("31 Jan 2024 14:05", '"February 1, 2024"'),
    "year first": dated("2024/1/31 15:05+01:00", "20240201000000"),
    "epochs": dated("1706709900", "1706745600000"),
}


@pytest.mark.parametrize("name", SAME)
def test_ordinary_variations_read_as_the_clean_file(name):
    assert read(SAME[name]) == (ROWS, {})


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (BODY.replace(",", "::"), POSITIONS),
        ("who,what,score,when\n" + BODY, POSITIONS),
        ("a1,a2,a3,a4\n" + BODY, POSITIONS | {"header": True}),
        ("Who,movieId,rating,timestamp\n" + BODY, {"user": "who"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace(",", "^"), {"delimiter": "^"}),
        (dated("31/01/24 14:05", "01/02/24"), {"date_order": "dmy"}),
    ],
    ids=range(8),
)
def test_flags(content, flags):
    assert read(content, **flags) == (ROWS, {})


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no rows"),
        (BODY, {}, "pass --user, --item and --clicked or --rating"),
        ("user,user_id,item,click\na,b,c,1\n", {}, "pass --user"),
        ("user,item,click,rating\na,b,1,1\n", {}, "pass --clicked or --rating"),
        ("user,item\na,b\n", {}, "--clicked, --rating or --type"),
        (CLEAN, {"user": "usrId"}, "did you mean 'userId'"),
        (CLEAN, {"user": "9"}, "from 1 to 4"),
        (CLEAN, {"title": "1"}, "--title is not for interactions"),
        (CLEAN.encode() + BODY.encode() * 50_000 + b"\xe9", {}, "--encoding"),
        (CLEAN.encode("utf-16"), {}, "--encoding"),
        (CLEAN, {"encoding": "hex"}, "not known"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cut short"),
        (parquet(FRAME)[:-20], {}, "as Parquet"),
        (b"PK\3\4", {}, "save it as CSV"),
        (dated("01/02/2024", "03/04/2024"), {}, "'01/02/2024' on line 2 is ambiguous"),
        (dated("13/02/2024", "02/13/2024"), {}, "--date-order"),
        (dated("45322.59", "45323"), {}, "serial date"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals_name_the_fix(content, flags, message):
    with pytest.raises(InputError, match=message):
        read(content, **flags)


def test_a_date_far_down_settles_the_order():
    content = HEADER + "u,i,5,01/02/2024\n" * 9000 + "u,i,5,31/01/2024\n"
    assert read(content)[0][0][3] == ROWS[1][3]


def test_a_bad_row_costs_only_itself():
    content = (
        "id,title,category\n"
        '1,55" TV,TVs\n'
        '2,"never closed,TVs\n'
        "3,radio,Audio\n"
        '4,"two\nlines, ""quoted""",Audio\n'
        "5,red, large,Shoes\n"
        "6,short\n"
        ",nameless\n"
        "7,fridge,Cold\n"
        "Total,7,7\n"
    )
    good, bad = read(content, "products")
    titles = ['55" TV', "radio", 'two\nlines, "quoted"', "short", "fridge"]
    assert [product[1] for product in good] == titles
    causes = {3: "never closed", 7: "more cells", 9: "`category` is missing", 11: "totals"}
    assert bad.keys() == causes.keys()
    assert all(cause in bad[line] for line, cause in causes.items())


def test_an_empty_last_column_hides_no_shifted_row():
    good, bad = read("title,category,note\nhat,Hats,\ncap,Hats,\nred, big,Shoes,\n", "products")
    assert (len(good), list(bad)) == (2, [4])


def test_a_mostly_empty_last_column_needs_no_header():
    good, bad = read("u,i,5,\nv,i,5,\nw,i,5,1700000000\n", **POSITIONS)
    assert ([row[3] for row in good], bad) == ([None, None, 1_700_000_000_000_000], {})


def test_a_first_row_of_data_is_not_taken_for_a_header():
    assert len(read("u,i,click\nv,i,impression\n", user="1", item="2", type="3")[0]) == 2
    assert len(read("shoe,Shoes\nhat,Hats\n", "products", title="1", category="2")[0]) == 2


def test_a_row_number_is_no_event_id():
    assert read("id,user,item,click\n1,u,i,1\n")[0][0][4] is None
    assert read("id,user,item,type\n1,u,i,click\n")[0][0][4] == "1"


@pytest.mark.parametrize("user", ["user", "userId"])
def test_bad_json_lines_keep_their_numbers(user):
    event = {user: "u", "item": "i", "clicked": 1}
    texts = [json.dumps(event), "", "{", json.dumps(event | {"item": []}), "[" * 5000]
    good, bad = read("\n".join(texts))
    assert (len(good), list(bad)) == (1, [3, 4, 5])


def test_a_huge_line_is_rejected_in_bounded_memory():
    content = gzip.compress(f"{CLEAN}{'x' * (100 << 20)}\n{BODY}".encode(), 1)
    (good, bad), peak_bytes = with_peak_bytes(lambda: read(content))
    assert good == ROWS * 2
    assert "limit of 1 MiB" in bad[4]
    assert peak_bytes < 40 << 20


TEXT = st.text('ab,;"\n\t\\é', min_size=1, max_size=6).filter(str.strip)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_whatever_the_csv_module_writes_reads_back(monkeypatch, pairs, delimiter, quote_all):
    # Small blocks, so that rows straddle them.
    monkeypatch.setattr(lines, "_FIRST_BLOCK_CHARACTERS", 70)
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 70)
    buffer = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
    writer.writerows([("user", "item", "click"), *((*pair, 1) for pair in pairs)])
    # Quotes around lines that could each be a row are ambiguous, and take the flag.
    ambiguous = any("\n" in a + b and delimiter in a + b for a, b in pairs)
    good, bad = read(buffer.getvalue(), **{"quoting": "double"} if ambiguous else {})
    assert ([row[:2] for row in good], bad) == (pairs, {})
