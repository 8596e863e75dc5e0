"""Publish a file's good rows to Kafka, as plain JSON events."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl

from streamer.config.settings import Settings
from streamer.config.topics import SourceKind, Topic
from streamer.errors import InputError, SettingsError
from streamer.pipeline.decode.frames import json_lines
from streamer.pipeline.decode.times import EPOCH_UNITS_US, as_datetime
from streamer.pipeline.files.events import EventFile, Piece
from streamer.pipeline.files.folders import data_files
from streamer.pipeline.files.mapping import all_options
from streamer.pipeline.files.reading.data_file import DataFile, open_data_file
from streamer.pipeline.files.reading.options import EmptyFileError, FileOptions
from streamer.pipeline.files.reading.table import cells_at
from streamer.pipeline.files.report import FileReport, check_file
from streamer.pipeline.kafka.client.producer import Producer
from streamer.records import LOW_RATING_WEIGHT, NEXT_LEVEL, RATING_TYPE, Kind, Product

# A smaller number would be read as seconds or milliseconds.
_LEAST_EPOCH_US = EPOCH_UNITS_US[1][0]
_TYPES = {Kind.IMPRESSION.value: "impression", Kind.CLICK.value: "click"}


def target_topic(settings: Settings, kind: SourceKind) -> Topic:
    """The topic that the settings name, else the first of its kind that takes plain events."""
    topics = [topic for topic in settings.all_topics() if topic.kind == kind]
    if f"{kind}_topic" in settings.model_fields_set:
        topics = [topic for topic in topics if topic.name == getattr(settings, f"{kind}_topic")]
    for topic in topics:
        if topic == Topic(name=topic.name, kind=kind, positive_rating=topic.positive_rating):
            return topic
    raise SettingsError(
        f"`send` writes plain JSON, and needs a topic of {kind} with no format or mapping of its"
        f" own: name one with --{kind}-topic, or use `streamer load`."
    )


def check_all(
    settings: Settings, kind: SourceKind, paths: Sequence[Path], options: FileOptions
) -> None:
    """Refuse several files before any is sent, since sending them again would count some twice."""
    files = [path for path in data_files(paths) if path.is_file()]
    for path in files if len(files) > 1 else ():
        try:
            with suppress(EmptyFileError), open_data_file(path, options) as data:
                _checked(settings, kind, data, options)
        except InputError as error:
            raise InputError(f"Nothing was sent, because of {path}. {error}") from None


def send_file(
    settings: Settings,
    kind: SourceKind,
    path: Path,
    options: FileOptions | None = None,
    *,
    on_progress: Callable[[float], None] = lambda share: None,
) -> FileReport:
    """With a `positive_rating`, ratings go as `clicked`. Without one, they go as they are."""
    options = options or FileOptions()
    with open_data_file(path, options) as data:
        file, ratings = _checked(settings, kind, data, options)
        report = FileReport(file.mapping.describe(), list(file.notes))
        if ratings:
            report.notes.append("Ratings go as they are, so the consumer needs `positive_rating`.")
        with Producer(settings, target_topic(settings, kind).name) as producer:
            for piece in file.pieces():
                records, decoded, chunk = piece
                report.add(records, decoded)
                report.filtered += decoded.filtered
                if kind == "products":
                    products = decoded.products
                    values = [_product_json(one, settings.category_separator) for one in products]
                    producer.send(values, list(map(_key, products)))
                else:
                    events = _plain_events(decoded.interactions, file.mapping.topic)
                    events = _with_ratings(events, file, piece) if ratings else events
                    producer.send(json_lines(pl.DataFrame(c for c in events if c.count())))
                on_progress(chunk.progress)
            producer.flush()
    report.accepted, report.rejected = producer.delivered, report.reasons.total()
    return report


def _checked(
    settings: Settings, kind: SourceKind, data: DataFile, options: FileOptions
) -> tuple[EventFile, bool]:
    """The file, and whether its ratings go as they are."""
    for name in all_options(options).keys() & {"weights", "context"}:
        raise InputError(
            f"Plain events cannot carry {name}: use `streamer load`, or send the file without them."
        )
    thresholds = (options.like or target_topic(settings, kind), settings)
    known = [one.positive_rating for one in thresholds if one.positive_rating is not None]
    file = EventFile(data, kind, options, next(iter(known), None))
    ratings = "rating" in file.mapping.choice.fields and not known
    if ratings:
        fields = file.mapping.choice.fields
        if fields.keys() & {"clicked"} or len(fields["rating"]) > 1 or not file.path("rating"):
            raise InputError("These ratings cannot go as they are: pass --positive-rating.")
        # Any threshold tells the good rows from the bad.
        file = EventFile(data, kind, options, 0)
    check_file(file)
    return file, ratings


def _plain_events(events: pl.DataFrame, topic: Topic) -> pl.DataFrame:
    kind, time, event_id = pl.col("kind"), pl.col("time_us"), pl.col("event_id")
    if (events["time_us"] < _LEAST_EPOCH_US).any():
        time = time.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if len(topic.impression) > 1 or len(topic.click) > 1:
        # Events that share an id and differ only in their word must not become repeats.
        event_id = pl.concat_str(event_id, pl.col("type_word").fill_null(""), separator=" ")
    return events.select(
        "user",
        "item",
        clicked=pl.when(kind <= Kind.POSITIVE.value).then(kind == Kind.POSITIVE.value),
        type=pl.when(weight=LOW_RATING_WEIGHT)
        .then(pl.lit(RATING_TYPE))
        .otherwise(kind.replace_strict(_TYPES, default=None, return_dtype=pl.String)),
        time=time,
        id=event_id,
    )


def _with_ratings(events: pl.DataFrame, file: EventFile, piece: Piece) -> pl.DataFrame:
    """Each rating as the file has it, in place of the judgement that was made of it."""
    records, decoded, chunk = piece
    cells = cells_at(chunk, file.mapping.choice.fields["rating"][0].path)
    rows = chunk.lines.searchsorted(records.offsets[decoded.interactions["row"].to_numpy()])
    ratings = pl.Series([str(cells[row]).replace(",", ".") for row in rows], dtype=pl.String)
    judged = pl.when(pl.col("clicked").is_not_null()).then(ratings)
    typed = pl.when(pl.col("clicked").is_null()).then("type")
    return events.with_columns(clicked=judged, type=typed).rename({"clicked": "rating"})


def _product_json(product: Product, separator: str | None) -> bytes:
    if product.categories is None:
        return msgspec.json.encode({"id": product.id, "__deleted": True})
    names = [name.replace(NEXT_LEVEL, separator or " > ") for name in product.categories]
    times = {"time": product.time_us, "expires_at": product.expires_us}
    fields = {
        "id": product.id,
        "title": product.title,
        "description": product.description,
        "category": names[0] if len(names) == 1 else names,
        **{name: as_datetime(time_us) for name, time_us in times.items() if time_us is not None},
    }
    filled = {name: value for name, value in fields.items() if value}
    return msgspec.json.encode(filled | ({} if product.available else {"available": False}))


def _key(product: Product) -> bytes:
    if product.id is not None:
        return product.id.encode()
    # A compacted topic needs a unique key. The decoder reads this one as no product id.
    return msgspec.json.encode({f"example-{uuid.uuid4()}": None})
