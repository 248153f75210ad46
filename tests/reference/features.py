"""The features of one view in plain pandas, straight from their definitions, and data to try them on."""

import dataclasses
import math
from fractions import Fraction

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS


def generate(seed=0, rows=700, users=30, items=25, links=150):
    """Skewed rows and links without repeats: half stars, some unrated, tied days, ids that sort oddly."""
    random = np.random.default_rng(seed)
    user_ids = np.array(["007", "7", "NA", "é", "😀", "Z", *(f"u{n}" for n in range(users))], object)
    item_ids = np.array(["1e3", "1000", "ü", *(f"i{n}" for n in range(items))], object)

    def skewed(ids, count):
        return ids[(random.random(count) ** 1.5 * len(ids)).astype(int)]

    interactions = pd.DataFrame(
        {
            "user": skewed(user_ids[:-3], rows),  # the last three have only links
            "item": skewed(item_ids, rows),
            "rating": np.where(random.random(rows) < 0.1, np.nan, random.integers(2, 11, rows) / 2),
            "timestamp": 1.5e9 + 86400.0 * random.integers(0, 20, rows),
        }
    ).drop_duplicates(["user", "item"], ignore_index=True)
    trust = pd.DataFrame(
        {
            "user": skewed(user_ids, links),
            "friend": skewed(user_ids, links),
            "weight": random.integers(1, 4, links) / 2,
            "timestamp": 1.5e9 + 86400.0 * random.integers(0, 20, links),
            "calls": random.integers(0, 9, links).astype(float),
        }
    ).drop_duplicates(["user", "friend"])
    return interactions, trust[trust.user != trust.friend].reset_index(drop=True)


def rows_of(data):
    """A dataset's rows under their ids, in their stored order."""
    rows = data.rows
    return pd.DataFrame(
        {
            "user": data.users.ids[rows.user],
            "item": data.items.ids[rows.item],
            "rating": rows.rating.astype(float),
            "timestamp": rows.timestamp,
            "split": np.array(SPLITS)[rows.split],
            "fold": rows.fold,
        }
    )


def events_of(data):
    """A dataset's events under their ids, in their stored order."""
    events = data.events
    return pd.DataFrame(
        {
            "user": data.users.ids[events.user],
            "item": data.items.ids[events.item],
            "event": np.array(data.event_types.names, object)[events.type],
            "count": events.count.astype(float),
            "rating": events.rating.astype(float),
            "timestamp": events.timestamp,
            "split": np.array(SPLITS)[events.split],
        }
    )


def link_ids(data):
    return list(zip(data.users.ids[data.links.user], data.users.ids[data.links.friend], strict=True))


def view_of(data, view):
    """All that a dataset says in one view, under the ids. `expected_view` gives the same form."""
    rows, seen, held = rows_of(data), data.rows_in(view), data.links_in(view)
    facts = {"global_mean": data.global_mean[view]}
    for side, nodes in (("user", data.users), ("item", data.items)):
        present = np.bincount(getattr(data.rows, side)[seen], minlength=len(nodes.ids)) > 0
        facts[f"{side}_count"] = {node: n for node, n in zip(nodes.ids, nodes.count[:, view], strict=True) if n}
        facts[f"{side}_mean"] = dict(zip(nodes.ids[present], nodes.mean[present, view], strict=True))
        bucket = getattr(data.rows, f"{side}_bucket")[:, view]
        facts[f"{side}_bucket"] = {(rows.user[at], rows.item[at]): bucket[at] for at in np.flatnonzero(seen)}
        assert not bucket[~seen].any()
        assert (nodes.mean[~present, view] == data.global_mean[view]).all()
    for name in ("strength", "reciprocal"):
        values = getattr(data.links, name)[:, view]
        facts[name] = {link: value for link, value, kept in zip(link_ids(data), values, held, strict=True) if kept}
    pairs = zip(data.items.ids[data.coclicks.item], data.items.ids[data.coclicks.other], strict=True)
    facts["coclicks"] = {pair: count for pair, count in zip(pairs, data.coclicks.count[:, view], strict=True) if count}
    return facts


def expected_view(rows, links, step, delta, tau, neighbours, per_fold):
    """`rows` and `links` are those that the view holds; `rows` is in history order, and has each row's fold."""

    def exact_mean(ratings, otherwise):
        known = [Fraction(str(rating)) for rating in ratings.dropna()]
        return sum(known) / len(known) if known else otherwise

    def bucket(rating, mean):
        if math.isnan(rating):
            return 0
        deviation = (Fraction(str(rating)) - mean) / Fraction(str(step))
        return min(4, math.ceil(abs(deviation))) * (1 if deviation > 0 else -1)

    overall = exact_mean(rows.rating, 0)
    facts = {"global_mean": np.float32(overall)}
    for side, other in (("user", "item"), ("item", "user")):
        means = {node: exact_mean(ratings, overall) for node, ratings in rows.groupby(side).rating}
        facts[f"{side}_count"] = rows.groupby(side).size().to_dict()
        facts[f"{side}_mean"] = {node: np.float32(mean) for node, mean in means.items()}
        facts[f"{other}_bucket"] = {
            (row.user, row.item): bucket(row.rating, means[getattr(row, side)]) for row in rows.itertuples()
        }

    pairs = set(zip(links.user, links.friend, strict=True))
    both = rows.merge(rows, on="item")
    agreeing = both[~((both.rating_x - both.rating_y).abs().round(6) > delta)].groupby(["user_x", "user_y"]).size()
    facts["strength"] = {pair: 1 + agreeing.get(pair, 0) for pair in pairs}
    facts["reciprocal"] = {pair: pair[::-1] in pairs for pair in pairs}

    capped = rows.groupby(["user", "fold"]).head(per_fold)
    shared = capped.merge(capped, on="user").groupby(["item_x", "item_y"]).size().rename("users").reset_index()
    shared = shared[(shared.item_x != shared.item_y) & (shared.users > tau)]
    top = shared.sort_values(["users", "item_y"], ascending=[False, True]).groupby("item_x").head(neighbours)
    facts["coclicks"] = top.set_index(["item_x", "item_y"]).users.to_dict()
    return facts


def assert_same_data(one, other):
    assert one.fingerprint == other.fingerprint
    np.testing.assert_array_equal(one.global_mean, other.global_mean)
    assert (one.timed, one.ordered) == (other.timed, other.ordered)
    np.testing.assert_equal(dataclasses.asdict(one.item_table), dataclasses.asdict(other.item_table))
    for table in ("event_types", "events", "rows", "users", "items", "links", "coclicks"):
        for field in dataclasses.fields(getattr(one, table)):
            first, second = (getattr(getattr(data, table), field.name) for data in (one, other))
            np.testing.assert_array_equal(first, second, err_msg=f"{table}.{field.name}", strict=True)


def prepare(folder, interactions, trust=None, **options):
    from features.prepared import load
    from pipeline.preprocess import preprocess

    preprocess(interactions, trust, output=folder, **options)
    return load(folder)
