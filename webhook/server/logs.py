"""One JSON object per line on standard error. Whatever a call passes as `extra` becomes a field."""

import json
import logging
from datetime import UTC, datetime

from aiohttp import http_exceptions

_STANDARD = vars(logging.makeLogRecord({})).keys() | {"message", "asctime"}

# Names and reasons come from users' objects, so they can be of any length.
_MAX_FIELD_LENGTH = 2000


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        for key, value in vars(record).items():
            if key not in _STANDARD:
                entry[key] = value[:_MAX_FIELD_LENGTH] if isinstance(value, str) else value
        if record.exc_info and (error := record.exc_info[1]):
            # The HTTP parser's errors quote the offending bytes, which may be part of an object.
            quotes_input = isinstance(error, http_exceptions.HttpProcessingError)
            entry["error"] = type(error).__name__ if quotes_input else self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    # Libraries stay at warning: at debug some of them print credentials and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("webhook").setLevel(level.upper())
    logging.captureWarnings(True)
