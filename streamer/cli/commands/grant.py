from typing import Annotated

from typer import Argument, Option

from streamer.cli.flags import Settings
from streamer.cli.wiring import connected


def command(
    settings: Settings,
    role: Annotated[str, Argument(help="An existing database role.")],
    edit: Annotated[
        bool, Option("--edit", help="Also allow set_category, rename_category and delete_product.")
    ] = False,
) -> None:
    """Let a role read the public schema, except rejected payloads and forget_user."""
    from streamer.database.grants import add_reader

    with connected(settings) as (_, database), database.transaction() as connection:
        add_reader(connection, role, edit)
    print(f"`{role}` can now read schema streamer, {'and' if edit else 'but not'} edit products.")
