"""Whoever opens a file through the reader, as `recommend --requests` does, gets a KithError for damage."""

import pytest

from features.core.errors import KithError
from pipeline.batch.requests import Origin, request_blocks


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_damaged_file_of_requests_is_refused(tmp_path, suffix):
    (path := tmp_path / f"requests.jsonl.{suffix}").write_text('{"user": "not compressed"}\n')
    with pytest.raises(KithError, match=rf"requests\.jsonl\.{suffix} cannot be read"):
        list(request_blocks(path, Origin.of(path), "utf-8", checker=None))
