// What report/parcels.py packed, as the case files that the shared templates show.
const settings = JSON.parse(document.querySelector("main").dataset.settings);
const { questions } = settings;
const VERDICTS = ["flagged", "review", "clear", "unknown"];
const unpacked = new Map();

/** Resolves to null where there was no room for the parcel. */
function unpack(name) {
  const read = async (element) => {
    const text = atob(element.textContent);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  };
  const element = document.getElementById(`parcel-${name}`);
  if (!unpacked.has(name)) unpacked.set(name, element ? read(element) : Promise.resolve(null));
  return unpacked.get(name);
}

const [queue, everyone, index, given] = await Promise.all(["queue", "accounts", "index", "labels"].map(unpack));
const accounts = everyone.columns.account ?? [];
const cell = (column, row) => everyone.columns[column]?.[row] ?? null;
const [rowOf, names, findingsBy] = [new Map(), new Map(), new Map()];
accounts.forEach((account, row) => {
  rowOf.set(account, row);
  if (cell("name", row)) names.set(account, cell("name", row));
});
const evidencePlaces = new Map(index.pictured.map((number, place) => [number, place]));
queue.entries
  .flatMap((entry) => entry.findings.map((finding) => Object.assign(finding, { group: entry.group })))
  .forEach((finding, number) => {
    finding.place = evidencePlaces.get(number);
    for (const account of finding.accounts)
      findingsBy.get(account)?.push(finding) ?? findingsBy.set(account, [finding]);
  });
const beyondChance = Object.fromEntries(
  Object.entries(everyone.beyondChance).map(([question, rows]) => [
    question,
    new Map(rows.map(([account, ...rest]) => [account, rest])),
  ]),
);

const parcelled = async (name, place) =>
  place === undefined ? undefined : (await unpack(`${name}-${Math.floor(place / index.size)}`))?.[place % index.size];
const evidenceOf = ({ place }) => parcelled("pictures", place);
const activityOf = (account) => parcelled("activity", rowOf.get(account));
const verdictOf = (column, row) => VERDICTS[cell(column, row)];

function chanceOf(question, account) {
  const [sessions, flagged, review, chance] = beyondChance[question]?.get(account) ?? [];
  if (!sessions) return null;
  const rarity = chance < 1e-6 ? "fewer than 1 innocent in a million" : `1 innocent in ${grouped(Math.round(1 / chance))}`;
  return `${grouped(flagged + review)} of ${counted(sessions, "session")}, like ${chance > 0.5 ? "most innocents" : rarity}`;
}

function fileOf(account) {
  const row = rowOf.get(account);
  const verdict = (question) => ({
    verdict: verdictOf(question, row),
    score: (cell(`${question}_score`, row) ?? NaN) / 100,
    cause: everyone.causes[cell(`${question}_cause`, row)] ?? chanceOf(question, account),
  });
  const lateness = (finding) => 2 * !isSuspect(finding) + Boolean(finding.settled);
  return {
    account,
    names: cell("names", row) ?? [],
    label: cell("label", row),
    verdicts:
      row === undefined
        ? {}
        : Object.fromEntries(Object.keys(questions).map((question) => [question, verdict(question)])),
    findings: (findingsBy.get(account) ?? []).toSorted((a, b) => lateness(a) - lateness(b)),
  };
}

let texts = null;
const searchable = () =>
  (texts ??= accounts.map((account, row) =>
    `\n${account}\n${cell("name", row) ?? ""}\n${cell("names", row)?.join("\n") ?? ""}\n`.toLowerCase(),
  ));
const isCalled = (row, query) => searchable()[row]?.includes(query);

/** The rows of the accounts with this in an ID or any name: first those that it is all of, so that "7" is not lost. */
function accountsMatching(query) {
  const [exact, others, whole] = [[], [], `\n${query}\n`];
  searchable().forEach((text, row) => text.includes(query) && (text.includes(whole) ? exact : others).push(row));
  return exact.concat(others);
}

function download(name, type, text) {
  make("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
}
