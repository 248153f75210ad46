// The view lives in the address, after the #, so that a link, a reload and Back all work and no proxy logs an id.

export function readView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const events = fields.getAll("event");
  return {
    user: fields.get("user")?.trim() ?? null, // null until one is chosen, and "" for a stranger
    clicks: fields.getAll("click").map((item, place) => ({ item, event: events[place] ?? "" })),
    where: fields.getAll("where"),
    variety: Math.min(Math.max(Number(fields.get("variety")) || 0, 0), 1),
    open: fields.get("open"), // the item whose parts are shown
  };
}

export function addressOf({ user, clicks, where, variety, open }) {
  const fields = new URLSearchParams({ user: user ?? "" });
  for (const { item } of clicks) fields.append("click", item);
  if (clicks.some(({ event }) => event)) for (const { event } of clicks) fields.append("event", event);
  for (const condition of where) fields.append("where", condition);
  if (variety) fields.set("variety", variety);
  if (open) fields.set("open", open);
  return `#${fields}`;
}

export function change(fields) {
  location.hash = addressOf({ ...readView(), open: null, ...fields });
}
