// A moderator's marks: kept in the browser, and downloaded with the labels that the scan was given.
const STORE = `playtell-marks-${settings.identity}`;
// The stores of the reports at this path whose marks are not downloaded yet, since a new scan overwrites the file.
const PENDING = `playtell-pending-${location.pathname}`;
const FORMULA = new RegExp(settings.formula);

// Only a ban whose reason names automation teaches the next scan what a bot is.
const BOT_REASON = "bot: ";

/** Each account's `label` and `note`. The label is null where there is only a note. */
let marks = new Map();
/** The labels that the scan was given, by column, or null if they were too many for the report. */
const given = await unpack("labels");
/** The same in the form of marks, without bans for something other than automation. */
const givenMarks = new Map();
given?.account.forEach((account, at) => {
  const [label, reason] = [given.label[at], given.reason[at] ?? ""];
  const note = label === "bot" && reason.startsWith(BOT_REASON) ? reason.slice(BOT_REASON.length) : reason;
  if (label !== "banned") givenMarks.set(account, { label, note });
});

const noteOn = (account) => (marks.get(account) ?? givenMarks.get(account))?.note ?? "";

function usingStorage(action) {
  try {
    action();
  } catch {
    warn("This browser does not keep your marks. Download them before you close or reload the page.");
  }
}

function announceMarks() {
  const marked = [...marks.values()].filter(({ label }) => label).length;
  const counts = [marked && `${grouped(marked)} marked`, marks.size > marked && `${grouped(marks.size - marked)} noted`];
  document.getElementById("marked").textContent = counts.filter(Boolean).join(", ");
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

/** Change the account's `label` or its `note`, and keep the other. */
function changeMark(account, change) {
  const mark = { label: null, note: noteOn(account), ...marks.get(account), ...change };
  if (mark.label || mark.note !== (givenMarks.get(account)?.note ?? "")) marks.set(account, mark);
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
  changeMark(account, { label: marks.get(account)?.label === label ? null : label });
}

function csvCell(value) {
  const text = (value ?? "").replace(FORMULA, "'$&");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadLabels() {
  const header = ["account", "label", "reason", ...(given?.group ? ["group"] : [])];
  const earlier = given?.account.map((_, at) => header.map((column) => given[column][at])) ?? [];
  const groups = new Map(earlier.map(([account, , , group]) => [account, group]));
  // A mark replaces a label, but does not lift a ban for something other than automation.
  const rows = earlier.filter(([account, label]) => label === "banned" || !marks.has(account));
  for (const [account, mark] of marks) {
    const label = mark.label ?? givenMarks.get(account)?.label;
    const reason = label === "bot" && mark.note ? BOT_REASON + mark.note : mark.note;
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
