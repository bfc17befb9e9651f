// Keeps the view of one address up to date, and knows how fresh that view is.

import { deviceAt, markSeen, nameOf } from "./devices.js";
import { causeOf, get, pathOf } from "./server.js";
import { hideView, showTitle, showView } from "./view.js";

const LONGEST_REST_MS = 1500;

export class Watch {
  device = null; // As it was last listed.
  isListed = false;
  shown = null; // `{device, seq, text}`: the overview on the page, and the entry that led to it.
  problem = null; // Why the latest request for an overview failed.
  replaced = null; // The device that had this address before, until the notice is dismissed.
  wasReset = false; // Likewise.
  #request = null; // `{controller, askedMs}`, while an overview is on its way.
  #restUntilMs = 0;
  #resetSeq = null;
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
    const isDue = device.ended || performance.now() >= this.#restUntilMs;
    if (isDue && !this.#request && !this.isFinal) this.#fetch(device);
  }

  stop() {
    this.#request?.controller.abort();
    this.#request = null;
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
    const path = pathOf(device, inFull ? "overview" : `overview?since=${this.shown.seq}`);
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
      this.problem = null;
      this.#show(device, answer);
    }
    this.#onChange();
  }

  #show(device, text) {
    const view = JSON.parse(text);
    if (!view) return;
    const [first] = view.calls;
    const resetSeq = first?.call === "reset" ? first.seq : this.#resetSeq;
    if (this.shown && resetSeq !== this.#resetSeq) this.wasReset = true;
    this.#resetSeq = resetSeq;
    if (text !== this.shown?.text) showView(view);
    this.shown = { device, seq: view.seq, text };
    markSeen(device);
  }
}
