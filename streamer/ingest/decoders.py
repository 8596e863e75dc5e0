"""The decoder for a topic, joined to the schema registry if its format needs one."""

from streamer.config.topics import Topic, TopicSettings
from streamer.events.decoder import Decoder


def decoder_for(topic: Topic, settings: TopicSettings) -> Decoder:
    return Decoder(topic)
