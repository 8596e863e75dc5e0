"""Logs on standard error: readable by default, JSON on request."""

import json
import logging
from datetime import UTC, datetime

from streamer.config.service import ServiceSettings


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
                "level": record.levelname.lower(),
                "logger": record.name,
                "process": record.process,
                "message": super().format(record),
            }
        )


def start_logging(settings: ServiceSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _JsonFormatter()
        if settings.log_format == "json"
        else logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("streamer").setLevel(settings.log_level.upper())
    # The client logs each retry, and at its lowest level the login too. We report outages once.
    logging.getLogger("kafka").setLevel(
        logging.WARNING if settings.log_level == "debug" else logging.CRITICAL + 1
    )
