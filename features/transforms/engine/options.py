"""Beam's own options: checked strictly, and with a local runner that downloads nothing."""

import argparse
import importlib
import os
from collections.abc import Sequence
from typing import NoReturn

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions, StandardOptions
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners.portability.fn_api_runner.fn_runner import ExtendedProvisionInfo, FnApiRunner
from apache_beam.runners.runner import create_runner

from features.core.errors import KithError
from features.transforms.engine.quiet import quiet

LOCAL_RUNNER = "FnApiRunner"
DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
# Beam's default and DirectRunner first try to download the Prism binary, with no timeout.
RUNNERS = {"direct": LOCAL_RUNNER, "fnapi": LOCAL_RUNNER, "dask": DASK_RUNNER}


def pipeline_options(flags: Sequence[str]) -> PipelineOptions:
    chooser = _strict(argparse.ArgumentParser(add_help=False))
    chooser.add_argument("--runner", default="direct")
    chosen, flags = chooser.parse_known_args(flags)
    runner = RUNNERS.get(chosen.runner.lower().removesuffix("runner"), chosen.runner)
    try:
        instance = create_runner(runner)  # importing a runner also declares its options
        if runner == DASK_RUNNER:
            importlib.import_module("distributed")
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
    with quiet():
        if faults := PipelineOptionsValidator(options, instance).validate():
            raise KithError(f"Beam refuses its options: {' '.join(faults)}")
    return options


def new_pipeline(options: PipelineOptions) -> beam.Pipeline:
    if options.view_as(StandardOptions).runner != LOCAL_RUNNER:
        return beam.Pipeline(options=options)
    # The local runner's worker processes share our terminal, and get no options but these.
    provision = ExtendedProvisionInfo()
    provision.provision_info.pipeline_options["default_sdk_harness_log_level"] = "CRITICAL"
    return beam.Pipeline(FnApiRunner(provision_info=provision), options)


def temp_location(options: PipelineOptions) -> str | None:
    location = options.view_as(GoogleCloudOptions).temp_location
    return location and (location if "://" in location else os.path.abspath(location))


def _strict(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    def refuse(message: str) -> NoReturn:
        raise KithError(f"{message} (see `kith preprocess --help`; other options must be Beam's)")

    parser.allow_abbrev = False
    parser.error = refuse  # type: ignore[method-assign]
    return parser
