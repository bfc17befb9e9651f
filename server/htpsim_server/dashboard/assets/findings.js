// The findings: errors first, and the latest on top. Each opens to its history.

import { el, fill, pagedList, titled } from "./dom.js";
import { shortSite } from "./words.js";

/** `showCall(seq)` finds a call on the timeline. */
export function findingsPanel(section, showCall) {
  const show = pagedList(section, 8, () => findingRow(showCall));
  const isError = (finding) => finding.severity === "error";
  return ({ findings }) =>
    show(findings.toSorted((a, b) => isError(b) - isError(a) || b.seq - a.seq));
}

function findingRow(showCall) {
  const [summary, body] = [el("summary"), el("div")];
  const locate = el("button", "Show on the timeline");
  const update = (finding) => {
    const { site } = finding.history.at(-1);
    fill(
      summary,
      el(`span.badge.${finding.severity}`, finding.severity),
      el("strong", finding.rule),
      finding.count > 1 && el("span.note", `× ${finding.count.toLocaleString("en")}`),
      finding.injected && el("span.note", "injected"),
      titled(el("code.site", site ? shortSite(site) : `call ${finding.seq}`), site),
      el("span.lead", briefly(finding)),
    );
    fill(
      body,
      detailOf(finding),
      el("ol.history", ...finding.history.map(eventRow)),
      el("p", el("span.note", "On a device: "), finding.hardware),
      el("p", el("span.note", "Way out: "), finding.hint),
    );
    locate.onclick = () => showCall(finding.seq);
  };
  return { node: el("details.finding", summary, body, locate), update };
}

/** Folders would take up the one line that there is room for. */
function briefly({ detail, history }) {
  const sites = history.map(({ site }) => site).filter(Boolean);
  return sites.reduce((text, site) => text.split(site).join(shortSite(site)), detail);
}

/** A sentence, which a table of figures or a traceback may follow. */
function detailOf({ detail }) {
  const [sentence, ...lines] = detail.split("\n");
  return el("div", el("p", sentence), lines.length > 0 && el("pre", lines.join("\n")));
}

function eventRow({ call, object, site, seq }) {
  return el("li", el("strong", call), object && ` ${object}`, el("code", site ?? `call ${seq}`));
}
