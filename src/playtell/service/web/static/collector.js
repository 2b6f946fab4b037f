// playtell's collector: it batches the timing of the pointer and of keys, and never what was typed.
//   <script src="https://HOST/collector.js" data-token="TOKEN" data-token-url="/renew" async></script>
(() => {
  "use strict";
  const FLUSH_MS = 2000;
  const BATCH_EVENTS = 300; // A batch must fit the 64 kB that a closing page may still send.
  const MOST_EVENTS = 5000;
  const MOST_BATCHES = 50;
  const NAMED_KEYS = new Set(["space", "backspace", "delete", "enter", "tab", "shift", "control", "alt", "meta", "capslock"]);
  const DEVICES = new Set(["mouse", "touch", "pen"]);
  const BUTTONS = ["left", "middle", "right"];

  const script = document.currentScript;
  const address = new URL("v1/collect", script.src);
  const held = new Map();
  const outbox = [];
  let token = script.dataset.token;
  let events = { pointer: [], keys: [] };
  let sending = false;

  const reporting = () => Boolean(token || script.dataset.tokenUrl);

  function take() {
    const taken = events;
    events = { pointer: [], keys: [] };
    return taken;
  }

  function record(table, event, fields) {
    const time = Math.round((performance.timeOrigin + event.timeStamp) * 10) / 1e4;
    if (events[table].push({ time, ...fields }) > MOST_EVENTS) events[table].shift();
    if (reporting() && events.pointer.length + events.keys.length >= BATCH_EVENTS) flush();
  }

  function listen(type, handle) {
    // Events that the page's own scripts make up say nothing about the visitor.
    addEventListener(type, (event) => event.isTrusted && handle(event), { capture: true, passive: true });
  }

  for (const [type, kind] of Object.entries({ pointermove: "move", pointerdown: "down", pointerup: "up", wheel: "scroll" })) {
    listen(type, (event) => {
      const device = DEVICES.has(event.pointerType) ? event.pointerType : "mouse";
      const button = kind === "down" || kind === "up" ? BUTTONS[event.button] : undefined;
      record("pointer", event, { x: event.clientX, y: event.clientY, event: kind, device, button });
    });
  }

  // A code for each key would be a cipher of the text. So a key is known only by the first slot that is free while it
  // is held, which pairs its press with its release. In a password field, not even space and shift are named.
  function nameOf(event) {
    const name = event.key === " " ? "space" : String(event.key).toLowerCase();
    const field = event.composedPath()[0];
    const secret = field.type === "password" || /password|one-time-code|cc-/.test(field.autocomplete);
    if (NAMED_KEYS.has(name) && !secret) return name;
    const taken = new Set(held.values());
    let slot = 0;
    while (taken.has(`k${slot}`)) slot += 1;
    return `k${slot}`;
  }

  listen("keydown", (event) => {
    if (event.repeat) return;
    held.set(event.code, nameOf(event));
    record("keys", event, { event: "down", key: held.get(event.code) });
  });
  listen("keyup", (event) => {
    if (held.has(event.code)) record("keys", event, { event: "up", key: held.get(event.code) });
    held.delete(event.code);
  });
  addEventListener("blur", () => held.clear());

  function seal() {
    if (!events.pointer.length && !events.keys.length) return;
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (outbox.push({ key, body: JSON.stringify(take()) }) > MOST_BATCHES) outbox.shift();
  }

  function post({ key, body }) {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", "Idempotency-Key": key };
    return fetch(address, { method: "POST", headers, body, credentials: "omit", keepalive: true });
  }

  async function renew() {
    token = undefined;
    if (!script.dataset.tokenUrl) return;
    const reply = await fetch(script.dataset.tokenUrl, { cache: "no-store" });
    if (reply.ok) ({ token } = await reply.json());
  }

  async function flush() {
    if (!reporting()) return;
    seal();
    if (sending) return;
    sending = true;
    try {
      if (!token && outbox.length) await renew();
      while (token && outbox.length) {
        const batch = outbox[0];
        const { status } = await post(batch);
        if (status === 401) await renew();
        if (status === 401 || status === 429 || status >= 500) break;
        if (outbox[0] === batch) outbox.shift();
      }
    } catch {
      // Offline: the batches wait for the next flush, and their keys make the retry safe.
    } finally {
      sending = false;
    }
  }

  function sendBeforeLeaving() {
    if (!token || !document.hidden) return;
    seal();
    for (const batch of outbox) post(batch).catch(() => {});
  }

  setInterval(flush, FLUSH_MS);
  document.addEventListener("visibilitychange", sendBeforeLeaving);
  window.playtell = { take, flush };
})();
