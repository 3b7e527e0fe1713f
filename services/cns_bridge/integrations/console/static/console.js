// Keeps the page live through server-sent events, sends its forms, and keeps what is typed.

import { morph } from "./morph.js";
import { controlAt, guardPresses, noteScrolling, unsettlePage } from "./presses.js";

const SILENCE_MS = 25_000;
const AIMING_MS = 1500;
const SECOND_TRY_MS = 4000;
const MOVED = "Press ignored: the page had just changed. Look, then press again.";
const REPEATED = "Repeated press ignored.";
const LOST = "The connection to the console is lost. Trying again; what you typed is kept.";
const SHUT_OUT = "The console was started again. Open the address that it printed, and this page will carry on.";

const element = (id) => document.getElementById(id);
const fading = {};
let stream, watchdog, typing, putOff;
let paused = false;
let steadyUntil = 0;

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

function show({ count, notices, main }) {
  expectNews();
  noteScrolling();
  element("lost").hidden = true;
  if (count !== undefined) {
    document.title = (count ? `(${count}) ` : "") + document.querySelector("title").dataset.plain;
    element("count").textContent = count || "";
  }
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
  if (wait > 0) putOff = setTimeout(redraw, wait, main);
  else if (!paused) {
    noteScrolling();
    morph(element("main"), main);
    restoreDrafts();
  }
}

// After a reload, and when a form comes back that a passing fault had taken away.
function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    const draft = sessionStorage.getItem(field.id);
    if (draft && !field.value) field.value = draft;
  }
}

function pause(wanted) {
  paused = wanted;
  element("pause")?.setAttribute("aria-pressed", paused);
  element("pause")?.replaceChildren(paused ? "Resume" : "Pause");
}

function go(address) {
  history.replaceState(null, "", address);
  steadyUntil = 0;
  pause(false);
  connect();
}

function search(form) {
  clearTimeout(typing);
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(`${location.pathname}?${query}`.replace(/\?$/, ""));
}

function say(text, id = "said", ms = 6000) {
  element(id).textContent = text;
  clearTimeout(fading[id]);
  fading[id] = setTimeout(() => element(id).replaceChildren(), ms);
}

function isSure(button) {
  if (!button?.dataset.sure) return true;
  const sure = confirm(button.dataset.sure);
  unsettlePage(); // a double click on the dialog ends on what was behind it
  return sure;
}

async function post(form, body) {
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    const isJson = response.headers.get("content-type") === "application/json";
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "The console did not answer, so this may not have been done. What you typed is kept." };
  }
}

const sending = new WeakSet();

async function act(form, button) {
  if (sending.has(form) || !isSure(button)) return;
  const output = form.querySelector("output");
  const drafts = [...form.querySelectorAll("[data-draft]")].map((field) => [field, field.value]);
  sending.add(form);
  output.replaceChildren();
  const result = await post(form, new URLSearchParams(new FormData(form, button)));
  sending.delete(form);
  if (result.error && form.isConnected) return output.replaceChildren(result.error);
  say(result.error ?? result.said);
  if (result.error) return;
  for (const [field, sent] of drafts) {
    if (field.value !== sent) continue; // typed since
    field.value = "";
    sessionStorage.removeItem(field.id);
  }
  go(result.go ?? location.href);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") act(event.target, event.submitter);
  else search(event.target);
});

document.addEventListener("input", ({ target }) => {
  if (target.hasAttribute("data-draft")) sessionStorage.setItem(target.id, target.value);
  if (target.form?.method === "get") {
    clearTimeout(typing);
    typing = setTimeout(search, 200, target.form);
  }
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (controlAt(target)) element("ignored").replaceChildren(); // this press got through
  if (target.id !== "pause") return;
  pause(!paused);
  if (!paused) connect();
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
connect();
