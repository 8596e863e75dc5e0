"""The decoder for a topic, joined to the schema registry if its format needs one."""

from functools import partial

from streamer.config.topics import Topic, TopicSettings
from streamer.errors import SettingsError
from streamer.events.decoder import Decoder
from streamer.events.wire import Format, RegistryReader


def decoder_for(topic: Topic, settings: TopicSettings) -> Decoder:
    if topic.format in ("json", "json-schema"):
        return Decoder(topic)
    from streamer.sources.registry import Registry

    return Decoder(topic, partial(RegistryReader, _format(topic), Registry(settings).schema))


def _format(topic: Topic) -> Format:
    try:
        if topic.format == "avro":
            from streamer.events.avro import AVRO

            return AVRO
        from streamer.events.protobuf import PROTOBUF
    except ImportError:
        raise SettingsError(
            f"The topic {topic.name} is {topic.format}, which needs an extra: install Streamer with"
            f" `[{topic.format}]` after its name."
        ) from None
    return PROTOBUF
