// Write's drafts. Each is the whole form, so that a text never comes back with another's name above it.
// The form holds one, and every other is a button under it.

import { build, morphTo } from "./morph.js";

const GIST = 24; // characters

const recipient = (name) => name.trim().toLowerCase();
const fieldsOf = (form) => [...form.querySelectorAll("input, select, textarea")];
const property = (field) => (field.type === "checkbox" ? "checked" : "value");
const letters = () => JSON.parse(sessionStorage.getItem("letters")) ?? []; // the latest first
const lettersTo = (name) => letters().filter(({ fields }) => recipient(fields.to) === recipient(name));
const hasText = ({ fields }) => fields.text !== "";
let restoredForm, letterId;
let displaced; // the empty letter that gave way to a draft as To was typed, until another field is changed

export const writeForm = () => document.getElementById("write-to")?.form;

export function keepLetter(field) {
  if (field.name === "to") followRecipient(field.form);
  else displaced = null;
  store(field.form);
}

// An address that names an agent gets the draft to that agent, and one that names none gets the latest.
export function restoreLetter() {
  const form = writeForm();
  if (!form || form === restoredForm) return;
  const query = new URLSearchParams(location.search);
  const candidates = lettersTo(query.get("to") ?? letters()[0]?.fields.to ?? "");
  const letter = candidates.find(hasText) ?? candidates[0];
  restoredForm = form;
  displaced = null;
  if (!letter) {
    letterId = Math.random();
    return listOthers();
  }
  const { id, fields } = letter;
  const thread = query.get("thread") ?? fields.thread;
  const alone = fields.alone && thread === fields.thread; // or else a link to a thread was followed
  fill(form, { id, fields: { ...fields, thread, alone } });
  store(form);
}

export function openLetter(id) {
  const form = writeForm();
  displaced = null;
  fill(form, letters().find((letter) => String(letter.id) === id));
  store(form);
  form.elements.text.focus();
}

// A message goes along to the new name. With none, the draft to that name appears, and leaves again if the
// name is typed further: "scout" is on the way to "scout-2".
function followRecipient(form) {
  const to = form.elements.to.value;
  const own = displaced ?? letterIn(form);
  if (hasText(own)) return;
  const draft = lettersTo(to).find(hasText);
  const { id, fields } = draft ?? own;
  displaced = draft && own;
  fill(form, { id, fields: { ...fields, to } });
}

function letterIn(form) {
  const fields = Object.fromEntries(fieldsOf(form).map((field) => [field.name, field[property(field)]]));
  return { id: letterId, fields };
}

function fill(form, { id, fields }) {
  letterId = id;
  for (const field of fieldsOf(form)) {
    if (field[property(field)] !== fields[field.name]) field[property(field)] = fields[field.name];
  }
}

function store(form) {
  const letter = letterIn(form);
  sessionStorage.setItem("letters", JSON.stringify([letter, ...otherDrafts()]));
  listOthers();
  nameInAddress(letter.fields);
}

function otherDrafts() {
  return letters().filter((letter) => letter.id !== letterId && hasText(letter));
}

function listOthers() {
  morphTo(document.getElementById("other-drafts"), otherDrafts().map(buttonFor));
}

function buttonFor({ id, fields: { to, text } }) {
  const gist = [...text].slice(0, GIST).join("");
  const label = `Draft to ${recipient(to) || "nobody yet"}: ${gist}${gist === text ? "" : "…"}`;
  return build("button", { id: `letter-${id}`, type: "button", name: "letter", value: id }, label);
}

// So that the page shows that conversation.
function nameInAddress({ to, thread }) {
  const wanted = { to: recipient(to), thread: thread.trim() };
  const shown = new URLSearchParams(location.search);
  if (Object.entries(wanted).every(([name, value]) => value === (shown.get(name) ?? ""))) return;
  const query = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value));
  history.replaceState(null, "", `/write?${query}`.replace(/\?$/, ""));
}

// Back may revive a page whose form is older than the drafts, and must not be written over them.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) restoredForm = null;
  restoreLetter();
});
