// Brings part of the page in line with the server's HTML, and leaves alone what is the person's own: the
// focus, what is typed or unfolded, and any element marked data-own. Elements with an id are matched by it.

const OWN_ATTRIBUTES = ["open", "aria-disabled"]; // the second is set by presses.js

export function morph(parent, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  children(parent, fresh.content);
}

// The same, for what the script itself draws.
export function morphTo(parent, nodes) {
  children(parent, build("div", {}, ...nodes));
}

export function build(tag, properties, ...content) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...content);
  return element;
}

function children(parent, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const named = new Map();
  const unnamed = new Map();
  for (const node of [...parent.childNodes]) {
    if (!node.id) unnamed.set(node.nodeName, [...(unnamed.get(node.nodeName) ?? []), node]);
    else if (ids.has(node.id)) named.set(node.id, node);
  }
  const pairs = wanted.map((node) => [node.id ? named.get(node.id) : unnamed.get(node.nodeName)?.shift(), node]);
  const kept = new Set(pairs.map(([old]) => old));
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();

  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    // Moving an element would take its focus, so its neighbours move instead.
    if (old && (old === next || old.contains(document.activeElement))) next = old.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old && !old.isEqualNode(node)) update(old, node);
  }
}

function update(old, node) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = node.nodeValue;
  } else if (!old.hasAttribute("data-own")) {
    for (const { name } of [...old.attributes]) {
      if (!OWN_ATTRIBUTES.includes(name) && !node.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of node.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    children(old, node);
  }
}
