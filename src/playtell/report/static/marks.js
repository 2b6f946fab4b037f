// A moderator's marks: kept in the browser, and downloaded with the labels that the scan was given.
const STORE = `playtell-marks-${settings.identity}`;
// The stores of the reports at this path whose marks are not downloaded yet, since a new scan overwrites the file.
const PENDING = `playtell-pending-${location.pathname}`;
const FORMULA = new RegExp(settings.formula);

/** Each marked account's `label` and `note`. */
let marks = new Map();

function usingStorage(action) {
  try {
    action();
  } catch {
    warn("This browser does not keep your marks. Download them before you close or reload the page.");
  }
}

function announceMarks() {
  document.getElementById("marked").textContent = marks.size ? `${grouped(marks.size)} marked` : "";
  document.dispatchEvent(new Event("marks"));
}

const stored = (key) => JSON.parse(localStorage.getItem(key)) ?? [];
const leftoverStores = () => stored(PENDING).filter((store) => store !== STORE);
const setPending = (stores) => localStorage.setItem(PENDING, JSON.stringify(stores));

function loadMarks() {
  usingStorage(() => {
    marks = new Map(stored(STORE));
    document.getElementById("leftover").hidden = !leftoverStores().flatMap(stored).length;
  });
  announceMarks();
}

/** A null `mark` takes the account's mark away. */
function setMark(account, mark) {
  if (mark) marks.set(account, mark);
  else marks.delete(account);
  saveMarks();
}

function saveMarks() {
  usingStorage(() => {
    localStorage.setItem(STORE, JSON.stringify([...marks]));
    setPending([...leftoverStores(), STORE]);
  });
  announceMarks();
}

function settleLeftovers({ target }) {
  if (!target.matches("button")) return;
  if (target.value === "keep") marks = new Map([...leftoverStores().flatMap(stored), ...marks]);
  setPending([]);
  saveMarks();
  loadMarks();
}

function toggleMark(account, label) {
  const earlier = marks.get(account);
  setMark(account, earlier?.label === label ? null : { label, note: earlier?.note ?? "" });
}

function csvCell(value) {
  const text = (value ?? "").replace(FORMULA, "'$&");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

async function downloadLabels() {
  const given = await unpack("labels");
  const header = ["account", "label", "reason", ...(given?.group ? ["group"] : [])];
  const earlier = given?.account.map((_, at) => header.map((column) => given[column][at])) ?? [];
  const groups = new Map(earlier.map(([account, , , group]) => [account, group]));
  // A mark replaces a label, but does not lift a ban for something other than automation.
  const rows = earlier.filter(([account, label]) => label === "banned" || !marks.has(account));
  for (const [account, { label, note }] of marks) {
    // Only a ban whose reason names automation teaches the next scan what a bot is.
    const reason = label === "bot" && note ? `bot: ${note}` : note;
    rows.push([account, label, reason, groups.get(account)].slice(0, header.length));
  }
  const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`);
  download(given ? "labels.csv" : "marks-only.csv", "text/csv", lines.join(""));
  usingStorage(() => setPending(leftoverStores()));
  if (!given)
    warn("Your labels file is too large for the report, so marks-only.csv holds only your marks. Merge them into it.");
}

document.getElementById("download").addEventListener("click", downloadLabels);
document.getElementById("leftover").addEventListener("click", settleLeftovers);
addEventListener("storage", loadMarks); // The same report may be open in another tab.
loadMarks();
