"""Reading a file as `load` does, with no database."""

import io
from pathlib import Path

import xlsxwriter

from streamer.config.topics import FIELDS
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.options import FileOptions
from tests.pipeline.decode.decoding import brief

INPUTS = Path(__file__).parent / "inputs"
_LAYOUT = ("encoding", "delimiter", "quoting", "header", "sheet", "like")
_COLUMNS = ("each", *FIELDS["interactions"], *FIELDS["products"])


def write(content, name="input"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def file_options(**flags):
    layout = {name: flags.pop(name) for name in _LAYOUT if name in flags}
    columns = {name: flags.pop(name) for name in _COLUMNS if name in flags}
    return FileOptions(columns, flags, **layout)


def read(content, kind="interactions", **flags):
    """The fields of the good rows, and the reasons by line."""
    options = file_options(**flags)
    good, bad = [], {}
    with open_data_file(content if isinstance(content, Path) else write(content), options) as data:
        for records, decoded, _ in EventFile(data, kind, options, 4.5).pieces():
            rows = (*decoded.interactions[:, :6].rows(), *map(brief, decoded.products))
            good += [tuple(row[1:]) for row in rows]
            bad |= {int(records.offsets[row]): reason for row, reason, _ in decoded.rejections}
    return good, bad
