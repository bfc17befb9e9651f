// The list of devices, which marks those with findings that this tab has not shown yet.

import { byId, el, fill, keyedList } from "./dom.js";
import { plural } from "./words.js";

const SEEN_KEY = "htpsim-seen";
// For each device's instance, its `findings_made` when it was last shown.
const seenFindings = new Map(JSON.parse(sessionStorage.getItem(SEEN_KEY)));
let revealed; // The instance whose entry was last scrolled into sight.

export const nameOf = ({ id, name }) => name?.trim() || id.slice(0, 8);

/** Returns what follows `#` in a device's address. `default` is always the live one. */
export const addressOf = ({ id, instance, ended }) => (ended ? instance : id);

export const deviceAt = (address, devices) =>
  devices.find((device) => address === addressOf(device) || address === device.instance);

export function markSeen({ instance, findings_made }) {
  if ((seenFindings.get(instance) ?? 0) === findings_made) return;
  seenFindings.set(instance, findings_made);
  sessionStorage.setItem(SEEN_KEY, JSON.stringify([...seenFindings]));
}

const showRows = keyedList(byId("device-list"), () => {
  const link = el("a");
  const update = ({ address, name, note, errors, warnings, isNew, isEnded, isCurrent }) => {
    Object.assign(link, { href: `#${address}`, ariaCurrent: isCurrent ? "page" : null });
    link.classList.toggle("ended", isEnded);
    const tone = errors ? "error" : "warning";
    const count = errors ? plural(errors, "error") : plural(warnings, "warning");
    fill(
      link,
      el("span.name", name),
      el("span.note", note),
      errors + warnings > 0 && el(`span.${tone}`, `${count} `, isNew && el("span.badge", "new")),
    );
  };
  return { node: el("li", link), update };
});

/** Lists the devices. `current` is the one that the page is showing, if any. */
export function showDevices(devices, current) {
  byId("devices").hidden = false;
  showRows(
    devices.map((device) => ({
      id: device.instance,
      address: addressOf(device),
      name: nameOf(device),
      note: `${device.profile} · ${device.ended ? "ended" : device.mode}`,
      errors: device.errors,
      warnings: device.warnings,
      isNew: device !== current && device.findings_made > (seenFindings.get(device.instance) ?? 0),
      isEnded: Boolean(device.ended),
      isCurrent: device === current,
    })),
  );
  if (current?.instance !== revealed)
    byId("devices").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  revealed = current?.instance;
}
