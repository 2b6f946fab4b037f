// A moderator's marks: kept in the browser, and downloaded with the labels that the scan was given.
const storeOf = (identity) => `playtell-decisions-${identity}`;
const [STORE, EARLIER] = [storeOf(settings.identity), settings.earlier.map(storeOf)];
// The stores of the reports at this path whose marks are not downloaded yet, since a new scan overwrites the file.
const PENDING = `playtell-pending-${location.pathname}`;
const FORMULA = new RegExp(settings.formula);
const BANS = ["banned", "bot", "cheater"];
const SETTLING = ["question", "session", "other"];
// Only a ban whose reason names automation teaches the next scan what a bot is.
const BOT_REASON = "bot: ";

/** The question whose decisions are labels of accounts, if it was asked. */
const taught = Object.keys(questions).find((name) => questions[name].taught);
const isLabel = (label) => [questions[taught]?.label ?? "bot", "human", "exempt", null].includes(label);

/** What a mark is on: an account, or one finding. A pair is the same whichever way round. */
function markKey(account, question = null, session = null, other = null) {
  const [first, second] = other === null ? [account, null] : [account, other].sort();
  return JSON.stringify(question ? [first, question, session, second] : [account]);
}

/** By key, a `label` and a `note`. The label is null where there is only a note, or a given one was taken back. */
let marks = new Map();
const givenRows = (given?.account ?? []).map((_, at) =>
  Object.fromEntries(Object.keys(given).map((name) => [name, given[name][at]])),
);
const keyOfRow = (row) =>
  row.question || isLabel(row.label) ? markKey(row.account, ...SETTLING.map((name) => row[name])) : null;
/** The given labels in the form of marks, without bans for something other than automation. */
const givenMarks = new Map(
  givenRows.map((row) => {
    const reason = row.reason ?? "";
    return [
      keyOfRow(row),
      {
        label: row.label,
        note: row.label === "bot" && reason.startsWith(BOT_REASON) ? reason.slice(BOT_REASON.length) : reason,
      },
    ];
  }),
);
const markOn = (key) => marks.get(key) ?? givenMarks.get(key) ?? { label: null, note: "" };

/** The keys of a finding, or of some of its sessions, and the labels that confirm and clear it. */
function marking({ question, accounts: [account, other = null], sessions }) {
  if (question === taught) return { keys: [markKey(account)], confirm: questions[question].label, clear: "human" };
  const keys = (sessions ?? [{}]).map(({ session }) => markKey(account, question, session, other));
  return { keys, confirm: "confirmed", clear: "cleared" };
}

function warn(text) {
  Object.assign(document.getElementById("warning"), { textContent: text, hidden: false });
}

function usingStorage(action) {
  try {
    action();
  } catch {
    warn("This browser does not keep your marks. Download them before you close or reload the page.");
  }
}

function announceMarks() {
  const marked = [...marks].filter(([key, { label }]) => label !== (givenMarks.get(key)?.label ?? null)).length;
  const counts = [
    marked && `${grouped(marked)} marked`,
    marks.size > marked && `${grouped(marks.size - marked)} noted`,
  ];
  document.getElementById("marked").textContent = counts.filter(Boolean).join(", ");
  document.dispatchEvent(new Event("marks"));
}

const stored = (key) => JSON.parse(localStorage.getItem(key)) ?? [];
const leftoverStores = () => stored(PENDING).filter((store) => store !== STORE && !EARLIER.includes(store));
const setPending = (stores) => localStorage.setItem(PENDING, JSON.stringify(stores));
/** Release 0.1.0 kept marks by account. */
const marksIn = (store) =>
  stored(store).map(([key, mark]) => [store.startsWith("playtell-marks-") ? markKey(key) : key, mark]);

function loadMarks() {
  usingStorage(() => {
    // Until it is marked itself, a report has the marks of the latest of its previous ones that was.
    const own = [STORE, ...EARLIER].find((store) => localStorage.getItem(store) !== null) ?? STORE;
    const isGiven = (key, { label, note }) => label === givenMarks.get(key)?.label && note === givenMarks.get(key).note;
    marks = new Map(marksIn(own).filter((each) => !isGiven(...each)));
    document.getElementById("leftover").hidden = !leftoverStores().flatMap(stored).length;
  });
  announceMarks();
}

/** Change the `label` or the `note` of each, and keep the other. */
function changeMarks(keys, change) {
  for (const key of keys) {
    const [mark, was] = [{ ...markOn(key), ...change }, givenMarks.get(key)];
    if (mark.label === (was?.label ?? null) && mark.note === (was?.note ?? "")) marks.delete(key);
    else marks.set(key, mark);
  }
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
  if (target.value === "keep") marks = new Map([...leftoverStores().flatMap(marksIn), ...marks]);
  setPending([]);
  saveMarks();
  loadMarks();
}

const allHave = (keys, label) => keys.length > 0 && keys.every((key) => markOn(key).label === label);
/** What is marked `alone` is left alone by a decision on its group. */
const toggleMarks = (keys, label, alone) =>
  changeMarks(keys, allHave(keys, label) ? { label: null, alone: false } : { label, alone });

function csvCell(value) {
  const text = (value ?? "").replace(FORMULA, "'$&");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** As in the service, a confirmed account or evader is banned, for as long as a confirmation names it. */
function withBans(rows) {
  const reasonOf = (question) => `confirmed under ${question}`;
  const confirmed = rows.filter(({ label }) => label === "confirmed");
  const standing = new Set(
    confirmed.flatMap(({ account, other, question }) => [account, other].map((each) => reasonOf(question) + each)),
  );
  const reasons = new Set(Object.keys(questions).map(reasonOf));
  const isLifted = ({ account, label, reason }) =>
    label === "banned" && reasons.has(reason) && !standing.has(reason + account);
  const kept = rows.filter((row) => !isLifted(row));
  const banned = new Set(kept.filter(({ label }) => BANS.includes(label)).map(({ account }) => account));
  for (const { account, other, question, session } of confirmed.filter((row) => marks.has(keyOfRow(row)))) {
    const isIt = (finding) => finding.question === question && finding.accounts.includes(other);
    const guilty = other ? findingsBy.get(account)?.find(isIt)?.facts?.evader : !session && account;
    if (!guilty || banned.has(guilty)) continue;
    banned.add(guilty);
    kept.push({ account: guilty, label: "banned", reason: reasonOf(question) });
  }
  return kept;
}

function downloadLabels() {
  const groups = new Map(givenRows.filter(({ group }) => group).map(({ account, group }) => [account, group]));
  let rows = givenRows.filter((row) => !marks.has(keyOfRow(row)));
  const guilty = new Map();
  for (const [key, { label, note }] of marks) {
    const [account, question, session, other] = JSON.parse(key);
    const reason = label === "bot" && note ? BOT_REASON + note : note;
    if (label || (note && !question)) rows.push({ account, label, reason, question, session, other });
    if (label === "confirmed" && questions[question]?.label) guilty.set(account, questions[question].label);
  }
  for (const [account, label] of guilty) rows.push({ account, label });
  rows = withBans(rows);
  for (const row of rows) row.group = groups.get(row.account);
  const header = [
    "account",
    "label",
    "reason",
    ...(given?.group ? ["group"] : []),
    ...(rows.some(({ question }) => question) ? SETTLING : []),
  ];
  const lines = [header, ...rows.map((row) => header.map((name) => row[name]))].map(
    (row) => `${row.map(csvCell).join(",")}\n`,
  );
  download(given ? "labels.csv" : "marks-only.csv", "text/csv", lines.join(""));
  usingStorage(() => setPending(leftoverStores()));
  if (!given)
    warn("Your labels file is too large for the report, so marks-only.csv holds only your marks. Merge them into it.");
}

document.getElementById("download").addEventListener("click", downloadLabels);
document.getElementById("leftover").addEventListener("click", settleLeftovers);
addEventListener("storage", loadMarks); // The same report may be open in another tab.
loadMarks();
