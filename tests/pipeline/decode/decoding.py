"""Running the decoder on records made by hand."""

import json
from dataclasses import replace

import numpy as np

from streamer.config.topics import Topic, TopicSettings
from streamer.pipeline.decode.frames import FrameValues
from streamer.pipeline.decoders import decoder_for
from streamer.records import BufferValues, Records

GOOD = {"user": "u", "item": "i", "clicked": True}
# Enough for the decoder to work a column at a time.
MANY = 300


def as_records(values, keys=None, headers=None):
    values = [json.dumps(v).encode() if isinstance(v, dict | list) else v for v in values]
    return Records(
        0,
        0,
        0,
        len(values),
        np.arange(len(values)),
        values,
        key=lambda row: keys[row] if keys else None,
        headers=lambda row: headers[row] if headers else {},
    )


def in_buffer(values):
    """Records as the default Kafka client gives them."""
    sizes = np.array([-1 if value is None else len(value) for value in values])
    ends = (sizes.clip(0) + 1).cumsum()
    data = b"".join(b'"' + (value or b"") for value in values)
    return replace(as_records(values), values=BufferValues(data, ends - sizes.clip(0), sizes))


def decoder(kind="interactions", registry=None, **options):
    settings = TopicSettings(schema_registry_url=registry and registry.url)
    return decoder_for(Topic(name="topic", kind=kind, **options), settings)


def brief(product):
    """Its row, id, title, description, category and time. Only one category is not a tuple."""
    names = product.categories
    return (*product[:4], names[0] if len(names or ()) == 1 else names, product.time_us)


def results(decoder, values, keys=None, headers=None):
    """For each record: its fields as a tuple, its reason, or None if it was filtered."""
    decoded = decoder.decode(as_records(values, keys, headers))
    counted = [*decoded.interactions[:, :6].rows(), *map(brief, decoded.products)]
    found = {row: tuple(fields) for row, *fields in counted}
    found |= {row: reason for row, reason, _ in decoded.rejections}
    assert len(found) == len(counted) + len(decoded.rejections) == len(values) - decoded.filtered
    return [found.get(row) for row in range(len(values))]


def events(decoder, values, *columns, keys=None):
    """For each record: a list of its events as tuples of these columns, or its reason."""
    records = values if isinstance(values, Records) else as_records(values, keys)
    found = []
    for piece, decoded in decoder.pieces(records):
        part = [[] for _ in piece.values]
        for row, *fields in decoded.interactions.select("row", *columns).rows():
            part[row].append(tuple(fields) if len(fields) > 1 else fields[0])
        for row, reason, _ in decoded.rejections:
            assert part[row] == []
            part[row] = reason
        found += part
    return found


def frame_records(frame):
    return replace(as_records([None] * frame.height), values=FrameValues(frame, {}))


def result(value, **options):
    """One record's result, which must be the same alone and amid good records."""
    [alone] = results(decoder(**options), [value])
    amid = results(decoder(**options), [GOOD] * MANY + [value] + [GOOD])
    assert amid.pop(MANY) == alone
    assert len(set(amid)) == 1
    assert results(decoder(**options), [value] * MANY) == [alone] * MANY
    return alone
