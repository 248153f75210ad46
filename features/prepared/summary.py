"""What a manifest says, in words: what was read, what was dropped, and why."""

from features.core.dataset import SPLITS
from features.prepared.manifest import Manifest

METHODS = {"time": "by time", "random": "at random", "column": "by the split column"}
DROPPED_LINKS = {
    "self_links": "self-links",
    "repeated_links": "repeated links",
    "untrusted_links": "links whose weight, or latest weight, is zero or negative (distrust is not trust)",
}


def summary(manifest: Manifest, forgotten: int = 0) -> str:
    """`forgotten` is the number of users that `--forget` named."""
    counts, split, source = manifest["counts"], manifest["split"], manifest["source"]
    lines = [f"Read {counts['rows_read']:,} events and {counts['links_read']:,} links from {source['name']}."]

    def note(name: str, text: str) -> None:
        if counts.get(name):
            lines.append(f"  {text}: {counts[name]:,}")

    if source["synthetic"]:
        lines.append("  The data is synthetic: results on it say nothing about real people.")
    if forgotten:
        left_out = f"{counts['forgotten_rows']:,} events and {counts['forgotten_links']:,} links"
        lines.append(f"  Left out before that: {left_out} of the users that --forget names ({forgotten:,})")
    for table, names in manifest["ignored_columns"].items():
        listed = ", ".join(map(repr, names[:20])) + (f" and {len(names) - 20} more" if names[20:] else "")
        lines.append(f"  Ignored columns of the {'interactions' if table == 'rows' else table}: {listed}")
    note("repeated_rows", "Events that repeat a pair, all kept; the pair has its first time and the latest rating")
    if (types := manifest["event_types"])[0]["name"] or types[1:]:
        lines += [f"  Events of the type {each['name']!r} ({each['role']}): {each['events']:,}" for each in types]
    for name, cause in DROPPED_LINKS.items():
        note(name, f"Dropped {cause}")

    mutual = "mutual " if manifest["settings"]["mutual"] else ""
    lines.append(
        f"Kept {counts['rows']:,} distinct interactions, {counts['users']:,} users, {counts['items']:,} items and "
        f"{counts['links']:,} {mutual}links; found {counts['coclicks']:,} co-click links."
    )
    note("private", "Users that --private names")
    note("users_without_rows", "Users with links and no interactions")
    if counts["listed_items"]:
        lines.append(f"The item table, {source['item_table']}, lists {counts['listed_items']:,} items.")
        note("items_without_rows", "Items with no events yet")
        if unlisted := counts["items"] - counts["listed_items"]:
            lines.append(f"  Items with events that it does not list: {unlisted:,}")
        lines += ["  Column 'name': the items' names"] * manifest["item_table"]["named"]
        lines += map(_item_column, manifest["item_table"]["columns"])
        lines.append("  To read a column another way, add --item-types COLUMN=category, list, number, boolean or skip.")
    if scale := manifest["scale"]:
        how = "as stated" if manifest["settings"]["scale"] else "inferred"
        lines.append(f"Ratings run from {scale[0]:g} to {scale[1]:g} ({how}).")
        note("unrated", "Unrated interactions")
    else:
        lines.append("There are no ratings.")

    how = METHODS[split["method"]]
    if split["validation_carved"]:
        how = f"{METHODS['column']}, which names no validation rows, so they were carved out of train {how}"
    lines.append(f"Split {how}: " + ", ".join(f"{counts[name]:,} {name}" for name in SPLITS) + ".")
    if counts["repeated_rows"]:
        lines.append("  In events: " + ", ".join(f"{counts[f'{name}_events']:,} {name}" for name in SPLITS))
    if manifest["timed"]:
        lines.append("  The validation events come after the train events.")
    elif manifest["ordered"]:
        lines.append("  Each user's held-out events come after their own train events.")
    if split["method"] == "time":
        note("untimed", "Interactions with no time, which count as the oldest")
    note("late_links", "Links made after the last train row, which only the served model sees")
    return "\n".join(lines)


def _item_column(column: Manifest) -> str:
    values = f", with {column['values']:,} distinct values" if "values" in column else ""
    missing = f"; missing: {column['missing']:,}" if column["missing"] else ""
    return f"  Column {column['name']!r}: {column['type']}{values}{missing}"
