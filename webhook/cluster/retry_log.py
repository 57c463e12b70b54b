"""Keeps a loop that retries every second or so from logging the same failure each time."""

import logging


class RetryLog:
    def __init__(self, log: logging.Logger, message: str) -> None:
        self._log = log
        self._message = message
        self._last = ""

    def failed(self, error: Exception) -> None:
        """Log a warning, unless the previous attempt failed in the same way."""
        reason = str(error) or "timed out"
        if reason != self._last:
            self._log.warning(self._message, extra={"error": reason})
        self._last = reason

    def succeeded(self) -> None:
        self._last = ""
