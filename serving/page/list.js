// The feed as a list: each item's name, how it has moved, and its reason as a sentence.

import { decimal, html, itemLabel, named, series } from "./elements.js";

const SENTENCES = {
  friends: (_, friends) => [`This user follows ${friends.length > 1 ? "users" : "user"} `, series(friends), friends.length > 1 ? ", who like it." : ", who likes it."],
  again: () => "This user has come to it before.",
  follows: (items) => ["People often take it after ", series(items), "."],
  near: (items) => ["It is near ", series(items), ", where this user has been."],
  similar: (items) => ["It is like ", series(items), ", from this user's history."],
  taste: () => "It fits what is known of this user as a whole; no one item or friend stands out.",
  trending: () => "It is trending: people have been taking it lately.",
  popular: () => "It is popular with other people.",
  new: () => "It is new, and nobody has tried it yet.",
};

export function entriesOf(answer) {
  const present = (ids) => (ids ?? []).filter((id) => id !== "");
  return present(answer.items).map((item, place) => ({
    item,
    rating: answer.ratings?.[place],
    reason: answer.reason?.[place],
    items: present(answer.because_items?.[place]),
    friends: present(answer.because_friends?.[place]),
  }));
}

// `before` holds the items of this user's last list, if there was one.
function movement(before, item, place) {
  const earlier = before?.indexOf(item) ?? place;
  if (earlier === place) return null;
  return html("span", { class: "moved" }, earlier < 0 ? "new here" : `${earlier > place ? "up" : "down"} ${Math.abs(earlier - place)}`);
}

// `click` and `toggle` are left out where the export cannot do them.
export function listItem({ item, rating, reason, items, friends }, place, { nameOf, before, click, toggle }) {
  const label = itemLabel(nameOf, item);
  const sentence = SENTENCES[reason]?.(items.map((each) => itemLabel(nameOf, each)), friends);
  const facts = [nameOf(item) && `id ${item}`, rating !== undefined && `predicted rating ${decimal(rating)}`].filter(Boolean);
  const button = (text, action, attributes) => action && html("button", { type: "button", class: "quiet", click: () => action(item), ...attributes }, text);
  return html(
    "li",
    { "data-item": item },
    html("span", { class: "rank" }, String(place + 1)),
    html(
      "div",
      { class: "entry" },
      html("h3", {}, named(label), movement(before, item, place)),
      sentence && html("p", { class: "reason" }, sentence),
      facts.length > 0 && html("small", {}, named(facts.join(" · "))),
    ),
    html(
      "div",
      { class: "actions" },
      button("Click it", click, { "aria-label": `Click it: ${label}` }),
      button("Score", toggle, { "aria-label": `Score of ${label}`, "aria-expanded": false }),
    ),
    html("div", { class: "parts" }),
  );
}
