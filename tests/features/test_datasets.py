import io
import socket
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io

from features.core.errors import KithError
from features.datasets import NAMES, base, load_frames
from features.datasets.builders import BUILDERS
from features.datasets.synthetic import generate


def matrix(**arrays):
    file = io.BytesIO()
    scipy.io.savemat(file, arrays)
    return file.getvalue()


PUBLISHED = {
    "filmtrust": {"filmtrust.zip": {"ratings.txt": "1 10 3.5\r\n2 20 1\r\n", "trust.txt": "1 2 1\n2 3 1\n3 1 1\n"}},
    "epinions": {
        "ratings_data.zip": {"ratings_data.txt": "1 10 3.5\n2 20 1\n"},
        "trust_data.zip": {"trust_data.txt": " 1 2 1\n 2 3 1\n 3 1 1\n"},
    },
    "ciao": {
        "ciao.zip": {
            "ciao/rating.mat": matrix(rating=[[1, 10, 7, 3.5, 2], [1, 30, 7, 0, 2], [2, 20, 8, 1, 5]]),
            "ciao/trustnetwork.mat": matrix(trustnetwork=np.array([[1, 2], [2, 3], [3, 1]], np.uint16)),
        }
    },
    "lastfm": {
        "hetrec2011-lastfm-2k.zip": {
            "user_artists.dat": "userID\tartistID\tweight\r\n1\t10\t13883\r\n2\t20\t1\r\n",
            "user_friends.dat": "userID\tfriendID\r\n1\t2\r\n2\t3\r\n3\t1\r\n",
        }
    },
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"tried to reach {host}"))


def publish(folder, archives, unpack_to=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, members in archives.items():
        with zipfile.ZipFile(io.BytesIO() if unpack_to else folder / name, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, content)
            if unpack_to:
                archive.extractall(folder / unpack_to)


@pytest.mark.parametrize("unpacked", [False, True])
@pytest.mark.parametrize("name", PUBLISHED)
def test_publishers_layouts(name, unpacked, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_ROWS", 1)  # more blocks than interactions
    publish(tmp_path / "manual", PUBLISHED[name], name if unpacked else None)
    interactions, trust = load_frames(name, tmp_path / "tfds", tmp_path / "manual")
    ratings = {} if name == "lastfm" else {"rating": [3.5, 1]}
    assert interactions.to_dict("list") == {"user": ["1", "2"], "item": ["10", "20"], **ratings}
    assert trust.to_dict("list") == {"user": ["1", "2", "3"], "friend": ["2", "3", "1"]}
    info = BUILDERS[name](data_dir=tmp_path).info
    assert "author" in info.citation
    assert "Cite the" in info.redistribution_info.license


def test_a_changed_file_in_the_default_manual_folder_is_read_again(tmp_path):
    for rating in (2, 4):
        publish(
            tmp_path / "downloads/manual", {"filmtrust.zip": {"ratings.txt": f"1 1 {rating}", "trust.txt": "1 2 1"}}
        )
        assert load_frames("filmtrust", tmp_path)[0]["rating"].tolist() == [rating]


@pytest.mark.parametrize("members", [{"other.txt": ""}, {"ratings.txt": "<html> not found </html>"}])
def test_a_wrong_archive_is_named(members, tmp_path):
    publish(tmp_path, {"filmtrust.zip": members})
    with pytest.raises(KithError, match=r"filmtrust\.zip does not hold filmtrust's ratings\.txt"):
        load_frames("filmtrust", tmp_path / "tfds", tmp_path)


def test_a_failed_download_says_where_to_put_the_file(tmp_path, monkeypatch):
    def unreachable(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr(base.tfds.download.DownloadManager, "download", unreachable)
    with pytest.raises(KithError, match=r"save it as .*downloads/manual/ciao\.zip"):
        load_frames("ciao", tmp_path)


def test_names():
    assert tuple(BUILDERS) == NAMES
    with pytest.raises(KithError, match="choose from synthetic, filmtrust"):
        load_frames("netflix")


def test_the_built_in_dataset_passes_through_tfds_unchanged_and_quietly(capfd):
    for loaded, generated in zip(load_frames("synthetic"), generate(), strict=True):
        pd.testing.assert_frame_equal(loaded, generated, check_dtype=False)
    assert capfd.readouterr() == ("", "")


def test_the_generator_is_seeded_exact_and_skewed():
    interactions, trust = generate(20_000, users=2000, items=1500, links=9000, seed=3)
    assert interactions.equals(generate(20_000, 2000, 1500, 9000, seed=3)[0])
    assert not interactions.equals(generate(20_000, 2000, 1500, 9000, seed=4)[0])
    assert len(interactions) == len(interactions.drop_duplicates(["user", "item"])) == 20_000
    assert len(trust) == len(trust.drop_duplicates()) == 9000
    assert (trust["user"] != trust["friend"]).all()
    assert set(interactions["rating"]) == {1, 2, 3, 4, 5}
    for column in ("user", "item"):
        counts = interactions[column].value_counts()
        assert counts.iloc[0] > 2 * counts.iloc[1] > 10 * counts.median()
    with pytest.raises(KithError, match="do not fit"):
        generate(1000, users=10, items=10)


def test_friends_rate_alike():
    interactions, trust = generate()
    mean = interactions.groupby("user")["rating"].mean()
    assert trust["user"].map(mean).corr(trust["friend"].map(mean)) > 0.4
