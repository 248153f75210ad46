// Building elements. Ids and names only ever become text nodes.

export function html(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const note = (...text) => html("p", { class: "note" }, text);
export const named = (text) => html("bdi", {}, text);
export const itemLabel = (nameOf, item) => nameOf(item) ?? `item ${item}`;

export const decimal = (value) => (Number(value.toFixed(3)) + 0).toFixed(3).replace("-", "−");
export const signed = (value) => (value >= 0.0005 ? "+" : "") + decimal(value);
export const percent = (value) => `${(100 * value).toFixed(1)}%`;

// "A", "A and B", "A, B and C"
export const series = (texts) => texts.map((text, place) => [place ? (place === texts.length - 1 ? " and " : ", ") : "", named(text)]);

// Each row has a `label`, a `value` and perhaps a `meaning`.
export function bars(rows, format) {
  const largest = Math.max(...rows.map(({ value }) => Math.abs(value))) || 1;
  return html("ul", { class: "bars" }, rows.map(({ label, value, meaning }) => {
    const bar = html("div", { class: value < 0 ? "negative" : "" });
    bar.style.width = `${(100 * Math.abs(value)) / largest}%`;
    const figure = html("span", { class: "number" }, format(value));
    return html("li", {}, named(label), html("div", { class: "track" }, bar), figure, meaning && html("small", {}, meaning));
  }));
}
