"""What each record counts as, in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from streamer.pipeline.decode.decoder import Decoder
from streamer.pipeline.decode.times import as_datetime
from streamer.records import NEXT_LEVEL, Decoded, Kind, Records


class Verdict(NamedTuple):
    """A record that counts as several events has one for each."""

    partition: int
    offset: int
    result: Literal["counted", "rejected", "filtered"]
    # What it counts as, or why not.
    detail: str
    value: bytes | None
    positive: bool = False


def judge_chunk(decoder: Decoder, records: Records) -> Iterator[Verdict]:
    for piece, decoded in decoder.pieces(records):
        yield from verdicts_of(piece, decoded)


def verdicts_of(records: Records, decoded: Decoded) -> Iterator[Verdict]:
    counted = defaultdict(list)
    for event in decoded.interactions.iter_rows(named=True):
        parts = {"user": event["user"], "item": event["item"], "id": event["event_id"]}
        detail = _describe(Kind(event["kind"]).name.lower(), event["time_us"], **parts)
        if event["weight"] != event["positives"]:
            detail += f", weight {event['weight']:g}"
        if event["context"]:
            detail += f", context {event['context']}"
        counted[event["row"]].append((detail, bool(event["positives"])))
    for product in decoded.products:
        what = "example" if not product.id else "product" if product.categories else "offer"
        names = [name.replace(NEXT_LEVEL, " > ") for name in product.categories or ()]
        named = {"category": names[0]} if len(names) == 1 else {"categories": names}
        parts = {"id": product.id, "title": product.title, **named}
        what = "deletion" if product.categories is None else what
        detail = _describe(what, product.time_us, **parts)
        if product.expires_us is not None:
            detail += f", expires {_time(product.expires_us)}"
        counted[product.row].append((detail + ", unavailable" * (not product.available), False))
    reasons = {row: reason for row, reason, _ in decoded.rejections}
    for row, (offset, value) in enumerate(
        zip(records.offsets.tolist(), records.values, strict=True)
    ):
        for detail, positive in counted.get(row, ()):
            yield Verdict(records.partition, offset, "counted", detail, value, positive)
        if row in reasons:
            yield Verdict(records.partition, offset, "rejected", reasons[row], value)
        elif row not in counted:
            yield Verdict(records.partition, offset, "filtered", "", value)


def _describe(what: str, time_us: int | None, **fields: object) -> str:
    parts = [f"{name} {value!r}" for name, value in fields.items() if value]
    if time_us is not None:
        parts.append(f"time {_time(time_us)}")
    return f"{what}: {', '.join(parts)}"


def _time(time_us: int) -> str:
    return f"{as_datetime(time_us):%Y-%m-%dT%H:%M:%SZ}"
