// The findings: errors first, and the latest on top. Each expands to show its history.

import { el, fill, pagedList, titled } from "./dom.js";
import { shortSite } from "./words.js";

/** Returns a function that shows the findings. `showCall(seq)` selects a call on the timeline. */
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

/** Returns a finding's text without the folders in its paths, so that it fits on one line. */
function briefly({ detail, history }) {
  const sites = history.map(({ site }) => site).filter(Boolean);
  return sites.reduce((text, site) => text.split(site).join(shortSite(site)), detail);
}

/** Shows a finding's first line as text, and any table or traceback after it as preformatted. */
function detailOf({ detail }) {
  const [sentence, ...lines] = detail.split("\n");
  return el("div", el("p", sentence), lines.length > 0 && el("pre", lines.join("\n")));
}

function eventRow({ call, object, site, seq }) {
  return el("li", el("strong", call), object && ` ${object}`, el("code", site ?? `call ${seq}`));
}
