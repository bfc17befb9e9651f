// Which buffers feed which graphs, kernels and queues, and whether they were shared or copied.

import { el, fill, pagedList, say, titled } from "./dom.js";
import { bytes, label, plural, sum } from "./words.js";

const MOST_ON_A_SIDE = 4;
const MOST_FLOWS = 2000; // A device forgets those that were used longest ago.
const naturally = new Intl.Collator("en", { numeric: true }).compare;
// A queue has packets instead of runs, and one packet may refer to a buffer several times.
const isQueue = (id) => id.startsWith("queue-");

export function flowsPanel(section) {
  const show = pagedList(section, 5, flowRow);
  const copiedBytes = ({ flows }) => sum(flows, (flow) => flow.copied * flow.total_bytes);
  return (view) => {
    const isPartial = view.flows.length >= MOST_FLOWS;
    say(section.querySelector(".note"), isPartial ? "of the latest buffers only" : "");
    const groups = Map.groupBy(view.flows, ({ user }) => user);
    const users = [...groups].map(([id, flows]) => ({ id, flows }));
    show(users.sort((a, b) => copiedBytes(b) - copiedBytes(a) || naturally(a.id, b.id)));
  };
}

function flowRow() {
  const [inputs, user, outputs] = [flowSide(), el("div.user"), flowSide()];
  const update = ({ id, flows }) => {
    const [{ user_name }] = flows;
    // A kernel need not be given every argument each time, so count by the one given most.
    const byPort = Map.groupBy(flows, ({ role, port }) => `${role} ${port}`);
    const runs = Math.max(...[...byPort.values()].map((alike) => sum(alike, (flow) => flow.runs)));
    const count = !isQueue(id) && el("span.note", plural(runs, "run"));
    titled(fill(user, el("strong", user_name ?? id), count), label(id, user_name));
    inputs.update(flows.filter((flow) => flow.role === "input"));
    outputs.update(flows.filter((flow) => flow.role === "output"));
  };
  return {
    node: el(
      "div.flow",
      inputs.node,
      el("span.arrow", "→"),
      user,
      el("span.arrow", "→"),
      outputs.node,
    ),
    update,
  };
}

/** Lists the inputs or the outputs of a row. Copied buffers come first, as they need fixing. */
function flowSide() {
  const [first, count, rest] = [el("div"), el("summary.note"), el("div")];
  const others = el("details", count, rest);
  const order = (flow) => `${flow.port} ${flow.buffer}`;
  const update = (flows) => {
    flows.sort((a, b) => b.copied - a.copied || naturally(order(a), order(b)));
    const chips = flows.map(flowChip);
    fill(first, ...chips.splice(0, MOST_ON_A_SIDE));
    fill(rest, ...chips);
    fill(count, `${chips.length} more`);
    others.hidden = chips.length === 0;
  };
  return { node: el("div", first, others), update };
}

function flowChip({ user, port, buffer, buffer_name, copied, runs, total_bytes }) {
  const how = copied ? "copied" : "shared";
  const count = plural(runs, isQueue(user) ? "use" : "run");
  const amount = `${bytes(total_bytes)}${runs > 1 ? " total" : ""}, ${count}`;
  const source = buffer ? label(buffer, buffer_name) : "plain data";
  const namedForPort = buffer_name?.endsWith(`.${port}`); // A graph names its own outputs so.
  const names = el("span", buffer_name ?? source, !namedForPort && el("span.note", ` as ${port}`));
  const chip = el(`div.chip.${how}`, names, el("small", `${how} ${amount}`));
  return titled(chip, `${port}: ${source}, ${plural(total_bytes, "byte")}`);
}
