import hashlib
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
from features.datasets.shop import DAY, HOUR, NEW_ITEMS, PAIR, shop_log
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


def test_the_synthetic_dataset_passes_through_tfds_unchanged_and_quietly(capfd):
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


def test_the_generator_gives_the_frames_that_published_studies_used():
    digests = [hashlib.sha256(frame.to_csv(index=False).encode()).hexdigest()[:12] for frame in generate()]
    assert digests == ["864cc0c6bfe7", "01af19e1dcd9"]


@pytest.fixture(scope="module")
def shop():
    return shop_log()


@pytest.fixture(scope="module")
def bought(shop):
    return shop.events.query("event == 'buy'").merge(shop.items)


@pytest.fixture(scope="module")
def firsts(bought):
    return bought.drop_duplicates(PAIR)


def test_the_shop_is_seeded_in_order_and_described(shop, bought, firsts):
    assert all(one.equals(other) for one, other in zip(shop, shop_log(), strict=True))
    assert not shop.events.equals(shop_log(seed=1).events)
    assert shop.events["timestamp"].is_monotonic_increasing
    assert shop.events["rating"].count() == firsts["rating"].count() == len(firsts) < len(bought)
    assert shop.items["name"].is_unique
    assert shop.events["item"].isin(shop.items["item"][:-NEW_ITEMS]).all()


def test_friends_in_the_shop_rate_alike_and_buy_one_style(shop, firsts):
    mean = firsts.groupby("user")["rating"].mean()
    assert shop.trust["user"].map(mean).corr(shop.trust["friend"].map(mean)) > 0.4
    styles = firsts.assign(style=firsts["tags"].str.split("|").str[0]).value_counts(["user", "style"])
    favourite = styles.reset_index().drop_duplicates("user").set_index("user")["style"]
    assert (shop.trust["user"].map(favourite) == shop.trust["friend"].map(favourite)).mean() > 0.4  # by chance, 1 in 16


def test_purchases_come_soon_after_a_friends_more_than_soon_before(shop, firsts):
    both = firsts.merge(shop.trust).merge(firsts, left_on=["friend", "item"], right_on=PAIR)
    lag = (both["timestamp_x"] - both["timestamp_y"]) / DAY
    assert lag.between(0, 3).sum() > 1.5 * lag.between(-3, 0).sum()


def test_an_accessory_follows_its_main_item(firsts):
    item = firsts["item"].astype(int)
    step = item.groupby(firsts["user"]).shift(-1) - item
    assert (step[item % 2 == 1] == 1).mean() > 0.4
    assert (step[item % 2 == 0].abs() == 1).mean() < 0.1


def test_repeats_keep_their_gap_and_their_hour(bought):
    gaps = bought.assign(days=bought.groupby(PAIR)["timestamp"].diff() / DAY).dropna(subset="days")
    assert len(gaps) > 1000
    assert set(gaps["category"]) == {"pantry"}
    assert (gaps["days"] - gaps["days"].round()).abs().max() <= HOUR / DAY
    assert gaps.groupby(PAIR)["days"].std().max() < 0.1 < 2 < gaps["days"].std()


def test_some_items_sell_in_a_burst_and_one_is_rising_at_the_end(firsts):
    times = firsts.groupby("item")["timestamp"]
    busy = (times.quantile(0.75) - times.quantile(0.25))[times.size() >= 40] / DAY
    assert (busy < 10).sum() >= 10
    assert busy.median() > 40
    lately = firsts["item"][firsts["timestamp"] > firsts["timestamp"].max() - 4 * DAY].value_counts()
    assert (lately / times.size())[lately.index[lately >= 20]].max() > 0.4


def test_a_view_comes_before_most_purchases_and_a_hidden_item_is_never_bought(shop, firsts):
    viewed = firsts.merge(shop.events.query("event == 'view'"), on=PAIR)
    assert len(viewed) > 0.6 * len(firsts)
    assert (viewed["timestamp_y"] < viewed["timestamp_x"]).all()
    hidden = shop.events.query("event == 'hide'")
    assert len(hidden) > 100
    assert hidden.merge(firsts, on=PAIR).empty
