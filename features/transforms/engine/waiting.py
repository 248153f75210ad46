"""Waiting for a Beam job, which a cluster would go on running after the user has stopped us."""

import time
from typing import Any

from apache_beam.runners.runner import PipelineState

from features.core.command import say

CANCEL_SECONDS = 120
POLL_SECONDS = 2


def wait_for(result: Any, stage: str) -> None:
    """Show the job's id, and wait for it. If interrupted, stop the job before the caller clears its files."""
    # Dataflow's result has a method for the id, and Flink's and Spark's only an attribute. Local jobs have none.
    job_id = result.job_id() if hasattr(result, "job_id") else getattr(result, "_job_id", None)
    name = f"Beam job {job_id}" if job_id else "the Beam job"
    try:
        if job_id:
            say(f"{stage} runs as {name}")
        result.wait_until_finish()
    except KeyboardInterrupt, SystemExit:
        _cancel(result, name)
        raise
    finally:
        # The Dask runner opens a client for each pipeline, perhaps with a cluster of its own, and never closes it.
        if client := getattr(result, "client", None):
            client.close()


def _cancel(result: Any, name: str) -> None:
    say(f"Cancelling {name}; press Ctrl-C again to leave without waiting")
    deadline = time.monotonic() + CANCEL_SECONDS
    try:
        result.cancel()
        while not PipelineState.is_terminal(result.state):
            if time.monotonic() > deadline:
                raise TimeoutError(f"it has not stopped after {CANCEL_SECONDS} s")
            time.sleep(POLL_SECONDS)
    except Exception as error:  # each runner has its own
        say(f"Could not cancel {name}: {error}. Stop it in the runner's console.")
