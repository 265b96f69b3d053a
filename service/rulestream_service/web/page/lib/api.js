// Calls to the server, and the key that they carry.
const PATIENCE = 8000;
const isUsable = (key) => /^[ -~]+$/.test(key ?? ""); // with any other character, fetch would throw

export const hasKey = () => isUsable(sessionStorage.getItem("key"));
export const forgetKey = () => sessionStorage.removeItem("key");

export function keepKey(typed) {
  sessionStorage.setItem("key", typed.trim());
  return hasKey();
}

/** Its message can be shown as it is. `status` is 0 if no reply came. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

async function call(route, options) {
  const key = hasKey() && { Authorization: `Bearer ${sessionStorage.getItem("key")}` };
  let response, result;
  try {
    const headers = { "Content-Type": "application/json", ...key };
    response = await fetch(`v1/${route}`, { ...options, headers, signal: AbortSignal.timeout(PATIENCE) });
    result = await response.json();
  } catch {
    throw new Failure(0, "The server cannot be reached.");
  }
  if (!response.ok) throw new Failure(response.status, sentence(result.message || "the server refused"));
  return result;
}

export const get = (route, query) => call(query ? `${route}?${new URLSearchParams(query)}` : route);
export const post = (route, body) => call(route, { method: "POST", body: JSON.stringify(body) });

/** A person can wait longer than a shop's page for the worker that knows the visitor. */
export const recommend = (request) => post("recommend", { timeout_ms: 2000, ...request });

/** Return null for what the server does not know. */
export async function find(route, query) {
  try {
    return await get(route, query);
  } catch (failure) {
    if (failure.status === 404) return null;
    throw failure;
  }
}
