// An answer of the `explain` signature: the parts of one score, and the friends and items that the model read.

import { bars, decimal, html, itemLabel, note, percent, signed } from "./elements.js";

const SHOWN = 8;
// Each part's label and meaning. A key may be narrowed by the model's name or by the task.
const PARTS = {
  "base, rating": ["Starting point", "The usual rating, adjusted for how this user tends to rate and how this item tends to be rated."],
  "base, kith": ["Starting point", "How often this item goes with the user's items in other people's histories."],
  "base, hosr": ["Starting point", "How popular the item is with everyone."],
  base: ["Starting point", "How well the item matches the user's items and friends in a first, simple model."],
  network: ["Learned adjustment", "What the model's neural network adds to the starting point. This is not the social network."],
  own: ["The user's own taste", "What the model expects from this user's history."],
  social: ["Friends' taste", "What the people whom this user follows add. With no friends, the model uses the user in their place."],
  history: ["The user's items", "How well the item matches the items in this user's history."],
  product: ["Match", "How well the item's learned vector matches the user's."],
  popularity: ["Popularity", "The model knows nothing of this user, so it scores by how many people like the item."],
  clipping: ["Kept on the scale", "What it takes to keep the rating between the lowest and the highest there is."],
};
const IDLE_AT_ZERO = ["popularity", "clipping"];
const CONTRIBUTIONS = { format: signed, friends: "What each adds to the score.", items: "What each adds to the score." };
const WEIGHTS = {
  danser: {
    format: percent,
    friends: "The share of the model's attention that each gets. The rest goes to the user. They need not have this item.",
    items: "Items that the same people take, and the share of the model's attention that each gets.",
  },
  gdsrec: {
    format: percent,
    friends: "Each one's share of the friends' part: those who rate alike count for more. They need not have this item.",
    items: "The share of the model's attention that each gets.",
  },
  hosr: { ...CONTRIBUTIONS, friends: "What each adds to the score through their taste. They need not have this item." },
  kith: { ...CONTRIBUTIONS, friends: "Those whom the user follows, or is followed by, and what each adds to the score through their taste. They need not have this item." },
};
const POLICY = ["lasting", "for this item"].flatMap((social) => ["lasting", "for this user"].map((item) => `Friends: ${social}. Related items: ${item}.`));

const section = (title, ...content) => html("section", { "aria-label": title }, html("h4", {}, title), content);

function scoreParts(about, answer) {
  const names = Object.keys(answer).filter((key) => key.endsWith("_part")).map((key) => key.slice(0, -"_part".length));
  const rows = names.filter((name) => answer[`${name}_part`] !== 0 || !IDLE_AT_ZERO.includes(name)).map((name) => {
    const [label, meaning] = PARTS[`${name}, ${about.task}`] ?? PARTS[`${name}, ${about.model}`] ?? PARTS[name] ?? [name.replaceAll("_", " "), "One of this model's own parts."];
    return { label, meaning, value: answer[`${name}_part`] };
  });
  const total = about.task === "rating" ? `a predicted rating of ${decimal(answer.score)}` : `a score of ${decimal(answer.score)}, which only orders a list`;
  return section("Parts of the score", note(`They add up to ${total}.`), bars(rows, signed));
}

// `total` is how many there are, which may be more than the model names.
function weighted(title, { rows, total, caption, format, empty }) {
  if (!rows.length) return section(title, note(empty));
  rows.sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const count = (shown) => (shown < Math.max(total ?? 0, rows.length) ? ` Showing ${shown} of ${Math.max(total ?? 0, rows.length)}.` : "");
  const body = html("div", {});
  const show = (shown) => body.replaceChildren(html(
    "div",
    {},
    note(caption, count(shown)),
    bars(rows.slice(0, shown), format),
    shown < rows.length && html("button", { type: "button", class: "quiet", click: () => show(rows.length) }, `Show ${rows.length - shown} more`),
  ));
  show(Math.min(SHOWN, rows.length));
  return section(title, body);
}

function modelWeights({ policy_weights, layer_weights }) {
  const rows = (weights, label) => bars(weights.map((value, place) => ({ label: label(place), value })), percent);
  return [
    policy_weights && section("Mix of effects", note("The model has four predictors, by whether its attention is lasting or depends on the pair. This is each one's share."), rows(policy_weights, (place) => POLICY[place])),
    layer_weights && section("Reach in the social graph", note("The share of the friends' part that comes from each distance."), rows(layer_weights, (place) => (place ? `Up to ${place + 1} links away` : "Direct friends"))),
  ];
}

// `sizes` has the user's numbers of `friends`, of users `linked` either way, and of `items`, where they are known.
export function partsOf(about, view, item, answer, sizes, nameOf) {
  const { format, friends, items } = WEIGHTS[about.model] ?? CONTRIBUTIONS;
  const rows = (ids, weights, own, label) => ids.flatMap((id, place) => (id === "" || id === own ? [] : [{ label: label(id), value: weights[place] }]));
  const related = "item_homophily" in answer;
  const people = about.model === "kith" ? sizes.linked : sizes.friends;
  return html(
    "div",
    { class: "panels" },
    view.clicks.length > 0 && note("These are the parts for the user as the model stored them, without the clicks that you added."),
    scoreParts(about, answer),
    weighted("Friends", {
      rows: rows(answer.friends, answer.friend_weights, view.user, (id) => `user ${id}`),
      total: people,
      caption: friends,
      format,
      empty: sizes.friends === 0 || !view.user ? "This user follows nobody." : "No friend that can be named bears on this score.",
    }),
    weighted(related ? "Related items" : "Items in the user's history", {
      rows: rows(answer.items, answer.item_weights, related && item, (id) => itemLabel(nameOf, id)),
      total: related ? null : sizes.items,
      caption: items,
      format,
      empty: "No other item bears on this score.",
    }),
    modelWeights(answer),
  );
}
