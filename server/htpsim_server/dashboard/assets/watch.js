// Keeps the view of one address up to date, and knows how fresh that view is.

import { deviceAt, markSeen, nameOf } from "./devices.js";
import { causeOf, get, pathOf } from "./server.js";
import { hideView, showTitle, showView } from "./view.js";

const LONGEST_REST_MS = 1500;

export class Watch {
  device = null; // As it was last listed.
  isListed = false;
  shown = null; // `{device, view, text}`: the overview on the page, and the entry that led to it.
  isPaused = document.hidden; // From when the tab is hidden until the view is up to date again.
  problem = null; // Why the latest request for an overview failed.
  replaced = null; // The device that had this address before, until the notice is dismissed.
  wasReset = false; // Likewise.
  #request = null; // `{controller, askedMs}`, while an overview is on its way.
  #restUntilMs = 0;
  #onChange;

  /** Empties the page for `address`. `onChange` is called when a request has ended. */
  constructor(address, onChange) {
    this.address = address;
    this.#onChange = onChange;
    hideView();
    showTitle(null);
  }

  get isFinal() {
    return Boolean(this.shown?.device.ended);
  }

  /** Tells whether the list has an end, or a first error or warning, that the view lacks. */
  get isBehind() {
    const { device, shown } = this;
    const lacks = (severity) => !shown.view.findings.some((each) => each.severity === severity);
    if (device.ended) return !this.isFinal;
    if (device.findings_made === shown.device.findings_made) return false;
    return (device.errors > 0 && lacks("error")) || (device.warnings > 0 && lacks("warning"));
  }

  /** Returns how long the overview that is on its way has taken so far. */
  get waitedMs() {
    return this.#request ? performance.now() - this.#request.askedMs : 0;
  }

  /** Takes note of the server's list, and asks for an overview if one is due. */
  update(devices) {
    const device = deviceAt(this.address, devices);
    this.isListed = Boolean(device);
    if (!device) return;
    if (this.device && device.instance !== this.device.instance) {
      this.stop();
      hideView();
      [this.replaced, this.shown, this.wasReset] = [this.device, null, false];
    }
    this.device = device;
    showTitle(nameOf(device), device);
    // A hidden tab must not keep a device from expiring, but it must not miss the end either.
    const isDue = device.ended || (!document.hidden && performance.now() >= this.#restUntilMs);
    if (isDue && !this.#request && !this.isFinal) this.#fetch(device);
  }

  stop() {
    this.#request?.controller.abort();
    this.#request = null;
  }

  pause() {
    this.stop();
    this.isPaused = true;
  }

  dismiss() {
    [this.replaced, this.wasReset] = [null, false];
  }

  async #fetch(device) {
    const request = (this.#request = {
      controller: new AbortController(),
      askedMs: performance.now(),
    });
    // A kernel that is still running can add findings, though its call has no number yet.
    const inFull = device.findings_made !== this.shown?.device.findings_made;
    const overview = inFull ? "overview" : `overview?since=${this.shown.view.seq}`;
    const path = pathOf(device, device.ended ? "final" : overview);
    const answer = await get(path, request.controller.signal)
      .then((response) => response.text())
      .catch((error) => error);
    if (this.#request !== request) return;
    // Rest after a slow answer, so that a large device has time for its own calls.
    this.#restUntilMs = performance.now() + Math.min(LONGEST_REST_MS, this.waitedMs);
    this.#request = null;
    if (answer instanceof Error) {
      // After a 404, the next list says what has become of the device.
      if (answer.status !== 404) this.problem = causeOf(answer);
    } else {
      this.problem = "The device's state could not be shown"; // This stays if `#show` throws.
      try {
        this.#show(device, answer);
        [this.problem, this.isPaused] = [null, document.hidden];
      } catch (error) {
        console.error(error);
      }
    }
    this.#onChange();
  }

  #show(device, text) {
    const view = JSON.parse(text);
    if (!view) return;
    if (this.shown && view.reset_seq !== this.shown.view.reset_seq) this.wasReset = true;
    if (text !== this.shown?.text) showView(view);
    this.shown = { device, view, text };
    markSeen(device);
  }
}
