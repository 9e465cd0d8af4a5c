const root = document.documentElement;
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const matches = /** @type {HTMLOutputElement} */ (document.getElementById("matches"));
const choices = /** @type {HTMLInputElement[]} */ ([...document.getElementsByName("show")]);
const allSeries = [...document.querySelectorAll("section")].filter((section) => section.matches(".series"));
/** @type {Record<string, string>} */
const rowClasses = { failures: "trouble", changes: "changes" };
const unfolded = new Set(document.querySelectorAll("details[open]"));

/** @type {{ panel: HTMLElement, link: HTMLElement | null } | null} */
let shown = null;

/**
 * Hides the rows and versions of one series that do not match.
 * @param {HTMLElement} series
 * @param {string[]} words
 * @param {string} show
 * @returns {number} the cells that match
 */
function filterSeries(series, words, show) {
  const table = /** @type {HTMLTableElement} */ (series.querySelector("table"));
  const [heading, ...rows] = table.rows;
  const versions = [...heading.cells].map((cell) => (cell.dataset.name ?? "").toLowerCase());
  const name = (series.dataset.name ?? "").toLowerCase();
  const wanted = words.filter((word) => !name.includes(word));
  const matching = versions.map(() => 0);
  for (const row of rows) {
    const [label, ...cells] = row.cells;
    const isChosen = !(show in rowClasses) || row.classList.contains(rowClasses[show]);
    const rowName = label.textContent.toLowerCase();
    const missing = wanted.filter((word) => !rowName.includes(word));
    const found = cells.filter((cell, index) => {
      const text = `${versions[index + 1]} ${cell.textContent} ${cell.dataset.change ?? ""}`;
      return isChosen && missing.every((word) => text.includes(word));
    });
    for (const cell of found) matching[cell.cellIndex] += 1;
    row.hidden = found.length === 0;
  }
  const namesVersion = wanted.some((word) => versions.some((version) => version.includes(word)));
  for (const row of table.rows) {
    for (const cell of [...row.cells].slice(1)) cell.hidden = namesVersion && matching[cell.cellIndex] === 0;
  }
  const count = matching.reduce((sum, cells) => sum + cells, 0);
  const isAboutFault = wanted.every((word) => `${versions} fault inconclusive`.includes(word)) && show !== "changes";
  series.hidden = count === 0 && !(series.matches(".faulted") && isAboutFault);
  return count;
}

/**
 * @param {number} number
 * @param {string} noun
 */
function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const show = choices.find((choice) => choice.checked)?.value ?? "all";
  const isFiltered = words.length > 0 || show !== "all";
  let cells = 0;
  for (const series of allSeries) {
    cells += filterSeries(series, words, show);
    const details = /** @type {HTMLDetailsElement} */ (series.querySelector("details"));
    details.open = isFiltered || unfolded.has(details);
  }
  const tables = allSeries.filter((series) => !series.hidden).length;
  const found = tables === 0 ? "Nothing matches." : `Found ${counted(cells, "cell")} in ${counted(tables, "table")}.`;
  matches.value = isFiltered ? found : "";

  const query = new URLSearchParams();
  if (show !== "all") query.set("show", show);
  if (words.length > 0) query.set("find", search.value.trim());
  setAddress(query.toString(), location.hash);
}

/**
 * @param {string} query
 * @param {string} hash
 */
function setAddress(query, hash) {
  const address = new URL(location.href);
  address.search = query;
  address.hash = hash;
  history.replaceState(null, "", address);
}

/**
 * A large report keeps each run's panels compressed until one of them is asked for.
 * @param {string} address
 */
async function unpackPanels(address) {
  const packed = document.getElementById(`panels:${address.split("/").slice(0, 2).join("/")}`);
  if (!(packed instanceof HTMLTemplateElement)) return;
  const bytes = Uint8Array.from(atob(packed.content.textContent), (letter) => letter.charCodeAt(0));
  const html = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  if (packed.isConnected) packed.outerHTML = html;
}

function hidePanel() {
  shown?.panel.classList.remove("open");
  shown?.link?.removeAttribute("aria-current");
  root.classList.remove("has-panel");
  shown = null;
}

async function followAddress() {
  const address = location.hash.slice(1);
  if (address.split("/").length > 2) await unpackPanels(address);
  if (address !== location.hash.slice(1)) return;
  hidePanel();
  const panel = document.getElementById(address);
  if (!panel?.matches("aside")) {
    // The page has just become wider again.
    panel?.scrollIntoView();
    return;
  }
  const link = /** @type {HTMLElement | null} */ (document.querySelector(`td a[href="#${CSS.escape(address)}"]`));
  shown = { panel, link };
  panel.classList.add("open");
  root.classList.add("has-panel");
  link?.setAttribute("aria-current", "true");
  link?.closest("details")?.setAttribute("open", "");
  link?.scrollIntoView({ block: "center", inline: "nearest" });
  panel.focus({ preventScroll: true });
}

function closePanel() {
  const link = shown?.link;
  hidePanel();
  setAddress(location.search, "");
  const place = link?.checkVisibility() ? link : search;
  place.focus({ preventScroll: true });
  place.scrollIntoView({ block: "center", inline: "nearest" });
}

root.classList.add("scripted");
search.hidden = false;
search.addEventListener("input", filter);
for (const choice of choices) choice.addEventListener("change", filter);
addEventListener("hashchange", followAddress);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && shown) closePanel();
});
document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element && event.target.matches(".close"))) return;
  event.preventDefault();
  closePanel();
});

const asked = new URLSearchParams(location.search);
if (asked.has("find") || asked.has("show")) {
  search.value = asked.get("find") ?? "";
  for (const choice of choices) choice.checked = choice.value === (asked.get("show") ?? "all");
  filter();
  document.getElementById("cells")?.scrollIntoView();
}
followAddress();
