"""Upgrades in which views and functions change, under users' own objects and grants."""

import psycopg2
import pytest

from streamer.database import definitions
from streamer.database.grants import add_reader
from streamer.errors import SchemaError
from tests.database.schema import SCHEMA, replace_definitions
from tests.support.postgres import changed_url, query


def function(signature, result, body):
    name = signature.partition("(")[0]
    return f"""
CREATE OR REPLACE FUNCTION {signature} RETURNS {result}
LANGUAGE sql STABLE BEGIN ATOMIC {body}; END;
COMMENT ON FUNCTION {name} IS '{signature.replace("'", "")}';
"""


def view(name, body):
    return f"CREATE OR REPLACE VIEW {name} AS {body};"


MINUS = function("streamer.f(a integer, b integer)", "integer", "SELECT a - b")
WITH_DEFAULT = function(
    "streamer.f(a integer, b integer, c integer DEFAULT 100)", "integer", "SELECT a - b + c"
)
FUNCTIONS = "SELECT count(*) FROM pg_proc WHERE proname ~ '^f(_|$)'"


@pytest.fixture
def release(database, monkeypatch, tmp_path, no_grace):
    """`release(*statements)` upgrades to a release whose files also hold these."""
    files = definitions.definition_files()

    def upgrade(*statements):
        (tmp_path / "more.sql").write_text("\n".join(statements))
        monkeypatch.setattr(
            definitions, "definition_files", lambda: [*files, tmp_path / "more.sql"]
        )
        replace_definitions(database)

    return upgrade


def test_unchanged_definitions_are_replaced_in_place(database, sql, release):
    sql("CREATE VIEW mine AS SELECT *, streamer.score(user_id, item_id) s FROM streamer.spm_scores")
    before = sql(SCHEMA), sql("SELECT pg_get_viewdef('mine')")
    release()
    assert (sql(SCHEMA), sql("SELECT pg_get_viewdef('mine')")) == before
    assert sql("TABLE mine") == []


@pytest.mark.parametrize(
    "changed",
    [
        WITH_DEFAULT,
        function("streamer.f(x integer, y integer)", "integer", "SELECT x - y + 100"),
        function("streamer.f(b integer, a integer)", "integer", "SELECT a - b + 100"),
        function("streamer.f(a bigint, b bigint)", "numeric", "SELECT a - b + 100"),
    ],
    ids=["a new argument", "renamed arguments", "another order", "other types"],
)
def test_a_signature_changes_under_a_users_view(database_url, sql, release, role, changed):
    release(MINUS)
    sql(f"""
        CREATE VIEW streamer.mine AS SELECT streamer.f(5, 3);
        GRANT USAGE ON SCHEMA streamer TO {role};
        GRANT SELECT ON streamer.mine TO {role};
        GRANT EXECUTE ON FUNCTION streamer.f TO {role} WITH GRANT OPTION
    """)
    release(changed)
    url = changed_url(database_url, username=role, password="secret")
    assert query(url, "TABLE streamer.mine") == [(102,)]
    assert query(url, "SELECT abs(streamer.f(5, 3) - 100)") == [(2,)]
    may = "SELECT has_function_privilege(%s, 'streamer.f'::regproc, %s)"
    assert sql(may, role, "EXECUTE WITH GRANT OPTION") == [(True,)]
    assert sql(may, "public", "EXECUTE") == [(False,)]


def test_forwarders_follow_later_changes_and_go_with_the_last_user(sql, release):
    fresh = sql(SCHEMA)
    release(function("streamer.f(k integer)", "TABLE (a text, b integer)", "SELECT 'one', k"))
    sql("CREATE VIEW mine AS SELECT * FROM streamer.f(7)")
    wider = "TABLE (c date, b bigint, a text)"
    release(function("streamer.f(k integer)", wider, "SELECT current_date, k, 'two'"))
    assert sql("TABLE mine") == [("two", 7)]
    signature = "streamer.f(k integer, word text DEFAULT 'three')"
    for _ in range(2):
        release(function(signature, wider, "SELECT current_date, k, word"))
        assert sql("TABLE mine") == [("three", 7)]
        assert sql(FUNCTIONS) == [(3,)]
    sql("DROP VIEW mine")
    release()
    assert sql(SCHEMA) == fresh


def test_overloads_stand_side_by_side_each_with_its_comment(sql, release):
    release(MINUS)
    sql("CREATE FUNCTION streamer.f(mine text) RETURNS text RETURN mine")
    for _ in range(2):
        release(MINUS, function("streamer.f(a integer, b integer, c jsonb)", "jsonb", "SELECT c"))
    assert sql("SELECT streamer.f('x'), streamer.f(5, 3), streamer.f(5, 3, '1')") == [("x", 2, 1)]
    assert sql(
        "SELECT obj_description(oid) FROM pg_proc WHERE proname = 'f' ORDER BY pronargs"
    ) == [
        (None,),
        ("streamer.f(a integer, b integer)",),
        ("streamer.f(a integer, b integer, c jsonb)",),
    ]


def test_public_views_gain_columns_and_private_definitions_change_or_go(sql, release):
    fresh = sql(SCHEMA)
    release(
        function("streamer_data.f()", "integer", "SELECT 1 FROM streamer_data.totals"),
        view("streamer_data.inner", "SELECT streamer_data.f() AS a, 'gone' AS b"),
        view("streamer.outer", "SELECT a FROM streamer_data.inner"),
        "CREATE OR REPLACE FUNCTION streamer_data.g() RETURNS trigger LANGUAGE plpgsql",
        "AS 'BEGIN RETURN NULL; END';",
        "CREATE OR REPLACE TRIGGER g AFTER INSERT ON streamer_data.sources",
        "EXECUTE FUNCTION streamer_data.g();",
    )
    sql("CREATE VIEW mine AS TABLE streamer.outer")
    release(
        view("streamer_data.inner", "SELECT true AS c, 2 AS a"),
        view("streamer.outer", "SELECT a, c FROM streamer_data.inner"),
    )
    assert sql("SELECT * FROM mine, streamer.outer") == [(2, 2, True)]
    assert sql(FUNCTIONS) == [(0,)]
    sql("DROP VIEW mine")
    release()
    assert sql(SCHEMA) == fresh


def test_a_private_view_stays_for_as_long_as_a_user_reads_it(sql, release):
    release(
        function("streamer_data.f()", "integer", "SELECT 1 FROM streamer_data.totals"),
        view("streamer_data.inner", "SELECT streamer_data.f() AS a"),
    )
    sql("CREATE VIEW mine AS TABLE streamer_data.inner")
    release(view("streamer_data.inner", "SELECT 'other' AS shape"))
    assert sql("SELECT * FROM mine, streamer_data.inner") == [(1, "other")]


def test_users_own_objects_and_grants_are_left_as_they_are(
    database, database_url, sql, release, role
):
    sql(f"""
        CREATE TABLE streamer.notes AS SELECT 'kept' AS note;
        CREATE VIEW streamer.secrets AS TABLE streamer.notes;
        CREATE VIEW streamer_data.mine AS TABLE streamer.secrets;
        CREATE FUNCTION streamer.for_all() RETURNS integer STABLE RETURN 1;
        GRANT EXECUTE ON FUNCTION streamer.tokens TO PUBLIC;
        GRANT SELECT (payload) ON streamer.rejected_events TO {role}
    """)
    with database.transaction() as connection:
        add_reader(connection, role)
    release(MINUS, view("streamer.added", "SELECT 1"))
    url = changed_url(database_url, username=role, password="secret")
    assert sql("TABLE streamer_data.mine") == [("kept",)]
    assert query(url, "SELECT *, streamer.f(5, 3) FROM streamer.added") == [(1, 2)]
    assert query(url, "SELECT payload FROM streamer.rejected_events") == []
    for name in ("streamer.for_all", "streamer.tokens"):
        assert sql("SELECT has_function_privilege('public', %s::regproc, 'EXECUTE')", name)[0][0]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        query(url, "TABLE streamer.secrets")


@pytest.mark.parametrize(
    ("mine", "changed", "sentence"),
    [
        ("SELECT 1", view("streamer.mine", "SELECT 2"), r'"mine" already exists\): rename it'),
        (
            "SELECT streamer.f(5, 3)",
            function("streamer.f(a integer)", "integer", "SELECT a"),
            r"streamer.f\(integer, integer\), which is used by view streamer.mine",
        ),
    ],
    ids=["its name is needed", "it cannot be forwarded"],
)
def test_an_upgrade_that_would_break_a_users_view_is_refused(sql, release, mine, changed, sentence):
    release(MINUS)
    sql(view("streamer.mine", mine))
    before = sql(SCHEMA)
    with pytest.raises(SchemaError, match=sentence):
        release(changed)
    assert sql(SCHEMA) == before
