// Asks before something is lost. The dialog's buttons are guarded as any other, so a double tap cannot answer it.

import { build } from "./morph.js";
import { unsettlePage } from "./presses.js";

// Resolves to whether the person agreed. Escape is a no.
export function agreesTo(losses, { yes = "Go ahead", no = "Cancel" } = {}) {
  const dialog = document.getElementById("asking");
  const items = losses.map((text) => build("li", {}, text));
  if (dialog.open) return Promise.resolve(false); // a yes must be to one question only
  dialog.querySelector("ul").replaceChildren(...items);
  dialog.querySelector("[value=yes]").textContent = yes;
  dialog.querySelector("[value=no]").textContent = no;
  dialog.returnValue = "";
  dialog.onclick = ({ target }) => target.matches("button") && dialog.close(target.value);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      unsettlePage(); // a double click on the dialog ends on what was behind it
      resolve(dialog.returnValue === "yes");
    };
  });
}
