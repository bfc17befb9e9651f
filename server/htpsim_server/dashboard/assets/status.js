// The header's account of the view: live, or else why not.

import { addressOf, deviceAt } from "./devices.js";
import { byId, say } from "./dom.js";
import { markStale } from "./view.js";

export const PATIENCE_MS = 2000; // After this long, a call or a request is said to be slow.

const ENDED = "This device has ended";
const OUT_OF_DATE = "This view may be out of date.";
const END_CAUSES = { closed: "It was closed.", expired: "It went unused, and expired." };

/** Shows the state of `watch`. `server` has the latest `devices`, and any `problem` since. */
export function showStatus(watch, server) {
  const { text, tone, notice, isStale, earlier, canDismiss } = statusOf(watch, server);
  say(byId("status"), text);
  byId("status").className = tone;
  byId("notice").className = tone;
  byId("notice").hidden = !notice;
  say(byId("notice-text"), notice ?? "");
  byId("earlier").hidden = !earlier;
  if (earlier) byId("earlier").href = `#${addressOf(earlier)}`;
  byId("dismiss").hidden = !canDismiss;
  byId("downloads").hidden = !watch.isListed || Boolean(server.problem);
  byId("save-journal").hidden = !watch.device?.has_journal;
  markStale(Boolean(isStale));
}

export function hideStatus() {
  say(byId("status"), "");
  for (const id of ["notice", "downloads"]) byId(id).hidden = true;
}

function statusOf(watch, server) {
  const { device, shown } = watch;
  const failed = (text) => ({ text, tone: "error", notice: shown && OUT_OF_DATE, isStale: true });
  if (watch.isFinal) return finalStatus(device, server);
  if (server.problem) return failed(server.problem);
  if (!server.devices) return { text: "Connecting", tone: "note" };
  if (!watch.isListed) return unlistedStatus(watch);
  if (watch.problem) return failed(watch.problem);
  if (document.hidden) return { text: "Paused", tone: "note", isStale: true };
  const isLoading = !shown || watch.isPaused || watch.isBehind;
  const isWaiting = watch.waitedMs > PATIENCE_MS;
  const isInLongCall = device.running?.seconds * 1000 > PATIENCE_MS;
  if (isWaiting || isInLongCall) return busyStatus(watch, isWaiting || isLoading);
  if (isLoading) return { text: "Loading", tone: "note", isStale: true };
  if (watch.replaced) return afreshStatus(deviceAt(watch.replaced.instance, server.devices));
  if (watch.wasReset) {
    const notice = "The device was reset, which cleared its calls and findings.";
    return { text: "Reset", tone: "warning", notice, canDismiss: true };
  }
  return { text: "Live", tone: "good" };
}

function finalStatus({ ended }, { problem }) {
  const notice = `${END_CAUSES[ended]} Its memory is shown as it was just before.`;
  return { text: ENDED, tone: "warning", notice: problem ? `${notice} ${problem}.` : notice };
}

function unlistedStatus({ device, shown }) {
  if (!device) {
    const notice = "A device that has ended is kept only for a while.";
    return { text: "There is no such device", tone: "warning", notice };
  }
  const lack = shown ? ", so this view may lack its last calls and findings" : "";
  const notice = `The server does not have its final state${lack}.`;
  return { text: ENDED, tone: "warning", notice, isStale: true };
}

function busyStatus({ device: { running }, shown }, isWaiting) {
  const cause = running
    ? `Its call ${running.call} has run for ${Math.floor(running.seconds)} s.`
    : "It is slow to answer.";
  const effect = shown ? OUT_OF_DATE : "It will be shown when it answers.";
  const notice = isWaiting ? `${cause} ${effect}` : cause;
  return { text: "Busy", tone: "warning", notice, isStale: isWaiting };
}

/** Describes a new `default`. `earlier` is the one that it replaced, if the server still has it. */
function afreshStatus(earlier) {
  const cause = earlier ? "was deleted" : "was deleted, or the server restarted";
  const notice = `This device was made afresh: the earlier one ${cause}.`;
  return { text: "Made afresh", tone: "warning", notice, earlier, canDismiss: true };
}
