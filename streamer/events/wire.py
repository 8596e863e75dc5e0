"""Schema Registry's wire format: a zero byte, a schema id of four bytes, then the record."""

PREFIX_BYTES = 5


def has_prefix(value: bytes) -> bool:
    return len(value) >= PREFIX_BYTES and value[0] == 0
