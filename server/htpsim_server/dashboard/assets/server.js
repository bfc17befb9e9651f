// Requests to the server, with the token that it may need.

import { byId, say } from "./dom.js";

const TOKEN_KEY = "htpsim-token";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Returns the server's response, or throws a `Refusal`, or what `fetch` throws. */
export async function get(path, signal) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // A header holds bytes, and the server compares them with its token's UTF-8.
  const raw = token && String.fromCharCode(...new TextEncoder().encode(token));
  const headers = raw ? { Authorization: `Bearer ${raw}` } : {};
  const response = await fetch(`dashboard/${path}`, { headers, signal, cache: "no-store" });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).detail);
  return response;
}

export const pathOf = ({ instance }, part) => `devices/${encodeURIComponent(instance)}/${part}`;

export const causeOf = (error) =>
  error instanceof Refusal ? error.message : "The server does not answer";

/** Shows the form for the token, and waits until it has been filled in. */
export async function askForToken() {
  const wasWrong = sessionStorage.getItem(TOKEN_KEY) !== null;
  sessionStorage.removeItem(TOKEN_KEY);
  say(byId("token-problem"), wasWrong ? "That is not this server's token." : "");
  byId("sign-in").hidden = false;
  byId("token").select();
  await new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => resolve(event.preventDefault());
  });
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
}
