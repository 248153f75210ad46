// An answer of the `explain` signature, as elements. Ids and names only ever become text nodes.

const DRAWN = 8;
const ROW = 36;
const LABEL = 24;
const POLICY = [
  "social homophily × item homophily",
  "social homophily × item influence",
  "social influence × item homophily",
  "social influence × item influence",
];
const CONTRIBUTIONS = {
  shares: false,
  friends: "What each friend adds to the score.",
  items: "What each item of the user's history adds to the score.",
};
const WEIGHTS = {
  danser: {
    shares: true,
    friends: "Attention. Homophily is the same for every item; influence depends on this one.",
    items: "Attention over items that share users with this one. Influence depends on the user.",
  },
  gdsrec: {
    shares: true,
    friends: "Trust shares: friends who rate alike count for more.",
    items: "Attention over the user's history.",
  },
};

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children.filter(Boolean));
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const note = (text) => html("p", { class: "note" }, text);
export const decimal = (value) => value.toFixed(3).replace("-", "−");
const signed = (value) => (value > 0 ? "+" : "") + decimal(value);
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const sign = (value) => (value < 0 ? "negative" : "positive");

function shorten(text) {
  const letters = [...text];
  return letters.length > LABEL ? `${letters.slice(0, LABEL - 1).join("")}…` : text;
}

// Rows are [label, value, format]. A row with a format of its own is a plain number, and has no bar.
function bars(title, rows, format, caption) {
  const values = rows.filter((row) => !row[2]).map((row) => row[1]);
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const cells = rows.flatMap(([label, value, plain]) => {
    const bar = html("div", { class: sign(value) });
    bar.style.marginLeft = percent((Math.min(0, value) - low) / span);
    bar.style.width = percent(Math.abs(value) / span);
    return [
      html("span", {}, label),
      plain ? html("span", {}) : html("div", { class: "track" }, bar),
      html("span", { class: "number" }, (plain ?? format)(value)),
    ];
  });
  return html("section", { "aria-label": title }, html("h3", {}, title), note(caption), html("div", { class: "bars" }, ...cells));
}

function summaries(answer) {
  const parts = Object.keys(answer)
    .filter((key) => key.endsWith("_part") && key !== "base_part")
    .map((key) => [key.slice(0, -"_part".length).replaceAll("_", " "), answer[key]]);
  if ("base_part" in answer) parts.unshift(["base", answer.base_part, decimal]);
  const panels = [bars("Parts of the score", parts, signed, "They add up to the score.")];
  if (answer.policy_weights) {
    const rows = answer.policy_weights.map((weight, tower) => [POLICY[tower], weight]);
    panels.push(bars("Policy weights", rows, percent, "How much each pairing of effects counts here."));
  }
  if (answer.layer_weights) {
    const rows = answer.layer_weights.map((weight, layer) => [layer ? `${layer + 1} links away` : "direct friends", weight]);
    panels.push(bars("Layer weights", rows, percent, "How far into the trust graph the model looks for this user."));
  }
  if ("user_mean" in answer) {
    const rows = [["this user", answer.user_mean], ["this item", answer.item_mean]];
    panels.push(bars("Means", rows, decimal, "Where the prediction starts."));
  }
  return panels;
}

// The heaviest neighbours around a hub. A circle's area is in proportion to its weight.
function fan(hub, nodes, format) {
  const height = Math.max(2, nodes.length) * ROW;
  const middle = height / 2;
  const largest = Math.abs(nodes[0].weight) || 1;
  const spokes = nodes.map(({ label, weight }, place) => {
    const y = middle + (place - (nodes.length - 1) / 2) * ROW;
    const size = Math.abs(weight) / largest;
    return svg(
      "g",
      { class: `node ${sign(weight)}` },
      svg("title", {}, label),
      svg("path", { d: `M 24 ${middle} C 90 ${middle} 70 ${y} 130 ${y}`, "stroke-width": 1 + 7 * size }),
      svg("circle", { cx: 130, cy: y, r: Math.max(1.5, 15 * Math.sqrt(size)) }),
      svg("text", { x: 154, y }, shorten(label)),
      svg("text", { x: 400, y, class: "weight" }, format(weight)),
    );
  });
  return svg(
    "svg",
    { viewBox: `0 0 400 ${height}`, role: "img", "aria-label": "The largest weights; the table below has them all" },
    ...spokes,
    svg("g", { class: "hub" }, svg("circle", { cx: 24, cy: middle, r: 22 }), svg("text", { x: 24, y: middle }, hub)),
  );
}

function table(nodes, format) {
  const row = (cell, label, weight) => html("tr", {}, html(cell, {}, label), html(cell, { class: "number" }, weight));
  return html(
    "details",
    {},
    html("summary", {}, `All ${nodes.length} as a table`),
    html("table", {}, row("th", "Name", "Weight"), ...nodes.map((node) => row("td", node.label, format(node.weight)))),
  );
}

// `views` are the [name, weights, format] to choose between; the model may lack some.
function neighbours({ kind, title, caption, hub, ids, label, views, empty }) {
  const drawing = html("div", {});
  const show = ([, weights, format]) => {
    const nodes = ids
      .map((id, place) => id !== "" && { label: label(id), weight: weights[place] })
      .filter(Boolean)
      .sort((a, b) => Math.abs(b.weight) - Math.abs(a.weight));
    drawing.replaceChildren(...(nodes.length ? [fan(hub, nodes.slice(0, DRAWN), format), table(nodes, format)] : [note(empty)]));
  };
  const offered = views.filter((view) => view[1]);
  const choices = offered.map((view, place) => {
    const radio = html("input", { type: "radio", name: kind });
    radio.checked = place === 0;
    radio.addEventListener("change", () => show(view));
    return html("label", {}, radio, view[0]);
  });
  show(offered[0]);
  return html(
    "section",
    { class: kind, "aria-label": title },
    html("h3", {}, title),
    note(caption),
    offered.length > 1 && html("fieldset", { "aria-label": "Weights to draw" }, ...choices),
    drawing,
  );
}

export function explanation(about, user, item, answer, names) {
  const meaning = WEIGHTS[about.model] ?? CONTRIBUTIONS;
  const format = meaning.shares ? percent : signed;
  const name = (id) => names.get(id) || id;
  const aroundItem = "item_homophily" in answer;
  const scale = about.task === "rating" ? `predicted rating, ${about.scale[0]} to ${about.scale[1]} ` : "score ";
  return [
    html(
      "div",
      { class: "headline" },
      html("h2", {}, names.get(item) ? "Why " : "Why item ", html("bdi", {}, name(item)), " for user ", html("bdi", {}, user), "?"),
      html("p", { class: "number" }, html("small", {}, scale), html("strong", {}, decimal(answer.score))),
    ),
    html("div", { class: "panels" }, ...summaries(answer)),
    html(
      "div",
      { class: "panels" },
      neighbours({
        kind: "friends",
        title: "Friends",
        caption: meaning.friends,
        hub: "user",
        ids: answer.friends,
        label: (id) => (id === user ? `${id} (this user)` : id),
        empty: "No friend bears on this score.",
        views: [
          ["Overall", answer.friend_weights, format],
          ["Homophily", answer.social_homophily, percent],
          ["Influence", answer.social_influence, percent],
          ["Each friend's term", answer.friend_terms, signed],
        ],
      }),
      neighbours({
        kind: "related",
        title: aroundItem ? "Related items" : "The user's items",
        caption: meaning.items,
        hub: aroundItem ? "item" : "user",
        ids: answer.items,
        label: (id) => (id === item ? `(this item) ${name(id)}` : name(id)),
        empty: "No item bears on this score.",
        views: [
          ["Overall", answer.item_weights, format],
          ["Homophily", answer.item_homophily, percent],
          ["Influence", answer.item_influence, percent],
        ],
      }),
    ),
  ];
}
