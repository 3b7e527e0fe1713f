// Keeps what is typed, for as long as the tab lives. A field marked data-draft is kept by its id. The Write form is
// kept whole, so that a text never comes back with another's name above it.

const MOST_LETTERS = 20;

const writeForm = () => document.getElementById("write-to")?.form;
const recipient = (name) => name.trim().toLowerCase();
const fieldsOf = (form) => [...form.querySelectorAll("input, select, textarea")];
const property = (field) => (field.type === "checkbox" ? "checked" : "value");
const letters = () => JSON.parse(sessionStorage.getItem("letters")) ?? []; // Write's drafts, the latest first
let restoredForm, letterId;

export function keep(field) {
  if (field.form && field.form === writeForm()) keepLetter(field.form);
  else if (field.hasAttribute("data-draft")) sessionStorage.setItem(field.id, field.value);
}

// After a reload, and when a form comes back that a passing fault had taken away.
export function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    const draft = sessionStorage.getItem(field.id);
    if (draft && !field.value) field.value = draft;
  }
  const form = writeForm();
  if (form && form !== restoredForm) restoreLetter(form);
}

// Call it as a form is sent. What it returns empties the fields, except those that were typed in since.
export function clearing(form) {
  const sent = [...form.querySelectorAll("[data-draft], #write-text")].map((field) => [field, field.value]);
  return () => {
    for (const [field, value] of sent) {
      if (field.value !== value) continue;
      field.value = "";
      keep(field);
    }
  };
}

// The address names the recipient and the thread, so that the page shows that conversation.
function keepLetter(form) {
  const fields = Object.fromEntries(fieldsOf(form).map((field) => [field.name, field[property(field)]]));
  const others = letters().filter((letter) => letter.id !== letterId && letter.fields.text);
  sessionStorage.setItem("letters", JSON.stringify([{ id: letterId, fields }, ...others].slice(0, MOST_LETTERS)));
  const wanted = { to: recipient(fields.to), thread: fields.thread.trim() };
  const shown = new URLSearchParams(location.search);
  if (Object.entries(wanted).every(([name, value]) => value === (shown.get(name) ?? ""))) return;
  const query = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value));
  history.replaceState(null, "", `/write?${query}`.replace(/\?$/, ""));
}

// An address that names an agent gets the draft to that agent, and one that names none gets the latest.
function restoreLetter(form) {
  const query = new URLSearchParams(location.search);
  const letter = letters().find(({ fields }) => !query.has("to") || recipient(fields.to) === recipient(query.get("to")));
  restoredForm = form;
  letterId = letter?.id ?? Math.random();
  if (!letter) return;
  const fields = query.has("thread") ? { ...letter.fields, thread: query.get("thread") } : letter.fields;
  if (fields.thread !== letter.fields.thread) fields.alone = false; // a link to a thread was followed
  for (const field of fieldsOf(form)) field[property(field)] = fields[field.name];
  keepLetter(form);
}
