import pytest

from features.reading import INTERACTIONS, ReadOptions, read_frame


@pytest.fixture
def read(tmp_path):
    """Read one file's content, or a folder given as {name: content}."""

    def read(content, kind=INTERACTIONS, name="file.csv", **options):
        files = (
            {f"{name}/{below}": each for below, each in content.items()}
            if isinstance(content, dict)
            else {name: content}
        )
        for path, each in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(each.encode() if isinstance(each, str) else each)
        return read_frame(tmp_path / name, kind, ReadOptions(**options))

    return read
