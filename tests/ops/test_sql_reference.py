import pytest

from ops.sql_reference import PAGE, UndocumentedError, reference


def test_everything_public_has_a_comment_and_the_page_is_current(database):
    assert PAGE.read_text(encoding="utf-8") == reference(database), (
        "Run: python -m ops.sql_reference"
    )


@pytest.mark.parametrize(
    "target",
    ["VIEW streamer.totals", "COLUMN streamer.totals.events", "FUNCTION streamer.spm_score"],
)
def test_a_missing_comment_is_named(database, sql, target):
    sql(f"COMMENT ON {target} IS NULL")
    with pytest.raises(UndocumentedError, match=target.split()[1]):
        reference(database)
