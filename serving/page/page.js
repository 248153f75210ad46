// Picking a user and an item, and asking the server about them.

import { decimal, explanation, html, note } from "./draw.js";

const TOP = 10;
const $ = (id) => document.getElementById(id);

async function ask(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function predict(model, signature_name, instance) {
  return (await ask(`v1/models/${model}:predict`, { signature_name, instances: [instance] })).predictions[0];
}

async function namesOf(items) {
  const { names } = await ask("page/names", { items });
  return new Map(items.map((item, place) => [item, names[place]]));
}

// Wraps a task so that its failure is shown, and so that it can tell when a later call has overtaken it.
function latest(task) {
  let newest = 0;
  return async (...values) => {
    const turn = ++newest;
    try {
      await task(() => turn !== newest, ...values);
    } catch (error) {
      if (turn === newest) $("problem").textContent = `The request failed: ${error.message}`;
    }
  };
}

function showFacts({ model, version, task, counts, synthetic }) {
  const sizes = ["users", "items", "rows"].map((key) => `${counts[key].toLocaleString("en")} ${key}`);
  const facts = [`${model}, version ${version}`, task, ...sizes, synthetic && "synthetic data"];
  $("facts").textContent = facts.filter(Boolean).join(" · ");
}

const showWhy = latest(async (overtaken, version, user, item, button) => {
  for (const other of $("items").querySelectorAll("button")) other.setAttribute("aria-current", other === button);
  $("problem").textContent = "";
  const about = await ask("page/about");
  if (overtaken() || !button.isConnected) return;
  if (about.version !== version) return showUser(user); // the list came from a model that has since been replaced
  if (!about.explains) {
    return $("why").replaceChildren(note("This run holds no explanations for the version being served."));
  }
  const answer = await predict(`${about.name}-explain`, "explain", { user, item });
  const names = await namesOf([item, ...answer.items]);
  if (!overtaken() && button.isConnected) $("why").replaceChildren(...explanation(about, user, item, answer, names));
});

const showUser = latest(async (overtaken, user) => {
  const about = await ask("page/about");
  const answer = await predict(about.name, "recommend", { user, k: TOP, exclude: [] });
  const items = answer.items.filter((item) => item !== "");
  const names = await namesOf(items);
  if (overtaken()) return;
  const buttons = items.map((item, place) => {
    const name = names.get(item);
    const button = html(
      "button",
      { type: "button", title: name || item },
      html("small", {}, String(place + 1)),
      html("span", { class: "name" }, html("bdi", {}, name || item), name && html("small", {}, item)),
      html("span", { class: "number" }, decimal((answer.ratings ?? answer.scores)[place])),
    );
    button.addEventListener("click", () => showWhy(about.version, user, item, button));
    return button;
  });
  showFacts(about);
  $("problem").textContent = "";
  $("list-title").replaceChildren("Top items for ", html("bdi", {}, user));
  $("list-note").textContent = answer.known_user ? "" : "The model does not know this user, so these are popular items.";
  $("items").replaceChildren(...buttons.map((button) => html("li", {}, button)));
  $("why").replaceChildren(note(items.length ? "Choose an item to see why." : "Nothing is left to recommend to this user."));
  if (answer.known_user) buttons[0]?.click();
});

const suggest = latest(async (overtaken, query, showFirst) => {
  const { users } = await ask(`page/users?${new URLSearchParams({ q: query })}`);
  if (overtaken()) return;
  $("users").replaceChildren(...users.map((value) => html("option", { value })));
  if (showFirst && users.length) showUser(users[0]);
});

$("user").addEventListener("input", (event) => {
  suggest(event.target.value);
  // Choosing a suggestion is an input event with no typing behind it.
  if (!event.inputType || event.inputType === "insertReplacementText") showUser(event.target.value);
});
$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  showUser($("user").value);
});
$("items").addEventListener("keydown", (event) => {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const button = side && event.target.closest("li")[side]?.firstChild;
  if (!button) return;
  event.preventDefault();
  button.focus();
  button.click();
});

suggest("", true);
