"""Products and their word counts."""

from collections.abc import Sequence

from streamer.config.categories import CategorySettings
from streamer.records import ProductChange
from streamer.store.database import Connection


def prepare_products(connection: Connection, settings: CategorySettings) -> None:
    """Called by every `migrate`, last, in its transaction."""


def apply_products(connection: Connection, changes: Sequence[ProductChange]) -> None:
    raise NotImplementedError


def take_back_products(connection: Connection, source_id: int) -> None:
    """Remove whatever this source contributed."""
