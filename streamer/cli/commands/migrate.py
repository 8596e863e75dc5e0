from streamer.cli.flags import Settings
from streamer.cli.wiring import addressed


def command(settings: Settings) -> None:
    """Create or upgrade the schema."""
    from streamer.database.connections import Database
    from streamer.features import migrate

    with (
        addressed(settings, database=True, kafka=False, migrated=False) as settings,
        Database.from_settings(settings) as database,
    ):
        changed = migrate(database, settings)
    print("The schema is now up to date." if changed else "The schema was already up to date.")
