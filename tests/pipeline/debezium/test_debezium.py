"""Real Debezium's records go through the broker, and the stored products equal the table."""

import json
from itertools import cycle

import pytest

from tests.pipeline.debezium.capture import Feed
from tests.pipeline.debezium.shop import captured_shop
from tests.support.postgres import query

every_shape = pytest.mark.parametrize(
    "shape", ["envelope", "tombstone", "rewrite", "rewrite-with-tombstone"]
)
# A column of each type that can be a time, and SQL for the instant that it means.
TIMES = {
    "changed_on": "changed_on::timestamp AT TIME ZONE 'UTC'",
    "changed_at": "changed_at AT TIME ZONE 'UTC'",
    "changed_zoned": "changed_zoned",
    "changed_epoch": "to_timestamp(changed_epoch)",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with captured_shop(tmp_path_factory.mktemp("shop")) as shop:
        yield shop


@pytest.fixture
def consume(shop, broker, command, sql):
    """Count tables' feeds, each on its own topic. Gives the products, and the rejects by table."""
    _, feeds = shop

    def run(connector, shape, schemas, **fields_by_table):
        topics = {}
        producer = broker.producer()
        for table, fields in fields_by_table.items():
            name = broker.create()
            for key, value, headers in feeds[Feed(connector, table, shape, schemas)]:
                producer.produce(name, value, key, headers=headers)
            topics[table] = {
                "name": name,
                "kind": "products",
                "debezium": shape == "envelope",
                "fields": fields | {"available": "in_stock"},
            }
        assert producer.flush(60) == 0
        command("consume", "--drain", topics=json.dumps(list(topics.values())))
        reasons = "SELECT reason FROM streamer.rejected_events WHERE source = %s"
        rejects = {table: sql(reasons, topic["name"]) for table, topic in topics.items()}
        stored = sql(
            "SELECT product_id, title, category, available, updated_at, expires_at"
            " FROM streamer.products"
        )
        return sorted(stored), {table: found for table, found in rejects.items() if found}

    return run


def rows(shop, table, fields, id="id::text"):
    """The table as PostgreSQL itself gives it, in the columns of the view `products`."""
    url, _ = shop
    expiry = "ends_on::timestamp AT TIME ZONE 'UTC'" if "expires_at" in fields else "NULL"
    columns = f"{id}, title, category, in_stock, {TIMES[fields['time']]}, {expiry}"
    found = query(url, f"SELECT {columns} FROM {table}")
    assert found
    return found


def all_rows(shop, fields_by_table):
    return sorted(row for each in fields_by_table.items() for row in rows(shop, *each))


@every_shape
def test_with_schemas_the_products_equal_the_tables(shop, consume, shape):
    tables = "by_integer", "by_numeric", "by_any_numeric", "by_date", "toasted_in_full"
    fields = {
        table: {"time": time, "expires_at": "ends_on"} for table, time in zip(tables, cycle(TIMES))
    }
    assert consume("defaults", shape, True, **fields) == (all_rows(shop, fields), {})


@every_shape
def test_without_schemas_decimals_as_strings_equal_the_tables(shop, consume, shape):
    fields = {
        "by_integer": {"time": "changed_at"},
        "by_numeric": {"time": "changed_epoch"},
        "by_any_numeric": {"time": "changed_zoned"},
        "toasted_in_full": {"time": "changed_at"},
    }
    assert consume("decimal_strings", shape, False, **fields) == (all_rows(shop, fields), {})


@pytest.mark.parametrize("shape", ["envelope", "tombstone"])
def test_without_schemas_what_cannot_be_read_names_the_setting(shop, consume, shape):
    plain = {"time": "changed_zoned"}
    unreadable = {
        "by_integer": ({"time": "changed_epoch"}, "`decimal.handling.mode`"),
        "toasted_in_full": ({"time": "changed_on"}, "`schemas.enable`"),
    }
    stored, rejects = consume(
        "defaults",
        shape,
        False,
        **{table: fields for table, (fields, _) in unreadable.items()},
        by_numeric=plain,
        by_any_numeric=plain,
        by_date=plain | {"expires_at": "ends_on"},
    )
    for table, (_, setting) in unreadable.items():
        # Five rows in the snapshot, an insert, an update and the new key.
        assert [setting in reason for (reason,) in rejects.pop(table)] == [True] * 8
    # Ids that look like other ids are kept as they come, so each still names one row.
    in_base64 = "encode(substr(int2send(id::int2), CASE WHEN id < 128 THEN 2 ELSE 1 END), 'base64')"
    in_days = "(id - date '1970-01-01')::text"
    never_expiring = "by_date WHERE ends_on IS NULL"
    assert stored == sorted(
        rows(shop, "by_numeric", plain, in_base64)
        + rows(shop, "by_any_numeric", plain)
        + rows(shop, never_expiring, plain, in_days)
    )
    assert {"`schemas.enable`" in reason for (reason,) in rejects.pop("by_date")} == {True}
    assert rejects == {}


@pytest.mark.parametrize(
    ("shape", "schemas"), [("envelope", True), ("tombstone", False), ("rewrite", True)]
)
def test_a_toasted_column_that_an_update_left_out(shop, consume, shape, schemas):
    fields = {"time": "changed_at"}
    stored, rejects = consume("defaults", shape, schemas, toasted=fields)
    # Row 11 was updated, and keeps its earlier version. Row 14 got the key 17.
    (earlier_id, earlier_title, earlier_category, *_), *others = stored
    updated, *intact, _ = sorted(rows(shop, "toasted", fields))
    assert (earlier_id, earlier_title, earlier_category) == (*updated[:2], "Laptops")
    assert others == intact
    assert ["REPLICA IDENTITY to FULL" in reason for (reason,) in rejects["toasted"]] == [True] * 2
