"""Beam's own options: checked strictly, and with a local runner that downloads nothing."""

import argparse
import importlib
import logging
import os
import shlex
import sys
from collections.abc import Sequence
from typing import NoReturn

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import DirectOptions, GoogleCloudOptions, PipelineOptions, StandardOptions
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
from apache_beam.runners.runner import create_runner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from features import storage
from features.core.errors import KithError

LOCAL_RUNNER = "FnApiRunner"
DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
# Beam's default and DirectRunner first try to download the Prism binary, with no timeout.
RUNNERS = {"direct": LOCAL_RUNNER, "fnapi": LOCAL_RUNNER, "dask": DASK_RUNNER}
WORKER = "features.transforms.engine.worker"
MOST_THREADS = 4  # each holds a task's memory


def pipeline_options(flags: Sequence[str]) -> PipelineOptions:
    chooser = _strict(argparse.ArgumentParser(add_help=False))
    chooser.add_argument("--runner", default="direct")
    chosen, flags = chooser.parse_known_args(flags)
    runner = RUNNERS.get(chosen.runner.lower().removesuffix("runner"), chosen.runner)
    try:
        instance = create_runner(runner)  # importing a runner also declares its options
        if runner == DASK_RUNNER:
            importlib.import_module("distributed")
            logging.getLogger("distributed").setLevel(logging.WARNING)  # or it reports every connection
    except (ValueError, ImportError, AttributeError) as error:
        raise KithError(f"cannot use the runner {chosen.runner}: {error}") from None
    if flags:
        # Beam only warns of options that it does not know, but it lends out the parser that knows them all.
        parsers: list[argparse.ArgumentParser] = []
        PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
        _strict(parsers[0]).parse_args(flags)
    if runner == DASK_RUNNER and not any(flag.startswith(("--dask_npartitions", "--dask_partition")) for flag in flags):
        flags.append("--dask_partition_size=1")  # an element is a whole block; Dask would put 128 in a task
    # Beam's type inference reads bytecode for longer than a small stage runs.
    options = PipelineOptions([f"--runner={runner}", "--no_pipeline_type_check", *flags])
    storage.configure(options)  # Beam would wait for the first pipeline, and we use files before that
    if faults := PipelineOptionsValidator(options, instance).validate():
        raise KithError(f"Beam refuses its options: {' '.join(faults)}")
    try:
        if storage.is_address(location := temp_location(options) or "."):
            storage.file_system(location)
    except KithError as error:
        raise KithError(f"--temp_location: {error}") from None
    return options


def threaded(options: PipelineOptions) -> PipelineOptions:
    """The same options with a thread for each core, unless they already say where and how to run."""
    stated = options.get_all_options(drop_default=True)
    if stated["runner"] != LOCAL_RUNNER or stated.keys() & {"direct_num_workers", "direct_running_mode"}:
        return options
    threads = min(pa.cpu_count(), MOST_THREADS)
    return PipelineOptions([], **stated, direct_running_mode="multi_threading", direct_num_workers=threads)


def is_local(options: PipelineOptions) -> bool:
    return options.view_as(StandardOptions).runner == LOCAL_RUNNER


def workers_lack_options(options: PipelineOptions) -> bool:
    """Dask's workers and local worker processes are not sent the options, and so not those of the file systems."""
    return options.view_as(StandardOptions).runner == DASK_RUNNER or _in_subprocesses(options)


def new_pipeline(options: PipelineOptions) -> beam.Pipeline:
    if not _in_subprocesses(options):
        return beam.Pipeline(options=options)
    # These workers share our terminal, and log before they read any option. So we name their command ourselves,
    # which the runner allows only in its default mode.
    workers = SubprocessSDKEnvironment.from_command_string(shlex.join([sys.executable, "-m", WORKER]))
    stated = options.get_all_options(drop_default=True) | {"direct_running_mode": "in_memory"}
    return beam.Pipeline(FnApiRunner(workers), PipelineOptions([], **stated))


def temp_location(options: PipelineOptions) -> str | None:
    location = options.view_as(GoogleCloudOptions).temp_location
    return location and (location if storage.is_address(location) else os.path.abspath(location))


def _in_subprocesses(options: PipelineOptions) -> bool:
    return is_local(options) and options.view_as(DirectOptions).direct_running_mode == "multi_processing"


def _strict(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    def refuse(message: str) -> NoReturn:
        raise KithError(f"{message} (see --help; an option that it does not list must be Beam's)")

    parser.allow_abbrev = False
    parser.error = refuse  # type: ignore[method-assign]
    return parser
