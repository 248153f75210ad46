"""Show a run on the built-in shop at work: one user's feed by name, before and after a few fresh clicks."""

from pathlib import Path

import kith
from features.core import command

USER, K, CLICKS = "1", 5, 3


def show_feed(model: kith.Model) -> None:
    """The clicks are on the steadiest sellers of a style that is new to the user."""
    from features.datasets.shop import BUY, DAY, VIEW, shop_log

    events, _, items = shop_log()
    items, bought = items.set_index("item"), events[events["event"] == BUY]
    style = items["tags"].str.split("|").str[0]

    def show(title: str, listed: list[str]) -> None:
        print(f"\n{title}")
        for item in listed:
            print(f"  {items['name'][item]:28} {items['category'][item]:9} {style[item]}")

    own = bought["item"][bought["user"] == USER].unique().tolist()
    before = model.feed(USER, k=K).items
    firsts = bought.drop_duplicates(["user", "item"])
    weeks = (firsts["timestamp"] // (7 * DAY)).groupby(firsts["item"]).nunique()
    mains = weeks[weeks.index.isin(items.index[::2])]  # each is followed by its accessory
    sellers = mains.sort_values(ascending=False, kind="stable").index
    other = style[sellers][~style[sellers].isin(style[own + before])]
    clicks = other.index[other == other.iloc[0]][:CLICKS].tolist()
    show(f"User {USER} has bought:", own)
    show("Their feed:", before)
    show("They click on:", clicks)
    after = model.feed(USER, history=clicks, events=[VIEW] * len(clicks), exclude=clicks, k=K).items
    show("Their feed now, with no retraining:", after)


def main(arguments: list[str]) -> None:
    parser = command.parser("demo", __doc__)
    parser.prog = "python -m pipeline.demo"
    parser.epilog = "It takes the options that `train` was given, and reads those above."
    parser.add_argument("--model", required=True)
    parser.add_argument("--output", type=Path, metavar="DIR", help="the run's folder (default: artifacts/<model>)")
    parser.add_argument("--no-export", action="store_true", help="the run has no feed, so show nothing")
    parser.add_argument("--data", metavar="DIR", help="the run is not of the shop, so show nothing")
    options, _ = parser.parse_known_args(arguments)
    if not (options.no_export or options.data):
        import models.backend  # noqa: F401  (starts TensorFlow quietly)

        show_feed(kith.load(options.output or Path("artifacts", options.model)))


if __name__ == "__main__":
    command.run(main)
