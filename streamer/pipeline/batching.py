"""Decoded records, gathered into the batch that one transaction writes."""

import time

import msgspec

from streamer.errors import ConflictError
from streamer.pipeline.arrivals import MOST_AHEAD_US, latest_timestamp_ms
from streamer.pipeline.commit import Batch, Move
from streamer.pipeline.rejects import Reject
from streamer.records import Decoded, Partition, ProductChange, Records

# Rough memory for a frame, and for each kind of record, on their way into PostgreSQL. Products
# and rejects weigh more than they hold, since they gain nothing from a large batch.
_FRAME_BYTES = 16_000
_PRODUCT_BYTES = 4_000
_REJECT_BYTES = 2_000
_TEXT_COPIES = 8


def add_records(batch: Batch, records: Records, decoded: Decoded) -> int:
    """Add records and the step of their offset. Return roughly their bytes, but for the events'."""
    partition = Partition(records.source_id, records.partition)
    move = batch.moves.setdefault(partition, Move(records.start, records.start))
    if move.next_offset != records.start:
        raise ConflictError("The records do not follow those before them.")
    move.next_offset = records.next_offset
    if records.leader_epoch is not None:
        move.leader_epoch = records.leader_epoch
    if len(records.values) and (last_ms := _timestamp_ms(records, -1)) is not None:
        move.reached_ms = last_ms
    rejects = [
        Reject(
            records.source_id,
            records.partition,
            int(records.offsets[row]),
            _timestamp_ms(records, row),
            row in records.faults,
            reason,
            user,
            records.values[row],
            records.key(row),
            msgspec.msgpack.encode(headers) if (headers := records.headers(row)) else None,
        )
        for row, reason, user in decoded.rejections
    ]
    batch.rejects += rejects
    move.tally["rejected"] += len(rejects)
    kept_bytes = sum(len(part or b"") for r in rejects for part in (r.payload, r.key, r.headers))
    return (
        _FRAME_BYTES
        + add_accepted(batch, move, records, decoded)
        + _REJECT_BYTES * len(rejects)
        + _TEXT_COPIES * kept_bytes
    )


def add_accepted(batch: Batch, move: Move, records: Records, decoded: Decoded) -> int:
    """Add all but the rejections. Return roughly how many bytes the products take."""
    now_us = time.time_ns() // 1000
    size = 0
    if not decoded.interactions.is_empty():
        move.tally["redated"] += batch.interactions.add(records, decoded.interactions)
    for product in decoded.products:
        timestamp_ms = _timestamp_ms(records, product.row)
        time_us = arrival_us = now_us if timestamp_ms is None else timestamp_ms * 1000
        if product.time_us is not None:
            if product.time_us > arrival_us + MOST_AHEAD_US:
                move.tally["redated"] += 1
            else:
                time_us = product.time_us
        batch.products.append(
            ProductChange(
                records.source_id,
                records.partition,
                int(records.offsets[product.row]),
                time_us,
                product.id,
                product.title,
                product.description,
                product.categories,
                product.available,
                product.expires_us,
                product.key.hex() if product.key else None,
                time_us == product.time_us,
                product.id_from_key,
            )
        )
        size += _PRODUCT_BYTES + 4 * _TEXT_COPIES * (len(product.title) + len(product.description))
    move.tally["counted"] += decoded.interactions.height + len(decoded.products)
    move.tally["filtered"] += decoded.filtered
    return size


def _timestamp_ms(records: Records, row: int) -> int | None:
    if records.timestamps_ms is None:
        return None
    timestamp_ms = int(records.timestamps_ms[row])
    return timestamp_ms if 0 <= timestamp_ms <= latest_timestamp_ms() else None
