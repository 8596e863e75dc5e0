"""Workbooks, JSON documents and nested Parquet."""

import io
import json
import re
import subprocess
import sys
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from streamer.errors import InputError
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.reading import sheet
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.options import FileOptions
from tests.pipeline.files.reading import INPUTS, parquet, read, workbook, write
from tests.support.memory import with_peak_bytes

HEADER = ["user", "item", "clicked", "time"]
EVENTS = [{"user": f"u{n}", "item": "a]\n,{", "clicked": n % 2} for n in range(3)]


def test_a_workbook_reads_as_its_cells_and_rejects_keep_their_rows():
    rows = [[], ["Clicks\nin May"], HEADER, [42, "007", True, datetime(2024, 5, 1, 9, 30)]]
    good, bad = read(workbook(Data=[*rows, [], ["u", "i", "maybe"]], Unused=[]))
    assert good == [("42", "007", 1, 1_714_555_800_000_000, None)]
    assert list(bad) == [6]


def test_of_several_sheets_one_must_be_named():
    content = workbook(May=[HEADER, ["u", "a", 1]], June=[HEADER, ["u", "b", 1]])
    for flags in ({}, {"sheet": "July"}):
        with pytest.raises(InputError, match="'May', 'June': pass --sheet"):
            read(content, **flags)
    assert read(content, sheet="June")[0][0][1] == "b"


def test_a_workbooks_long_numbers_are_kept_until_it_has_rounded_them():
    assert read(workbook(Data=[HEADER, ["u", 4006381333931, 1]]))[0][0][1] == "4006381333931"
    with pytest.raises(InputError, match="rounded the item on line 2"):
        read(workbook(Data=[HEADER, ["u", 2000000000000000001, 1]]))


def padded_workbook():
    buffer = io.BytesIO(workbook(Data=[HEADER]))
    with (
        zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/more.xml", "w") as part,
    ):
        for _ in range((sheet.MAX_UNPACKED_BYTES >> 20) + 1):
            part.write(b" " * (1 << 20))
    return buffer.getvalue()


def sparse_workbook():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        cells = book.add_worksheet()
        cells.write("A1", "user")
        cells.write("XFD1048576", "far")
    return buffer.getvalue()


def repetitive_workbook():
    return workbook(Data=[["x" * 32_000] * 100] * 500)


@pytest.mark.system
@pytest.mark.parametrize("make", [padded_workbook, sparse_workbook, repetitive_workbook])
def test_a_small_workbook_that_unpacks_past_the_limits_is_refused(make):
    """In a process of its own, whose children's peak memory is that of this one reading."""
    program = """
import pathlib, resource
from streamer.errors import InputError
from tests.pipeline.files.reading import read
try:
    read(pathlib.Path("input"))
except InputError as error:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, error)
"""
    assert write(make()).stat().st_size < 2 << 20
    environment = {"PYTHONPATH": str(INPUTS.parents[3])}
    shown = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert re.search(r"256 MiB unpacked|(?i:too large|too many|limit|alloc)", shown), shown
    assert int(shown.split()[0]) << 10 <= sheet.MAX_MEMORY_BYTES


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EVENTS),
        "\ufeff" + json.dumps(EVENTS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(event, indent="\t") for event in EVENTS),
        "\n".join(json.dumps(event, separators=(",\n ", ":")) for event in EVENTS),
        "".join(map(json.dumps, EVENTS)),
        f"{json.dumps(EVENTS[:2])}\n{json.dumps(EVENTS[2:])}\n",
        json.dumps({"events": EVENTS}, indent=1),
    ],
    ids=["array", "pretty array", "pretty", "wrapped", "joined", "batches", "under a key"],
)
def test_json_reads_alike_however_it_is_laid_out(content):
    assert read(content) == ([(e["user"], e["item"], e["clicked"], None, None) for e in EVENTS], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"user": 1},\n{"user": oops}]', "record from line 3 .* not valid JSON"),
        (json.dumps(EVENTS)[:-1], "cut short"),
        (json.dumps({"events": EVENTS * 30_000}, indent=1), "jq -c"),
        ("[]", "is empty"),
    ],
    ids=range(4),
)
def test_a_broken_json_document_is_refused_whole(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_large_json_array_is_read_in_bounded_memory():
    path = write(json.dumps([EVENTS[0] | {"padding": "é" * 700}] * 15_000))

    def count_lines():
        with open_data_file(path, FileOptions()) as file:
            return sum(block.count(b"\n") for block in file.content())

    lines, peak_bytes = with_peak_bytes(count_lines)
    assert lines == 15_000
    assert peak_bytes < 25 << 20 < path.stat().st_size / 2


@pytest.mark.parametrize("items", [["a", "b"], [{"item_id": "a"}, {"item_id": "b"}]])
def test_a_list_counts_whole_in_every_format(items):
    frame = pl.DataFrame([{"user": "u", "type": "impression", "items": items}])
    in_a_cell = frame.with_columns(items=pl.lit(json.dumps(items))).write_csv()
    for content in (parquet(frame), frame.write_ndjson(), in_a_cell):
        assert [row[:2] for row in read(content)[0]] == [("u", "a"), ("u", "b")]


def test_plain_json_names_each_column_once():
    options = FileOptions()
    with open_data_file(write(json.dumps(EVENTS[0])), options) as data:
        mapping = EventFile(data, "interactions", options, None).mapping.describe()
    assert mapping == {"user": "user", "item": "item", "clicked": "clicked"}
