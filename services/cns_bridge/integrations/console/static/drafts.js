// Keeps what is typed, for as long as the tab lives. A field marked data-draft is kept by its id. In a card, that
// mark says what the field answers, and a text whose card has gone is listed under Not sent until it is discarded.

import { keepLetter, restoreLetter, writeForm } from "./letters.js";
import { build, morphTo } from "./morph.js";

const UNSURE = "This one may have been sent: the page did not hear how your press ended.";

const answers = () => JSON.parse(sessionStorage.getItem("answers")) ?? {}; // by field: `about` and `mayBeSent`
const inFlight = new Set(); // the ids of fields

export function keep(field) {
  if (field.form && field.form === writeForm()) keepLetter(field);
  else if (field.hasAttribute("data-draft")) sessionStorage.setItem(field.id, field.value);
  noteAnswer(field, { mayBeSent: false });
}

// After a reload, and when a form comes back that a passing fault had taken away.
export function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    const draft = sessionStorage.getItem(field.id);
    if (draft && !field.value) field.value = draft;
  }
  restoreLetter();
}

// Call it as a form is sent, and what it returns with the result. A success empties the fields, except those that
// were typed in since.
export function settling(form) {
  const sent = [...form.querySelectorAll("[data-draft], #write-text")].map((field) => [field, field.value]);
  for (const [field] of sent) {
    inFlight.add(field.id);
    noteAnswer(field, { mayBeSent: true }); // which stands if the person leaves the page now
  }
  return (result) => {
    for (const [field, value] of sent) {
      inFlight.delete(field.id);
      if (result?.said && field.value === value) field.value = "";
      if (!result?.isUnsure) keep(field);
    }
  };
}

// Says whether the list has gained a text.
export function listUnsent() {
  const section = document.getElementById("not-sent");
  if (!section) return false;
  const unsent = Object.entries(answers()).filter(([id]) => !document.getElementById(id) && !inFlight.has(id));
  const cards = unsent.map(cardFor);
  const hasGained = cards.some((card) => !document.getElementById(card.id));
  morphTo(section, cards.length ? [build("h2", {}, "Not sent"), ...cards] : []);
  return hasGained;
}

export function discard(id) {
  sessionStorage.removeItem(id);
  storeAnswer(id, undefined);
  listUnsent();
}

function noteAnswer({ id, value, dataset: { draft: about } }, { mayBeSent }) {
  if (about) storeAnswer(id, value.trim() ? { about, mayBeSent } : undefined);
}

function storeAnswer(id, answer) {
  sessionStorage.setItem("answers", JSON.stringify({ ...answers(), [id]: answer }));
}

function cardFor([id, { about, mayBeSent }]) {
  return build(
    "div",
    { id: `not-sent-${id}`, className: "card" },
    build("p", { className: "quiet" }, `Your answer to ${about}`),
    build("pre", {}, sessionStorage.getItem(id)),
    build("p", { className: "text alarm" }, mayBeSent ? UNSURE : ""),
    build("p", {}, build("button", { type: "button", name: "discard", value: id }, "Discard")),
  );
}
