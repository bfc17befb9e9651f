// The report page, which shows the saved journal that is embedded in it.

import { byId, saveFile, say } from "./dom.js";
import { showTitle, showView } from "./view.js";

const { about, journal } = JSON.parse(byId("data").textContent);
showTitle(about.name, journal);
showView(journal);
say(byId("status"), `${about.file}, saved by htpsim ${journal.htpsim}`);

byId("downloads").hidden = false;
byId("save-journal").hidden = true;
byId("save-trace").onclick = async () => {
  const packed = Uint8Array.from(atob(byId("trace").textContent), (byte) => byte.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  saveFile(`${about.name}.trace.json`, await new Response(unpacked).blob());
};
