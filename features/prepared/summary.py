"""What a manifest says, in words: what was read, what was dropped, and why."""

from features.core.dataset import SPLITS
from features.prepared.manifest import Manifest

METHODS = {"time": "by time", "random": "at random", "column": "by the split column"}
DROPPED_LINKS = {
    "self_links": "self-links",
    "repeated_links": "repeated links",
    "untrusted_links": "links whose weight, or latest weight, is zero or negative (distrust is not trust)",
}


def summary(manifest: Manifest) -> str:
    counts, split, source = manifest["counts"], manifest["split"], manifest["source"]
    lines = [f"Read {counts['rows_read']:,} interactions and {counts['links_read']:,} links from {source['name']}."]

    def note(name: str, text: str) -> None:
        if counts[name]:
            lines.append(f"  {text}: {counts[name]:,}")

    if source["synthetic"]:
        lines.append("  The data is synthetic: results on it say nothing about real people.")
    for table, names in manifest["ignored_columns"].items():
        listed = ", ".join(map(repr, names[:20])) + (f" and {len(names) - 20} more" if names[20:] else "")
        lines.append(f"  Ignored columns of the {'interactions' if table == 'rows' else table}: {listed}")
    note("repeated_rows", "Repeated interactions merged, keeping the first time and the latest rating")
    for name, cause in DROPPED_LINKS.items():
        note(name, f"Dropped {cause}")

    mutual = "mutual " if manifest["settings"]["mutual"] else ""
    lines.append(
        f"Kept {counts['rows']:,} interactions, {counts['users']:,} users, {counts['items']:,} items and "
        f"{counts['links']:,} {mutual}links; found {counts['coclicks']:,} co-click links."
    )
    note("users_without_rows", "Users with links and no interactions")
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
    if split["method"] == "time":
        note("untimed", "Interactions with no time, which count as the oldest")
    note("late_links", "Links made after the last train row, which only the served model sees")
    return "\n".join(lines)
