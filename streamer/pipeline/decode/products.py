"""Products, plain or as Debezium's change events, from the columns of their fields."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from itertools import repeat

from streamer.config.paths import HEADER, KEY, FieldPath
from streamer.config.topics import Topic
from streamer.pipeline.decode.categories import as_categories, as_path
from streamer.pipeline.decode.documents import BadValueError, FieldColumns, Parser, pick, single
from streamer.pipeline.decode.html import plain_text
from streamer.pipeline.decode.json_parser import NULL
from streamer.pipeline.decode.keys import key_document
from streamer.pipeline.decode.mapping import DELETION_MARKS, FieldMapping
from streamer.pipeline.decode.times import DAY_COUNT, DAY_COUNTS_US, as_expiry_us, as_time_us
from streamer.pipeline.decode.values import (
    as_availability,
    as_description,
    as_id,
    as_text,
)
from streamer.records import MAX_PRODUCT_TEXT_BYTES, Decoded, Product, Records, Rejection

Values = dict[str, object]

_OPERATION: FieldPath = ("op",)
# Create, read in a snapshot, update, delete; and a message, which changes no row.
_OPERATIONS = ("c", "r", "u", "d", "m")
# What Debezium sends for a large PostgreSQL value that an update left alone.
_UNAVAILABLE = "__debezium_unavailable_value"
# Stands for the id when the key has fields, and none of them has the id's name.
_OTHER_KEY = object()


class Products:
    def __init__(self, topic: Topic) -> None:
        self._debezium = topic.debezium
        self._as_time_us, self._as_expiry_us = (
            partial(rule, time_format=topic.time_format, date_order=topic.date_order)
            for rule in (as_time_us, as_expiry_us)
        )
        self._category_field = "category_path" if topic.fields.category_path else "category"
        self._as_categories = (
            as_path
            if topic.fields.category_path
            else partial(as_categories, split_at=topic.split_categories)
        )
        # A topic may use these two names for something else, so only a mapped one can be wrong.
        self._maps_available = topic.fields.available is not None
        self._maps_expiry = topic.fields.expires_at is not None
        self._mapping = FieldMapping(topic, ("after",) if topic.debezium else ())
        self.paths = list(self._mapping.value_paths)
        ids = [path for path in self._mapping.fields["id"] if path[0] != HEADER]
        self._key_paths = [path[-1:] for path in ids if path[0] != KEY]
        self._old_ids = [("before", *path[1:]) for path in ids if topic.debezium and path[0] != KEY]
        if topic.debezium:
            self.paths += [_OPERATION, *self._old_ids]

    def decode(self, records: Records, table: FieldColumns, parser: Parser) -> Decoded:
        events = self._mapping.complete(table, records, parser)
        found = {name: self._mapping.column(table, events, name) for name in self._mapping.fields}
        found["category_path"] = self._mapping.all_values(table, "category_path")
        columns = {name: column for name, column in found.items() if column}
        filtered = self._mapping.filtered(table, events).tolist()
        operations = self._operations(records, table)
        rows = range(table.size) if table.records is None else table.records.tolist()
        reasons: dict[int, str] = {}
        passed_over: list[int] = []
        products: list[Product] = []
        for index, (row, operation) in enumerate(zip(rows, operations, strict=True)):
            values: Values = {name: column[index] for name, column in columns.items()}
            try:
                if operation not in _OPERATIONS or index in table.faults:
                    raise BadValueError(table.faults.get(index) or _unknown(operation))
                # An update that makes a row fail the filter removes its product.
                deleting = operation == "d" or (operation == "u" and filtered[index])
                if not deleting and (operation == "m" or filtered[index]):
                    passed_over.append(row)
                    continue
                # The products of a batch cannot all be the one that its key names.
                in_batch = table.records is not None and _shared(rows, index)
                key = None if in_batch else records.key(row)
                from_key = self._find_id(values, table, index, key, parser, deleting)
                digest = blake2b(key, digest_size=16).digest() if key else None
                if deleting:
                    products.append(self._deletion(row, values, digest, from_key))
                else:
                    products.append(self._product(records, row, values, digest))
            except BadValueError as error:
                reasons.setdefault(row, str(error))
        if reasons:
            products = [product for product in products if product.row not in reasons]
        return Decoded(
            products=products,
            rejections=list(map(Rejection, reasons, reasons.values())),
            filtered=sum(row not in reasons for row in passed_over),
            kind="products",
        )

    def _operations(self, records: Records, table: FieldColumns) -> list[object]:
        """Debezium's letter for what each document does. A tombstone is no fault here."""
        operations: list[object] = list(
            table.column(_OPERATION) if self._debezium else repeat("c", table.size)
        )
        for path in DELETION_MARKS.keys() & table.columns.keys():
            # A flattened row may be an update of a product that was stored before.
            for index, mark in enumerate(table.columns[path]):
                if mark is not None and not self._debezium:
                    operations[index] = "u"
        for index in self._mapping.deleted(table).nonzero()[0].tolist():
            operations[index] = "d"
        for index, reason in list(table.faults.items()):
            row = index if table.records is None else int(table.records[index])
            if row not in records.faults and (reason == NULL or records.values[row] is None):
                operations[index] = "d"
                del table.faults[index]
        return operations

    def _find_id(
        self,
        values: Values,
        table: FieldColumns,
        index: int,
        key: bytes | None,
        parser: Parser,
        deleting: bool,
    ) -> bool:
        """Fill in a missing id, from the row before the change or else from the key.

        Return whether a deletion's key is a surer guide than that id.
        """
        if values.get("id"):
            return False
        for path in self._old_ids:
            if values.get("id") is None:
                values["id"] = table.column(path)[index]
        # Of a deleted row PostgreSQL gives the key, and Debezium makes up "" or 0 for the rest.
        if deleting and key and values.get("id") in ("", 0):
            values["id"] = None
        if values.get("id") is not None or not self._mapping.fields["id"]:
            return False
        values["id"] = self._id_in_key(key_document(key, parser))
        return True

    def _id_in_key(self, key: object) -> object:
        if not isinstance(key, dict):
            return single(key)
        for path in self._key_paths:
            if (found := pick(key, path)) is not None:
                return found
        # Compaction needs a key, so `send` gives a product with no id one whose only value is null.
        return _OTHER_KEY if any(value is not None for value in key.values()) else None

    def _deletion(self, row: int, values: Values, key: bytes | None, from_key: bool) -> Product:
        if values.get("id") is not None and not from_key:
            return Product(row, self._mapping.read("id", as_id, values), key=key)
        if key is None or not self._mapping.fields["id"]:
            raise BadValueError("a deletion needs a key, or the `id` of the product to remove")
        # A key that holds no id still finds the product that came under it.
        with suppress(BadValueError):
            return Product(row, as_id(values["id"]), key=key, id_from_key=True)
        return Product(row, None, key=key, id_from_key=True)

    def _product(self, records: Records, row: int, values: Values, key: bytes | None) -> Product:
        read, label = self._mapping.read, self._mapping.label
        if values.get("id") is _OTHER_KEY:
            raise BadValueError(
                f"{label('id')} is missing, and the key has no such field: put it in the key, or"
                " map `id` to `@key.FIELD`"
            )
        product_id = None if values.get("id") is None else read("id", as_id, values)
        categories = read(self._category_field, self._as_categories, values)
        if not categories and product_id is None:
            raise BadValueError(
                f"{label(self._category_field)} is missing, and an offer needs an {label('id')}"
            )
        texts = [*values.values(), *categories]
        if _UNAVAILABLE in texts or values.get("description") == (_UNAVAILABLE,):
            raise BadValueError(
                "Debezium left out an unchanged column: set the table's REPLICA IDENTITY to FULL"
            )
        title = read("title", as_text, values)
        description = read("description", as_description, values) if "description" in values else ""
        if len(title.encode()) + len(description.encode()) > MAX_PRODUCT_TEXT_BYTES:
            raise BadValueError(
                "`title` and `description` together are longer than the limit of"
                f" {MAX_PRODUCT_TEXT_BYTES >> 10} KiB"
            )
        title = plain_text(title)
        if not title.strip():
            raise BadValueError(f"{label('title')} is empty")
        time_us = read("time", self._as_time_us, values) if "time" in values else None
        if time_us and time_us in DAY_COUNTS_US and self._mapping.is_debezium(records, row):
            raise BadValueError(f"{label('time')} {DAY_COUNT}")
        return Product(
            row,
            product_id,
            title,
            plain_text(description),
            categories,
            time_us,
            "available" not in values or self._available(values),
            self._expiry_us(values) if "expires_at" in values else None,
            key if product_id else None,
        )

    def _available(self, values: Values) -> bool:
        if self._maps_available:
            return self._mapping.read("available", as_availability, values)
        return values["available"] is not False

    def _expiry_us(self, values: Values) -> int | None:
        if self._maps_expiry:
            return self._mapping.read("expires_at", self._as_expiry_us, values)
        with suppress(BadValueError):
            return self._as_expiry_us(values["expires_at"])
        return None


def _unknown(operation: object) -> str:
    if operation == "t":
        return "a truncation is not applied: delete the table's rows instead"
    return "`op` is not Debezium's: for flattened rows, remove `debezium`"


def _shared(rows: Sequence[int], index: int) -> bool:
    """Whether another document is in the same record."""
    return rows[max(0, index - 1) : index + 2].count(rows[index]) > 1
