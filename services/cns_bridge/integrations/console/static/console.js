// Keeps the page live through server-sent events, and sends its forms. The address holds all that is shown.

import { agreesTo } from "./asking.js";
import { discard, keep, listUnsent, restoreDrafts, settling } from "./drafts.js";
import { openLetter } from "./letters.js";
import { morph } from "./morph.js";
import { controlAt, guardPresses, noteScrolling } from "./presses.js";

const SILENCE_MS = 25_000;
const AIMING_MS = 1500;
const SECOND_TRY_MS = 4000;
const SAID_MS = 6000;
const UNDO_MS = 20_000;
const SLOW_MS = 2000;
const SLOW = "Sent, but not answered yet. There is no need to press again.";
const MOVED = "Press ignored: the page had just changed. Look, then press again.";
const REPEATED = "Repeated press ignored.";
const GONE = "What you were answering has left this page. Your text is kept under Not sent.";
const UNHEARD = "The console did not answer, so this may not have been done. What you typed is kept.";
const LOST = "The connection to the console is lost. Trying again; what you typed is kept.";
const SHUT_OUT = "The console was started again. Open the address that it printed, and this page will carry on.";

const element = (id) => document.getElementById(id);
const fading = {};
const sending = new WeakSet(); // forms
const slow = new Set(); // those of them that have waited for SLOW_MS
let stream, watchdog, typing, putOff;
let steadyUntil = 0;
let isAskedFor = false; // the next update shows what a press did, so it does not wait for the hand to rest

function connect() {
  stream?.close();
  const query = new URLSearchParams(document.hidden ? "" : location.search);
  if (!document.hidden) query.set("view", location.pathname);
  stream = new EventSource(`/events?${query}`);
  stream.onmessage = ({ data }) => show(JSON.parse(data));
  stream.onerror = () => {
    if (stream.readyState === EventSource.CLOSED) lose(SHUT_OUT); // it was answered, but refused
    else if (!document.hidden) lose(LOST);
  };
  expectNews();
}

function expectNews() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => lose(LOST), SILENCE_MS);
}

function lose(why) {
  stream.close();
  if (element("lost").textContent !== why) element("lost").textContent = why;
  element("lost").hidden = false;
  clearTimeout(watchdog);
  watchdog = setTimeout(connect, 1000);
}

function show({ count, notices, pace, main }) {
  expectNews();
  noteScrolling();
  element("lost").hidden = true;
  if (count !== undefined) {
    document.title = (count ? `(${count}) ` : "") + document.querySelector("title").dataset.plain;
    element("count").textContent = count || "";
  }
  if (pace !== undefined && element("pace").textContent !== pace) element("pace").textContent = pace;
  if (notices !== undefined) morph(element("notices"), notices);
  if (main !== undefined) redraw(main);
}

// A list that changes every second would never stand still for long enough to be pressed.
function holdStill(ms) {
  steadyUntil = Math.max(steadyUntil, performance.now() + ms);
}

function redraw(main) {
  clearTimeout(putOff);
  const wait = steadyUntil - performance.now();
  if (wait > 0 && !isAskedFor) putOff = setTimeout(redraw, wait, main);
  else {
    isAskedFor = false;
    noteScrolling();
    morph(element("main"), main);
    restoreDrafts();
    tellOfUnsent();
    tellOfSlow();
  }
}

function tellOfUnsent() {
  if (listUnsent()) say(GONE, "gone");
}

// For a form that cannot say so itself: its card may go long before the answer comes.
function tellOfSlow() {
  const text = [...slow].some((form) => !form.querySelector("output")?.isConnected) ? SLOW : "";
  if (element("slow").textContent !== text) element("slow").textContent = text;
}

function go(address) {
  history.replaceState(null, "", address);
  steadyUntil = 0;
  clearTimeout(putOff);
  connect();
}

function search(form) {
  clearTimeout(typing);
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(`${location.pathname}?${query}`.replace(/\?$/, ""));
}

function say(text, id = "said", ms = SAID_MS) {
  element(id).textContent = text;
  clearTimeout(fading[id]);
  fading[id] = setTimeout(() => element(id).replaceChildren(), ms);
}

function tell({ error, said, undo }) {
  element("undo").hidden = !undo;
  element("undo").elements.change.value = undo ?? "";
  say(error ?? said, "said", undo ? UNDO_MS : SAID_MS);
}

async function post(form, body) {
  const output = form.querySelector("output");
  const timer = setTimeout(() => {
    output?.replaceChildren(SLOW);
    slow.add(form);
    tellOfSlow();
  }, SLOW_MS);
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    const isJson = response.headers.get("content-type") === "application/json";
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: UNHEARD, isUnsure: true };
  } finally {
    clearTimeout(timer);
    output?.replaceChildren();
    slow.delete(form);
    tellOfSlow();
  }
}

// Gives null if the person would rather not. The server names the losses anew if they changed meanwhile.
async function postIfAgreed(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  if (button?.dataset.sure && !(await agreesTo([button.dataset.sure], button.dataset))) return null;
  while (true) {
    const result = await post(form, body);
    if (!result.losses) return result;
    if (!(await agreesTo(result.losses))) return null;
    body.set("yes", result.yes);
  }
}

async function act(form, button) {
  if (sending.has(form)) return;
  const output = form.querySelector("output");
  const settle = settling(form);
  sending.add(form);
  output?.replaceChildren();
  const result = await postIfAgreed(form, button);
  sending.delete(form);
  settle(result);
  tellOfUnsent();
  if (!result) return;
  if (result.error && output?.isConnected) {
    tell({ said: "" }); // an earlier success would seem to be this press's
    output.replaceChildren(result.error);
    return output.scrollIntoView({ block: "nearest" });
  }
  tell(result);
  if (!result.error) go(result.go ?? location.href);
}

// Adds a line to a field of another form, and leads the person there.
function carry(line, field) {
  const lines = field.value.split("\n").filter((one) => one.trim() && one !== line);
  field.value = [...lines, line].join("\n");
  keep(field);
  field.form.scrollIntoView({ block: "center" });
  (field.form.querySelector(":invalid") ?? field).focus({ preventScroll: true });
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") act(event.target, event.submitter);
  else search(event.target);
});

document.addEventListener("input", ({ target }) => {
  const address = location.href;
  keep(target);
  const isFilter = target.form?.method === "get";
  if (!isFilter && location.href === address) return;
  clearTimeout(typing);
  typing = setTimeout(() => (isFilter ? search(target.form) : go(location.href)), 200);
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (controlAt(target)) element("ignored").replaceChildren(); // this press got through
  if (target.dataset.go) {
    isAskedFor = true;
    go(target.dataset.go);
  }
  if (target.dataset.carry) carry(target.value, element(target.dataset.carry));
  if (target.name === "discard") discard(target.value);
  if (target.name === "letter") {
    openLetter(target.value);
    go(location.href);
  }
});

for (const aiming of ["pointermove", "focusin"]) {
  element("main").addEventListener(aiming, ({ target }) => controlAt(target) && holdStill(AIMING_MS));
}

document.addEventListener("visibilitychange", () => connect());

guardPresses(({ moved }) => {
  say(moved ? MOVED : REPEATED, "ignored", SECOND_TRY_MS);
  if (moved) holdStill(SECOND_TRY_MS);
});
restoreDrafts();
tellOfUnsent();
connect();
