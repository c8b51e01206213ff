// Calls to the sink. The token is kept for this origin alone, and taken out of the address bar.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const signIn = (token) => localStorage.setItem("token", token.replace(/[^\w-]/g, ""));

export function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  signIn(location.hash.slice("#token=".length));
  history.replaceState(null, "", "#/");
}

async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { headers, ...options }).catch(() => {
    throw new Refusal(0, "The sink does not answer.");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: "The sink failed. Its log says why." }));
  throw new Refusal(response.status, answer.error);
}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return (await call(`${path}?${new URLSearchParams(given)}`)).json();
}

export const post = async (path, body = {}) =>
  (await call(path, { method: "POST", body: JSON.stringify(body) })).json();

export async function download(name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await call(`tables/${name}`)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
