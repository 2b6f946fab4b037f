// playtell's collector: it batches the timing of the pointer and of keys, and never what was typed.
//   <script src="https://HOST/collector.js" data-token="TOKEN" data-token-url="/renew" async></script>
(() => {
  "use strict";
  const RUNNING = Symbol.for("playtell.collector");
  if (window[RUNNING]) return window[RUNNING](document.currentScript);

  const FLUSH_MS = 2000;
  const BATCH_EVENTS = 300; // A batch must fit the 64 kB that a closing page may still send.
  const MOST_EVENTS = 5000;
  const MOST_BATCHES = 50;
  const FARTHEST = 1e5; // Pixels. A locked pointer starts over from here, with a jump too long to be part of a stroke.
  const NAMED_KEYS = new Set(["space", "backspace", "delete", "enter", "tab", "shift", "control", "alt", "meta", "capslock"]);
  const DEVICES = new Set(["mouse", "touch", "pen"]);
  const BUTTONS = ["left", "middle", "right"];
  const BUTTON_BITS = [1, 4, 2, 8, 16, 32]; // For each `event.button`, its bit in `event.buttons`.
  const SECRET = /pass(?!age)|pwd|secret|one-time-code|\bcc-|\b(pw|pin|otp|cv[cv])\b/i;

  let events = { pointer: [], keys: [] };

  function take() {
    const taken = events;
    events = { pointer: [], keys: [] };
    return taken;
  }

  function record(table, event, fields) {
    const time = Math.round((performance.timeOrigin + event.timeStamp) * 10) / 1e4;
    if (events[table].push({ time, ...fields }) > MOST_EVENTS) events[table].shift();
    if (events.pointer.length + events.keys.length >= BATCH_EVENTS) flush();
  }

  function listen(type, handle) {
    // Events that the page's own scripts make up say nothing about the visitor.
    addEventListener(type, (event) => event.isTrusted && handle(event), { capture: true, passive: true });
  }

  // The pointer

  /** For each pointer with a button down: those `buttons`, and where it was last seen. */
  const pressing = new Map();
  let locked = null;

  function placeOf(event) {
    const place = { x: event.clientX, y: event.clientY };
    const device = DEVICES.has(event.pointerType) ? event.pointerType : "mouse";
    if (device !== "mouse") return { ...place, device };
    // A locked pointer stays where it is, and reports only its movement.
    if (!document.pointerLockElement) locked = null;
    else if (!locked || Math.hypot(locked.x, locked.y) > FARTHEST) locked = place;
    if (locked && event.type === "pointermove") locked = { x: locked.x + event.movementX, y: locked.y + event.movementY };
    return { ...(locked ?? place), device };
  }

  /** End the presses of a pointer, except those of the buttons in the mask `still`. */
  function lift(id, event, still = 0) {
    const { buttons, place } = pressing.get(id) ?? {};
    for (const button of buttons ?? []) {
      if (still & BUTTON_BITS[button]) continue;
      buttons.delete(button);
      record("pointer", event, { ...place, event: "up", button: BUTTONS[button] });
    }
    if (!buttons?.size) pressing.delete(id);
  }

  // While one button is held, the browser reports the others as moves. And a menu or a drag may swallow a release.
  function point(event) {
    const { type, button, pointerId } = event;
    const [place, bit] = [placeOf(event), BUTTON_BITS[button] ?? 0];
    const buttons = pressing.get(pointerId)?.buttons ?? new Set();
    const held = buttons.has(button);
    pressing.set(pointerId, { buttons, place });
    lift(pointerId, event, type === "pointermove" ? event.buttons : 0);
    if (type === "pointerdown" || (type === "pointermove" && event.buttons & bit && !held)) {
      pressing.set(pointerId, { buttons: buttons.add(button), place });
      record("pointer", event, { ...place, event: "down", button: BUTTONS[button] });
    } else if (type === "pointermove" && held === buttons.has(button)) {
      record("pointer", event, { ...place, event: "move" });
    }
  }

  for (const type of ["pointermove", "pointerdown", "pointerup"]) listen(type, point);
  listen("pointercancel", (event) => lift(event.pointerId, event));
  listen("wheel", (event) => record("pointer", event, { ...placeOf(event), event: "scroll" }));

  // Secret fields

  /** Every field that has been a password, with its parent: "show password" changes its type, or swaps in another. */
  const passwords = new Map();

  function notePassword(field) {
    if (field.parentNode) passwords.set(field, field.parentNode);
  }

  const notePasswords = () => document.querySelectorAll("input[type=password]").forEach(notePassword);
  notePasswords();
  for (const type of ["pointerdown", "focusin"]) listen(type, notePasswords);
  new MutationObserver((changes) => {
    for (const { target, oldValue } of changes) if (/^password$/i.test(oldValue)) notePassword(target);
  }).observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

  /** True unless the element can be seen to take no secret. */
  function mayBeSecret(element) {
    if (!element.matches?.("input, textarea")) {
      // Any other element with the focus may be the host of a closed shadow root.
      return element.matches?.(":focus") && !element.isContentEditable && !element.matches("canvas, button, a, select");
    }
    const { type, name, id, placeholder, ariaLabel, labels } = element;
    const hints = [type, name, id, placeholder, ariaLabel, element.getAttribute("autocomplete"), labels?.[0]?.textContent];
    const standsIn = ([field, parent]) => field === element || (parent.contains(element) && !field.getClientRects().length);
    return (
      element.getRootNode() !== document ||
      SECRET.test(hints.join(" ").replaceAll("_", " ")) ||
      (getComputedStyle(element).webkitTextSecurity ?? "none") !== "none" ||
      [...passwords].some(standsIn)
    );
  }

  // Keys

  /** The name that each held key goes by. */
  const heldKeys = new Map();

  // A code for each key would be a cipher of the text. So a key is known only by the first slot that is free while it
  // is held, which pairs its press with its release. In a secret field, not even space and shift are named.
  function nameOf(event) {
    const name = event.key === " " ? "space" : String(event.key).toLowerCase();
    if (NAMED_KEYS.has(name) && !mayBeSecret(event.composedPath()[0])) return name;
    const taken = new Set(heldKeys.values());
    let slot = 0;
    while (taken.has(`k${slot}`)) slot += 1;
    return `k${slot}`;
  }

  function release(codes, event) {
    for (const code of codes) {
      if (heldKeys.has(code)) record("keys", event, { event: "up", key: heldKeys.get(code) });
      heldKeys.delete(code);
    }
  }

  listen("keydown", (event) => {
    if (event.repeat) return;
    release([event.code], event); // If it still counts as held, its release was lost.
    heldKeys.set(event.code, nameOf(event));
    record("keys", event, { event: "down", key: heldKeys.get(event.code) });
  });
  // macOS reports no release of a key that comes up while Command is held.
  listen("keyup", (event) => release(event.key === "Meta" ? heldKeys.keys() : [event.code], event));

  function letGo(event) {
    release(heldKeys.keys(), event);
    for (const id of pressing.keys()) lift(id, event);
  }

  // Sending

  const outbox = [];
  let address, tokenUrl, token, sending;
  /** Whose the unsent events are: undefined until the site has said, and null for nobody's. */
  let account;

  function accountIn(given) {
    try {
      return JSON.parse(atob(given.split(".")[0].replaceAll("-", "+").replaceAll("_", "/")))[0];
    } catch {
      return null;
    }
  }

  /** Events go only to the account that was logged in when they happened. */
  function adopt(given) {
    const next = accountIn(given);
    if (next === null || (account !== undefined && next !== account)) {
      take();
      outbox.length = 0;
    }
    [account, token] = [next, next === null ? undefined : given];
  }

  async function renew() {
    token = undefined;
    if (!tokenUrl) return;
    try {
      const reply = await fetch(tokenUrl, { cache: "no-store" });
      // A refusal, or a login page in place of a token, means that nobody is logged in.
      if (!isPassing(reply.status)) adopt(await reply.json().then((body) => body?.token, () => undefined));
    } finally {
      account ??= null;
    }
  }

  const isPassing = (status) => status === 429 || status >= 500;

  function seal() {
    if (!events.pointer.length && !events.keys.length) return;
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (outbox.push({ key, body: JSON.stringify(take()) }) > MOST_BATCHES) outbox.shift();
  }

  function post({ key, body }) {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", "Idempotency-Key": key };
    return fetch(address, { method: "POST", headers, body, credentials: "omit", keepalive: true });
  }

  async function flush() {
    if (!token && !tokenUrl) return;
    seal();
    if (sending) return;
    sending = true;
    try {
      if (!token && outbox.length) await renew();
      while (token && outbox.length) {
        const batch = outbox[0];
        const { status } = await post(batch);
        if (outbox[0] !== batch) continue;
        if (status === 401) await renew();
        if (status === 403) adopt(undefined); // The account has been erased.
        if (status === 401 || isPassing(status)) break;
        if (outbox[0] === batch) outbox.shift();
      }
    } catch {
      // Offline: the batches wait for the next flush, and their keys make the retry safe.
    } finally {
      sending = false;
    }
  }

  function sendAtOnce() {
    if (!token) return;
    seal();
    for (const batch of outbox) post(batch).catch(() => {});
  }

  /** A page may load the script again, as after a login. There is still one collector, with the latest token. */
  function configure({ src, dataset }) {
    if (!dataset.token && !dataset.tokenUrl) return;
    sendAtOnce();
    [address, tokenUrl, token] = [new URL("v1/collect", src), dataset.tokenUrl, undefined];
    if (accountIn(dataset.token) === null) renew().catch(() => {});
    else adopt(dataset.token);
  }

  addEventListener("blur", letGo);
  document.addEventListener("visibilitychange", (event) => {
    if (!document.hidden) return;
    letGo(event);
    sendAtOnce();
  });
  setInterval(flush, FLUSH_MS);
  window[RUNNING] = configure;
  window.playtell = { take, flush };
  configure(document.currentScript);
  if (!tokenUrl) account ??= null;
})();
