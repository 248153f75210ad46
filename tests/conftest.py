import pytest

from tests import small


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """The folder of `small.frames()`, prepared."""
    return small.prepare(tmp_path_factory.mktemp("small"), *small.frames())
