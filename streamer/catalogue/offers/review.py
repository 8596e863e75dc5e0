"""The steps of going through `review_queue`, each through the public schema."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from streamer.database.connections import Database
from streamer.database.statements import Statements

SQL = Statements(__file__)


class Case(NamedTuple):
    product_id: str
    title: str
    # The category in doubt, which an offer lacks.
    category: str | None
    suggestions: list[str]
    probability: float
    categories: list[str]

    def with_category(self, chosen: str) -> list[str]:
        """A product in several categories keeps those that are not in doubt."""
        return [chosen if name == self.category else name for name in self.categories] or [chosen]


def next_case(database: Database, reason: str | None, passed: Collection[str]) -> Case | None:
    with database.transaction() as connection:
        row = SQL.next(connection, reason=reason, passed=list(passed)).first()
    return Case(*row) if row else None


def category_names(database: Database) -> list[str]:
    with database.transaction() as connection:
        return list(SQL.names(connection).scalars())


def set_categories(database: Database, product_id: str, categories: Sequence[str]) -> None:
    with database.transaction() as connection:
        SQL.set(connection, id=product_id, categories=list(categories))


def delete(database: Database, product_id: str) -> None:
    with database.transaction() as connection:
        SQL.delete(connection, id=product_id)


def withdraw(database: Database, product_id: str) -> None:
    with database.transaction() as connection:
        SQL.withdraw(connection, id=product_id)
