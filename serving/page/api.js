// Asking the server. Every failure becomes a sentence.

const TOKEN = "kith-token";
const WAIT_SECONDS = 30;
const LIST_LENGTH = 10;

export class TokenNeeded extends Error {}

export const keepToken = (token) => sessionStorage.setItem(TOKEN, token.replace(/[^!-~]/g, ""));

export async function ask(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const options = { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(WAIT_SECONDS * 1000) };
  const response = await fetch(path, body ? { ...options, method: "POST", body: JSON.stringify(body) } : options).catch((error) => {
    throw new Error(error.name === "TimeoutError" ? `The server did not answer within ${WAIT_SECONDS} seconds.` : "The server cannot be reached.");
  });
  if (response.status === 401) throw new TokenNeeded(token ? "The server did not accept that token." : "This server needs its token.");
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (!answer?.error) throw new Error(`The server, or a proxy before it, gave no usable answer (HTTP status ${response.status}).`);
  const cause = answer.error.replace(/^request 1: (the model refused the request: )?/, "").replace(" in `where`", "");
  throw new Error(`${response.status < 500 ? "The request was refused" : "The server could not answer"}: ${cause}.`);
}

export const lookUp = (what, q) => ask(`page/${what}?${new URLSearchParams({ q })}`);

export async function predict(model, signature_name, instance) {
  return (await ask(`v1/models/${model}:predict`, { signature_name, instances: [instance] })).predictions[0];
}

// What an export can do depends on its format.
export const abilities = ({ format, explains, item_columns }) => ({
  clicks: format >= 2,
  variety: format >= 3,
  shelf: Object.keys(item_columns ?? {}).length > 0,
  reasons: format >= 3 && explains,
});

export function feedOf(about, { user, clicks, where, variety }) {
  const can = abilities(about);
  if (!can.clicks) return predict(about.name, "recommend", { user, k: LIST_LENGTH, exclude: [] });
  const events = { history: clicks.map(({ item }) => item), events: clicks.map(({ event }) => event) };
  const request = { user, ...events, where, diversity: variety, k: LIST_LENGTH };
  return can.reasons ? predict(`${about.name}-explain`, "reasons", request) : predict(about.name, "feed", request);
}

// A function from an item's id to its name, or to null if it has none.
export async function namesOf(ids) {
  const items = [...new Set(ids)];
  const { names } = await ask("page/names", { items });
  const known = new Map(items.map((item, place) => [item, names[place]]));
  return (item) => known.get(item) ?? null;
}
