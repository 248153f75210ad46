"""Beam's file systems: their options, and their failures in words that a user can act on."""

import argparse
import functools
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from features.core.errors import KithError
from features.storage.addresses import Place

# For each scheme, Beam's extra and a module that it installs.
EXTRAS = {"gs": ("gcp", "google.cloud"), "s3": ("aws", "boto3"), "hdfs": ("hadoop", "hdfs"), "azfs": ("azure", "azure")}
# Beam logs the first on import, about BigQuery. The second is the traceback of an error that it then raises.
NOISE = ("apitools not found", "Error in _start_upload")


def configure(options: Sequence[str] | Any) -> None:
    """Set the options of every later use of an address, from Beam's flags or from its `PipelineOptions`."""
    if isinstance(options, Sequence):
        if not options:
            return
        options = _parsed(options)
    _file_systems().set_options(options)


def file_system(address: Place) -> Any:
    """Beam's `FileSystem` for an address."""
    with reaching(address, "reach") as system:
        return system


@contextmanager
def reaching(address: Place, action: str) -> Iterator[Any]:
    """Yield the address's file system. Each client has exceptions of its own, so any of them is reworded."""
    address = os.fspath(address)
    scheme, slashes, _ = address.partition("://")
    if not slashes:
        raise KithError(f"{address} needs two slashes after the colon; in Python, give an address as a str, not a Path")
    try:
        yield _file_systems().get_filesystem(address)
    except KithError:
        raise
    except Exception as error:
        raise KithError(f"cannot {action} {address}: {_cause(scheme, error)}") from error


def _cause(scheme: str, error: BaseException) -> str:
    while isinstance(details := getattr(error, "exception_details", None), dict) and details:
        error = next(iter(details.values()))  # Beam wraps the client's error, at times twice
    text = str(getattr(error, "message", None) or error)
    unsupported = text.startswith(("Unable to get filesystem", "Failed to import", "AWS dependencies"))
    if unsupported and scheme not in EXTRAS:
        return f"an address must start with one of {', '.join(f'{known}://' for known in EXTRAS)}"
    if unsupported and not find_spec(EXTRAS[scheme][1]):
        return f"{scheme}:// needs `pip install 'apache-beam[{EXTRAS[scheme][0]}]'`"
    if text.startswith("hdfs_") and text.endswith("is not set"):
        return "hdfs:// needs the options --hdfs_host, --hdfs_port (of WebHDFS) and --hdfs_user"
    return text


def _parsed(flags: Sequence[str]) -> Any:
    """Beam only warns of a flag that it does not know, and a misspelt endpoint would send the files elsewhere."""
    _file_systems()
    from apache_beam.options import pipeline_options as beam

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for group in (beam.GoogleCloudOptions, beam.S3Options, beam.HadoopFileSystemOptions, beam.AzureOptions):
        group._add_argparse_args(parser)
    try:
        unknown = parser.parse_known_args(flags)[1]
    except argparse.ArgumentError as error:
        raise KithError(str(error)) from None
    if unknown:
        name = unknown[0].partition("=")[0]  # its value may be a secret
        raise KithError(f"{name} is neither an option of this command (see --help) nor one of Beam's file systems")
    return beam.PipelineOptions(list(flags))


@functools.cache
def _file_systems() -> Any:
    """Importing Beam takes a second, which a job on local files need not pay."""
    logging.root.addFilter(lambda record: not str(record.msg).startswith(NOISE))
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.options.value_provider import RuntimeValueProvider

    # S3 refuses to work with no options at all. A pipeline or a Beam worker has set its own.
    if FileSystems._pipeline_options is None and not RuntimeValueProvider.runtime_options:
        FileSystems.set_options(PipelineOptions([]))
    return FileSystems
