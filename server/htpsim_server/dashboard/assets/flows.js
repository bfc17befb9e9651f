// Which buffers feed which graphs and kernels, and whether they were shared or copied.

import { el, fill, pagedList, titled } from "./dom.js";
import { bytes, label, plural, sum } from "./words.js";

const MOST_ON_A_SIDE = 4;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

export function flowsPanel(section) {
  const show = pagedList(section, 5, flowRow);
  const copiedBytes = ({ flows }) => sum(flows, (flow) => flow.copied * flow.total_bytes);
  return (view) => {
    const groups = Map.groupBy(view.flows, ({ user }) => user);
    const users = [...groups].map(([id, flows]) => ({ id, flows }));
    show(users.sort((a, b) => copiedBytes(b) - copiedBytes(a) || naturally(a.id, b.id)));
  };
}

function flowRow() {
  const [inputs, user, outputs] = [flowSide(), el("div.user"), flowSide()];
  const update = ({ id, flows }) => {
    const [{ user_name, role, port }] = flows;
    const runs = sum(flows, (flow) => (flow.role === role && flow.port === port) * flow.runs);
    titled(
      fill(user, el("strong", user_name ?? id), el("span.note", plural(runs, "run"))),
      label(id, user_name),
    );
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

function flowChip({ port, buffer, buffer_name, copied, runs, total_bytes }) {
  const how = copied ? "copied" : "shared";
  const size = bytes(Math.round(total_bytes / runs));
  const source = buffer ? label(buffer, buffer_name) : "plain data";
  const namedForPort = buffer_name?.endsWith(`.${port}`); // A graph names its own outputs so.
  const names = el("span", buffer_name ?? source, !namedForPort && el("span.note", ` as ${port}`));
  const chip = el(`div.chip.${how}`, names, el("small", `${how} ${size}`));
  return titled(
    chip,
    `${port}: ${source}, ${how} in ${plural(runs, "run")}, ${bytes(total_bytes)} in all`,
  );
}
