"""One JSON object a line, on standard error.

An exception's text may quote what was submitted, so only its class and its place are ever written.
"""

import logging
import sys
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


def describe(error: BaseException) -> str:
    """An exception's class, and the line that raised it."""
    return " at ".join([type(error).__name__, *_frames(error)[-1:]])


def _frames(error: BaseException) -> list[str]:
    return [
        f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]


def _without_exception_text(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    if given := event.pop("exc_info", None):
        error = sys.exception() if given is True else given[1] if isinstance(given, tuple) else given
        if error is not None:
            event.update(error=type(error).__name__, traceback=_frames(error))
    return event


def _without_arguments(record: logging.LogRecord) -> bool:
    """Libraries log request lines and exceptions' texts. Their bare message says enough."""
    if record.exc_info:
        record.args = ()
    if str(record.msg).startswith("Invalid request from"):  # gunicorn quotes the request itself
        record.msg = "invalid HTTP request"
    return True


def configure_logs(level: int) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _without_exception_text,
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    libraries = logging.StreamHandler(sys.stderr)
    libraries.addFilter(_without_arguments)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render, foreign_pre_chain=[*shared, structlog.stdlib.add_logger_name]
        )
    )
    logging.basicConfig(handlers=[libraries], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
