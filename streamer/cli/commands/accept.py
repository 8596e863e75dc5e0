from typing import TYPE_CHECKING

from streamer.cli.flags import DATABASE, KAFKA, TopicName, Yes

if TYPE_CHECKING:
    from streamer.config.settings import Settings

FLAGS = (*DATABASE, *KAFKA)


def command(settings: "Settings", topic: TopicName, yes: Yes = False) -> None:
    """Go on after an offset gap or a recreated topic, keeping the counts."""
    from streamer.cli.repositioning import repositioner

    with repositioner(settings, topic, yes) as offsets:
        print(offsets.accept())
