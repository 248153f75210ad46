"""The few messages of Beam's that would mislead a user. All its other warnings and errors show."""

import logging

FAULT_MARK = "kith-fault:"

# By logger, a part of each message.
NOISE = {
    "root": "apitools not found",  # on import, about BigQuery
    "apache_beam.runners.worker.sdk_worker_main": "No semi_persistent_directory found",  # local workers need none
    # The tracebacks of a fault that the driver then reports in one line.
    "apache_beam.runners.common": FAULT_MARK,
    "apache_beam.runners.worker.sdk_worker": FAULT_MARK,
}


def hide_noise() -> None:
    for logger in NOISE:
        logging.getLogger(logger).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    return NOISE.get(record.name, FAULT_MARK) not in record.getMessage()
