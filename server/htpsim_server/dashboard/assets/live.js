// The live page, which polls the server. The URL's fragment names the device that is shown.

import { byId, el, fill, keyedList, say } from "./dom.js";
import { showView } from "./view.js";

const POLL_MS = 500;
const LONGEST_REST_MS = 2000;
// How often `default` is fetched in full. It can be replaced, and `since` would miss a replacement
// that has had the same number of calls.
const RECHECK_MS = 5000;
const TOKEN_KEY = "htpsim-token";

class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

const NOTHING = { id: null, seq: 0, text: "", askedMs: 0 };
let shown = NOTHING;
let wake = () => {};

const showDevices = keyedList(byId("device-list"), () => {
  const link = el("a");
  const update = ({ id, name, profile, mode, current }) => {
    Object.assign(link, { href: `#${id}`, title: id, ariaCurrent: current ? "page" : null });
    fill(link, el("span", nameOf({ id, name })), el("span.note", `${profile} · ${mode}`));
  };
  return { node: el("li", link), update };
});

const nameOf = ({ id, name }) => name?.trim() || id.slice(0, 8);
const pathOf = (id) => `v1/devices/${encodeURIComponent(id)}`;

async function get(path) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // A header holds bytes, and the server compares them with its token's UTF-8.
  const raw = token && String.fromCharCode(...new TextEncoder().encode(token));
  const response = await fetch(path, { headers: raw ? { Authorization: `Bearer ${raw}` } : {} });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).detail);
  return response;
}

async function refresh() {
  const devices = await (await get("v1/devices")).json();
  // Follow the newest device, until the one that is shown has had a call.
  const id = location.hash.slice(1) || (shown.seq > 0 ? shown.id : devices.at(-1).id);
  byId("devices").hidden = false;
  byId("sign-in").hidden = true;
  showDevices(devices.map((device) => ({ ...device, current: device.id === id })));
  const isNew = id !== shown.id;
  const device = devices.find((each) => each.id === id);
  byId("downloads").hidden = !device;
  if (!device) {
    if (isNew) clear();
    return showStatus(isNew ? "There is no such device" : "This device has ended", "warning");
  }
  const askedMs = performance.now();
  const inFull = isNew || (id === "default" && askedMs - shown.askedMs > RECHECK_MS);
  const query = inFull ? "" : `?since=${shown.seq}`;
  const text = await (await get(`${pathOf(id)}/overview${query}`)).text();
  const view = JSON.parse(text);
  if (view) {
    const isAnother = isNew || view.seq < shown.seq;
    if (isAnother || text !== shown.text) showView(view, nameOf(device), isAnother);
    shown = { id, seq: view.seq, text, askedMs };
  }
  showStatus("Live", "good");
}

function clear() {
  shown = NOTHING;
  byId("view").hidden = true;
  fill(byId("title"));
  document.title = "htpsim";
}

function showStatus(text, tone) {
  say(byId("status"), text);
  byId("status").className = tone;
}

function showProblem(error) {
  if (error instanceof Refusal) showStatus(error.message, "error");
  else showStatus("The server does not answer", "error");
}

async function askForToken() {
  const wasWrong = sessionStorage.getItem(TOKEN_KEY) !== null;
  sessionStorage.removeItem(TOKEN_KEY);
  for (const id of ["devices", "downloads"]) byId(id).hidden = true;
  clear();
  showStatus("", "");
  say(byId("token-problem"), wasWrong ? "That is not this server's token." : "");
  byId("sign-in").hidden = false;
  byId("token").select();
  await new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => resolve(event.preventDefault());
  });
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
}

async function download(route, ending) {
  const blob = await (await get(`${pathOf(shown.id)}/${route}`)).blob();
  const link = Object.assign(el("a"), { href: URL.createObjectURL(blob) });
  link.download = `htpsim-${shown.id.slice(0, 8)}.${ending}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

async function watch() {
  for (;;) {
    const [started, asked] = [performance.now(), location.hash];
    try {
      if (!document.hidden) await refresh();
    } catch (error) {
      if (error.status === 401) {
        await askForToken();
        continue;
      }
      showProblem(error);
    }
    // Poll less often when replies are slow, so that a large device has time for its own calls.
    const restMs = Math.min(LONGEST_REST_MS, POLL_MS + performance.now() - started);
    if (location.hash === asked)
      await new Promise((resolve) => setTimeout((wake = resolve), restMs));
  }
}

byId("save-trace").onclick = () => download("trace", "trace.json").catch(showProblem);
byId("save-journal").onclick = () => download("journal/file", "journal.json").catch(showProblem);
addEventListener("hashchange", () => wake());
addEventListener("visibilitychange", () => wake());
watch();
