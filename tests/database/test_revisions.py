"""`migrate` changes a database only when the revision does, so SQL must not change without it."""

import hashlib
from pathlib import Path

from streamer.database.definitions import definition_files
from streamer.database.revision import HEAD

MIGRATIONS = Path(__file__).parents[2] / "migrations"

# Add a line with each new revision. Never change the line of one that was released.
DIGESTS = {
    "0005": "01b619633f931781",
    "0021": "e2007f1637edc0f2",
}


def test_changed_sql_comes_with_a_new_revision():
    files = [*definition_files(), *sorted(MIGRATIONS.rglob("*.sql"))]
    text = "".join(path.read_text("utf-8") for path in files)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == DIGESTS.get(HEAD)
