"""A local worker process: Beam's own, showing warnings and errors only, as it shares the user's terminal."""

import logging
import sys

from apache_beam.runners.worker import sdk_worker_main

if __name__ == "__main__":
    logging.disable(logging.INFO)  # the worker sets its own level to INFO, and is sent no option that could raise it
    sdk_worker_main.main(sys.argv)
