// Showing the view that the address holds. The controls only ever change the address.

import { addressOf, change, readView } from "./address.js";
import { abilities, ask, feedOf, keepToken, lookUp, namesOf, predict, TokenNeeded } from "./api.js";
import { html, itemLabel, named, note } from "./elements.js";
import { entriesOf, listItem } from "./list.js";
import { partsOf } from "./parts.js";

const WATCH_SECONDS = 2;
const $ = (id) => document.getElementById(id);
const requestOf = (view) => addressOf({ ...view, open: null });

let shown = null; // the list on the screen: its `about`, `request` and `sizes`
let previous = {}; // the `user` and `items` of the last list, to mark what has moved
let served = null; // the last `about`, as text; null if the server did not give one
let turn = 0; // an answer to an earlier turn is dropped

function clear(status) {
  shown = null;
  $("items").replaceChildren();
  $("list-note").textContent = status;
}

function fail(error) {
  turn++;
  clear("There is no list to show.");
  $("problem").hidden = false;
  $("problem-text").textContent = error.message;
  $("token-form").hidden = !(error instanceof TokenNeeded);
  if (served === null) $("facts").textContent = "";
}

function showModel(about) {
  const { model, version, task, counts, synthetic, event_types: types = [], item_columns: columns = {} } = about;
  const sizes = ["users", "items"].map((key) => `${counts[key].toLocaleString("en")} ${key}`);
  $("facts").textContent = [`${model}, version ${version}`, task, ...sizes, synthetic && "synthetic data"].filter(Boolean).join(" · ");
  const can = abilities(about);
  $("click-form").hidden = !can.clicks;
  $("shelf-form").hidden = !can.shelf && !readView().where.length;
  $("variety-field").hidden = !can.variety;
  const chosen = [$("event").value, "click", "view"].find((type) => types.includes(type)) ?? types[0];
  $("event").replaceChildren(...types.map((type) => new Option(`as the event “${type}”`, type, false, type === chosen)));
  $("event").hidden = !types.length;
  const examples = ([name, { type, values }]) => (type === "number" ? [`${name}<=`, `${name}>=`] : (values ?? ["true", "false"]).map((value) => `${name}=${value}`));
  $("conditions").replaceChildren(...Object.entries(columns).flatMap(examples).map((value) => html("option", { value })));
}

function showRequest(view, nameOf = () => null) {
  const chips = (field, label) => view[field].map((entry, place) => {
    const remove = () => change({ [field]: view[field].toSpliced(place, 1) });
    return html("li", {}, named(label(entry)), html("button", { type: "button", "aria-label": `Remove ${label(entry)}`, click: remove }, "×"));
  });
  $("clicks").replaceChildren(...chips("clicks", ({ item, event }) => itemLabel(nameOf, item) + (event && ` (${event})`)));
  $("shelf").replaceChildren(...chips("where", String));
  $("variety").value = $("variety-value").textContent = view.variety;
  $("list-title").replaceChildren(html("span", {}, view.user ? ["The feed of user ", named(view.user)] : "The feed of a stranger"));
}

function listNote(about, view, answer, entries, sizes) {
  return [
    view.user && !answer.known_user && "The model does not know this user, so it treats them as a stranger.",
    sizes.friends === 0 && "This user follows nobody.",
    !entries.length && (view.where.length ? "No item on this shelf is left for this user." : "Nothing is left to recommend to this user."),
    !about.explains && "This run holds no explanations for the version being served.",
    about.format < 3 && "An earlier Kith wrote this export. Train again for reasons, shelves and variety.",
  ].filter(Boolean).join(" ");
}

async function showList(view, current) {
  clear("Asking the model…");
  $("user").value = view.user ?? "";
  showRequest(view);
  served = null;
  const about = await ask("page/about");
  if (!current()) return;
  served = JSON.stringify(about);
  showModel(about);
  if (view.user === null) {
    const { users } = await lookUp("users", "");
    return current() && location.replace(addressOf({ ...view, user: users[0] }));
  }
  const [answer, sizes] = await Promise.all([feedOf(about, view), about.explains ? lookUp("sizes", view.user) : {}]);
  const entries = entriesOf(answer);
  const nameOf = await namesOf([...view.clicks.map(({ item }) => item), ...entries.flatMap(({ item, items }) => [item, ...items])]);
  if (!current()) return;
  const options = {
    nameOf,
    before: previous.user === view.user ? previous.items : null,
    click: abilities(about).clicks && addClick,
    toggle: about.explains && ((item) => change({ open: readView().open === item ? null : item })),
  };
  showRequest(view, nameOf);
  $("items").replaceChildren(...entries.map((entry, place) => listItem(entry, place, options)));
  $("list-note").textContent = listNote(about, view, answer, entries, sizes);
  previous = { user: view.user, items: entries.map(({ item }) => item) };
  shown = { about, request: requestOf(view), sizes };
}

async function showParts(view, current) {
  const { about, sizes } = shown;
  let panel = null;
  for (const entry of about.explains ? $("items").children : []) {
    const open = entry.dataset.item === view.open;
    entry.querySelector("[aria-expanded]").setAttribute("aria-expanded", open);
    entry.querySelector(".parts").replaceChildren(...(open ? [note("Asking the model…")] : []));
    if (open) panel = entry.querySelector(".parts");
  }
  if (!panel) return;
  const answer = await predict(`${about.name}-explain`, "explain", { user: view.user, item: view.open });
  const [nameOf, now] = await Promise.all([namesOf(answer.items), ask("page/about")]);
  if (!current()) return;
  if (JSON.stringify(now) !== served) return showAnew(); // the list came from a model that has since been replaced
  panel.replaceChildren(partsOf(about, view, view.open, answer, sizes, nameOf));
}

async function show() {
  const [view, ours] = [readView(), ++turn];
  const current = () => ours === turn;
  $("problem").hidden = $("token-form").hidden = true;
  try {
    if (shown?.request !== requestOf(view) || view.user === null) await showList(view, current);
    if (shown && current()) await showParts(view, current);
  } catch (error) {
    if (current()) fail(error);
  }
}

function showAnew() {
  shown = null;
  return show();
}

// A new version, or a server that has gone or come back, changes the page without a click.
async function watch() {
  const ours = turn;
  if (!document.hidden && $("token-form").hidden && (shown || !$("problem").hidden)) {
    try {
      const now = JSON.stringify(await ask("page/about"));
      if (ours === turn && now !== served) showAnew();
    } catch (error) {
      if (ours === turn) {
        served = null;
        fail(error);
      }
    }
  }
  setTimeout(watch, WATCH_SECONDS * 1000);
}

function addClick(item) {
  change({ clicks: [...readView().clicks, { item, event: $("event").value }] });
}

function onSubmit(form, input, action) {
  $(form).addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = $(input).value.trim();
    $(input).value = input === "user" ? text : "";
    try {
      await action(text);
    } catch (error) {
      fail(error);
    }
  });
}

// Suggestions are a convenience, so a failure only empties them.
function suggest(input, list, options) {
  const update = async () => {
    const text = $(input).value.trim();
    const found = await options(text).catch(() => []);
    if (text === $(input).value.trim()) $(list).replaceChildren(...found);
  };
  for (const event of ["input", "focus"]) $(input).addEventListener(event, update);
}

onSubmit("user-form", "user", (user) => change(user === readView().user ? {} : { user, clicks: [] }));
onSubmit("shelf-form", "condition", (text) => text && change({ where: [...new Set([...readView().where, text])] }));
onSubmit("token-form", "token", (token) => (keepToken(token), showAnew()));
onSubmit("click-form", "click", async (text) => {
  if (!text) return;
  const [nameOf, { items }] = await Promise.all([namesOf([text]), lookUp("items", text)]);
  const byName = nameOf(text) === null && items.find(({ name }) => name.toLowerCase() === text.toLowerCase());
  addClick(byName ? byName.item : text);
});
suggest("user", "users", async (text) => (await lookUp("users", text)).users.map((value) => html("option", { value })));
suggest("click", "found-items", async (text) => (await lookUp("items", text)).items.map(({ item, name }) => new Option(name, item)));
$("variety").addEventListener("change", (event) => change({ variety: Number(event.target.value) }));
$("retry").addEventListener("click", showAnew);
addEventListener("hashchange", show);
show();
setTimeout(watch, WATCH_SECONDS * 1000);
