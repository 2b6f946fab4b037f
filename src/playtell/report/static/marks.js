// A moderator's marks: kept in the browser, and downloaded with the labels that the scan was given.
const STORE = `playtell-marks-${settings.identity}`;
const FORMULA = /^(\s*[=+\-@]|[\t\r])/;

/** Each marked account's `label` and `note`. */
let marks = new Map();

function usingStorage(action) {
  try {
    action(localStorage);
  } catch {
    warn("This browser does not keep your marks. Download them before you close or reload the page.");
  }
}

function announceMarks() {
  document.getElementById("marked").textContent = marks.size ? `${grouped(marks.size)} marked` : "";
  document.dispatchEvent(new Event("marks"));
}

function loadMarks() {
  usingStorage((storage) => (marks = new Map(JSON.parse(storage.getItem(STORE)))));
  announceMarks();
}

/** A null `mark` takes the account's mark away. */
function setMark(account, mark) {
  if (mark) marks.set(account, mark);
  else marks.delete(account);
  usingStorage((storage) => storage.setItem(STORE, JSON.stringify([...marks])));
  announceMarks();
}

function toggleMark(account, label) {
  const earlier = marks.get(account);
  setMark(account, earlier?.label === label ? null : { label, note: earlier?.note ?? "" });
}

function csvCell(value) {
  const text = (value ?? "").replace(FORMULA, "'$1");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

async function downloadLabels() {
  const given = await unpack("labels");
  const header = ["account", "label", "reason", ...(given?.group ? ["group"] : [])];
  const rows = new Map(given?.account.map((account, at) => [account, header.map((column) => given[column][at])]));
  for (const [account, { label, note }] of marks) {
    // Only a ban whose reason names automation teaches the next scan what a bot is.
    const reason = label === "bot" && note ? `bot: ${note}` : note;
    rows.set(account, [account, label, reason, rows.get(account)?.[3]].slice(0, header.length));
  }
  const lines = [header, ...rows.values()].map((row) => `${row.map(csvCell).join(",")}\n`);
  download(given ? "labels.csv" : "marks-only.csv", "text/csv", lines.join(""));
  if (!given) warn("Your labels file is too large for the report, so marks-only.csv holds only your marks. Merge them into it.");
}

document.getElementById("download").addEventListener("click", downloadLabels);
addEventListener("storage", loadMarks); // The same report may be open in another tab.
loadMarks();
