"""What the builders share: examples that are blocks of rows, and finding a publisher's files."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from features.core.command import say
from features.core.errors import KithError
from features.storage import Place

BLOCK_ROWS = 1 << 16
Frames = tuple[pd.DataFrame, pd.DataFrame]


class SocialBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """An example holds a block of the interactions and a block of the links.

    TFDS sees one split, "train", as Kith splits the rows later.
    Every publisher numbers its users and items, so ids are stored as integers.
    """

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Optional: put the publisher's zip there, or a folder of its files."
    RATED = True
    HOMEPAGE: str | None = None
    CITATION: str | None = None
    TERMS: str

    def read(self, downloads: Any) -> Frames:
        """The interactions and the links. `downloads` is TFDS's download manager."""
        raise NotImplementedError

    @classmethod
    def frames(cls, data_dir: Place | None, manual_dir: Place | None) -> Frames:
        """Build the dataset and read it back.

        Building takes a moment, so only downloads are kept: a stored build would hide a changed manual file.
        """
        tfds.disable_progress_bar()
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
            builder = cls(data_dir=scratch, file_format="parquet")  # the format that needs no TensorFlow
            home = data_dir or tfds.core.constants.get_default_data_dir()
            builder.download_and_prepare(
                download_dir=Path(home if cls.HOMEPAGE else scratch, "downloads"),
                download_config=tfds.download.DownloadConfig(manual_dir=manual_dir, try_download_gcs=False),
            )
            blocks = list(builder.as_data_source("train"))
        interactions, trust = (
            pd.concat([pd.DataFrame(block[table]) for block in blocks], ignore_index=True)
            for table in ("interactions", "trust")
        )
        interactions = interactions.filter(["user", "item", "rating"])  # TFDS sorts the columns by name
        return interactions.astype({"user": "str", "item": "str"}), trust[["user", "friend"]].astype("str")

    def fetch(self, downloads: Any, url: str, member: str, parse: Callable[[IO[bytes]], pd.DataFrame]) -> pd.DataFrame:
        """Parse one file of the zip at `url`: unpacked or zipped in the manual folder, or else downloaded."""
        manual = Path(downloads._manual_dir)  # the public property refuses an empty folder, which is fine here
        unpacked = next(manual.glob(f"{self.name}*/**/{member}"), None)
        path = unpacked or manual / url.rpartition("/")[2]
        if not path.exists():
            say(f"downloading {url}")
            try:
                path = Path(downloads.download(url))
            except (OSError, tfds.download.DownloadError) as error:
                raise KithError(
                    f"{url} cannot be downloaded ({error}); fetch it yourself and save it as {path}"
                ) from error
        try:
            if unpacked:
                return parse(io.BytesIO(path.read_bytes()))
            with zipfile.ZipFile(path) as archive:
                names = {Path(name).name: name for name in archive.namelist()}
                return parse(io.BytesIO(archive.read(names[member])))
        except Exception as error:  # zipfile, pandas and SciPy each have their own errors for a wrong file
            raise KithError(f"{path} does not hold {self.name}'s {member} as published: {error!r}") from error

    def _info(self) -> Any:
        ids, ratings = (tfds.features.Tensor(shape=(None,), dtype=dtype) for dtype in (np.int64, np.float32))
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(
                {
                    "interactions": {"user": ids, "item": ids, **({"rating": ratings} if self.RATED else {})},
                    "trust": {"user": ids, "friend": ids},
                }
            ),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.TERMS,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples(*self.read(dl_manager))}

    def _generate_examples(self, interactions: pd.DataFrame, trust: pd.DataFrame) -> Iterator[tuple[int, Any]]:
        count = -(-max(len(interactions), len(trust)) // BLOCK_ROWS)
        columns = {
            table: {
                name: np.array_split(frame[name].to_numpy(feature.np_dtype), count)
                for name, feature in self.info.features[table].items()
            }
            for table, frame in (("interactions", interactions), ("trust", trust))
        }
        for key in range(count):
            yield key, {table: {name: parts[key] for name, parts in columns[table].items()} for table in columns}
