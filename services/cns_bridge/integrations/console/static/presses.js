// Lets a press through only to a button or link that has stood still for a moment: in the same place in the
// window, and doing the same thing. Until then the control is aria-disabled, and a press on it is ignored.
// It watches the page itself, so a view needs to do nothing for this.

const CONTROLS = ":is(header, main, dialog, .toasts) :is(a[href], button, summary)";
const STILL_MS = 1000; // longer than a slow double tap, and than it takes to stop a finger that is on its way
const BURST_MS = 500; // presses that follow each other this closely are one press
const SLACK_PX = 8; // the gap between two buttons; a link shifts by less when "9 s ago" becomes "10 s ago"

const states = new WeakMap(); // for each control: its place, its meaning, `stillAt`, `burstEndsAt` and a timer
const changes = new MutationObserver(() => survey());
let surveyedScroll = { x: scrollX, y: scrollY };
let press = null; // from down to click: when it began, and on what
let onIgnored;

// `ignored` is called for each press that is ignored, and told whether that was because its control had moved.
export function guardPresses(ignored) {
  onIgnored = ignored;
  for (const link of document.querySelectorAll("header a")) {
    states.set(link, { ...describe(link), stillAt: 0, burstEndsAt: 0 }); // it stood there on the last page too
  }
  survey();
  changes.observe(document.body, { subtree: true, childList: true, characterData: true, attributes: true });
  new ResizeObserver(() => survey()).observe(document.body);
  addEventListener("scroll", noteScrolling);
  addEventListener("pageshow", ({ persisted }) => persisted && unsettlePage());
  document.addEventListener("visibilitychange", unsettlePage);

  addEventListener("pointerdown", begin, true);
  addEventListener("pointerup", release, true);
  addEventListener("pointercancel", () => (press = null), true);
  addEventListener("keydown", keyDown, true);
  addEventListener("keyup", (event) => isPressKey(event) && release(event), true);
  addEventListener("click", judge, true);
  addEventListener("auxclick", (event) => event.button === 1 && judge(event), true);
}

// For when the whole page comes into view anew, though nothing in it has moved.
export function unsettlePage() {
  noteScrolling();
  for (const control of document.querySelectorAll(CONTROLS)) if (control.closest("main")) unsettle(control);
}

// Also to be called before a change, since the scroll event comes only with the next frame.
export function noteScrolling() {
  survey({ scrolled: changes.takeRecords().length === 0 });
}

export function controlAt(target) {
  return target.closest?.(CONTROLS);
}

function describe(control) {
  const box = control.getBoundingClientRect();
  const notices = document.querySelector(".notices").getBoundingClientRect();
  const fields = [...(control.form?.querySelectorAll("[type=hidden]") ?? [])].map((field) => field.value);
  const address = control.getAttribute("href") ?? control.form?.getAttribute("action");
  return {
    x: box.left + box.width / 2,
    y: box.top + box.height / 2,
    covered: notices.height > 0 && box.top < notices.bottom && box.bottom > notices.top,
    meaning: JSON.stringify([address, control.value, fields]),
  };
}

// Scrolling is the person's own doing, and moves nothing. A scroll that comes with a change of the page is
// the browser's, and is met here first, with the change.
function survey({ scrolled = false } = {}) {
  const controls = [...document.querySelectorAll(CONTROLS)].map((control) => [control, describe(control)]);
  const shift = scrolled ? { x: surveyedScroll.x - scrollX, y: surveyedScroll.y - scrollY } : { x: 0, y: 0 };
  surveyedScroll = { x: scrollX, y: scrollY };
  for (const [control, present] of controls) {
    const state = states.get(control);
    if (!state) {
      states.set(control, { ...present, burstEndsAt: 0 });
      unsettle(control);
      continue;
    }
    state.x += shift.x;
    state.y += shift.y;
    const moved = Math.hypot(present.x - state.x, present.y - state.y) > SLACK_PX;
    const uncovered = state.covered && !present.covered && !scrolled;
    const reused = present.meaning !== state.meaning;
    state.covered = present.covered;
    if (reused) control.blur(); // the focus was given to what it did before
    if (moved || uncovered || reused) {
      Object.assign(state, present);
      unsettle(control);
    }
  }
  changes.takeRecords();
}

function unsettle(control) {
  const state = states.get(control);
  state.stillAt = performance.now() + STILL_MS;
  control.setAttribute("aria-disabled", "true");
  clearTimeout(state.timer);
  state.timer = setTimeout(() => {
    control.removeAttribute("aria-disabled");
    changes.takeRecords();
  }, STILL_MS);
}

function isPressKey({ key }) {
  return key === "Enter" || key === " ";
}

function keyDown(event) {
  if (!isPressKey(event)) return;
  if (!event.repeat) return begin(event);
  const sends = event.key === "Enter" && (event.target.matches("input") || event.ctrlKey || event.metaKey);
  if (sends || controlAt(event.target)) stop(event);
}

// The event's own time, since a busy page may get to it only after the change that it came before.
function begin({ type, target, timeStamp }) {
  const fromField = type === "keydown" && target.matches("input");
  press = { at: timeStamp, control: controlAt(target), fromField };
}

// A control that left between down and up gets no click, so that is told here.
function release({ type, button }) {
  const released = press;
  const { control, at } = released ?? {};
  if (control && button !== 2 && (!control.isConnected || states.get(control).stillAt > at)) {
    if (type === "pointerup") control.blur();
    onIgnored({ moved: true });
  }
  if (type === "keyup") setTimeout(() => press === released && (press = null)); // Space clicks after this
}

function judge(event) {
  const control = controlAt(event.target);
  const { at, fromField } = press ?? { at: event.timeStamp };
  press = null;
  // Enter in a field clicks its form's button. It sends what was typed there, wherever the field has gone.
  if (!control || (fromField && event.detail === 0)) return;

  noteScrolling();
  const state = states.get(control);
  const moved = at < state.stillAt;
  const repeated = at < state.burstEndsAt;
  if (moved || control.matches("button")) state.burstEndsAt = event.timeStamp + BURST_MS;
  if (moved || repeated) {
    stop(event);
    if (event.detail > 0) control.blur(); // or a later Enter would press what was hit by mistake
    onIgnored({ moved });
  } else if (control.hash) {
    unsettlePage(); // it is about to jump
  }
}

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}
