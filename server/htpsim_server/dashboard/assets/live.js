// The live page, which polls the server. The URL's fragment always names the device that is shown.
// The list of devices never waits for a device, so one that is busy holds up only its own view.

import { addressOf, deviceAt, showDevices } from "./devices.js";
import { byId, saveFile } from "./dom.js";
import { askForToken, causeOf, get, pathOf } from "./server.js";
import { PATIENCE_MS, hideStatus, showStatus } from "./status.js";
import { Watch } from "./watch.js";

const POLL_MS = 500;
const GIVE_UP_MS = 20_000; // Then the list is asked for again, in case its connection was lost.

const server = { devices: null, problem: null };
let watch = null;
let isFollowing = false; // No device was asked for, so the page moves on to each new one.
let wake = () => {};

function render() {
  if (!byId("sign-in").hidden) return;
  if (server.devices) showDevices(server.devices, deviceAt(watch.address, server.devices));
  showStatus(watch, server);
}

/** Shows the device that the address names. */
function openAddress() {
  watch?.stop();
  watch = new Watch(location.hash.slice(1), render);
  if (server.devices) watch.update(server.devices);
  render();
}

/** Moves on to the newest device, until the one that is shown has had a call. */
function follow(earlierDevices, devices) {
  if (!isFollowing || deviceAt(watch.address, devices)?.seq > 0) return;
  const known = new Set(earlierDevices?.map(({ instance }) => instance));
  const added = devices.filter(({ id, instance }) => id !== "default" && !known.has(instance));
  const newestLive = added.findLast(({ ended }) => !ended);
  const next = watch.address
    ? (newestLive ?? added[0])
    : (newestLive ?? deviceAt("default", devices) ?? devices[0]);
  if (!next) return;
  history.replaceState(null, "", `#${addressOf(next)}`);
  openAddress();
}

async function refresh() {
  const timer = setTimeout(() => showProblem(new Error("no answer yet")), PATIENCE_MS);
  const devices = await get("devices", AbortSignal.timeout(GIVE_UP_MS))
    .then((response) => response.json())
    .finally(() => clearTimeout(timer));
  const earlierDevices = server.devices;
  Object.assign(server, { devices, problem: null });
  byId("sign-in").hidden = true;
  follow(earlierDevices, devices);
  watch.update(devices);
  render();
}

function showProblem(error) {
  server.problem = causeOf(error);
  render();
}

async function signIn() {
  Object.assign(server, { devices: null, problem: null });
  openAddress();
  byId("devices").hidden = true;
  hideStatus();
  await askForToken();
}

async function poll() {
  for (;;) {
    try {
      await refresh();
    } catch (error) {
      if (error.status === 401) {
        await signIn();
        continue;
      }
      showProblem(error);
    }
    await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
  }
}

async function download(part) {
  const { device } = watch;
  try {
    const blob = await (await get(pathOf(device, part))).blob();
    saveFile(`htpsim-${device.id.slice(0, 8)}.${part}.json`, blob);
  } catch (error) {
    alert(`The ${part} was not saved. ${causeOf(error)}`);
  }
}

function onNewAddress() {
  isFollowing = !location.hash;
  openAddress();
  wake();
}

byId("save-trace").onclick = () => download("trace");
byId("save-journal").onclick = () => download("journal");
byId("dismiss").onclick = () => {
  watch.dismiss();
  render();
};
byId("device-list").addEventListener("click", () => (isFollowing = false));
addEventListener("hashchange", onNewAddress);
addEventListener("visibilitychange", () => {
  if (document.hidden) watch.pause();
  render();
  wake();
});
onNewAddress();
poll();
