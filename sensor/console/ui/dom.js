// Builds the page. Text only ever becomes text nodes.

// Shows the characters that could hide or reorder what is around them. Line feeds stay.
export function visible(text) {
  return String(text).replace(/[^\P{C}\n]|[\u2028\u2029]/gu, (character) => {
    const code = character.codePointAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u{${code}}`;
  });
}

function nodesOf(children) {
  return children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : visible(child)));
}

// Makes an element from "tag.class.class", perhaps attributes and on… listeners, and children.
// Attributes are marked by attrs(), so that no object from a log can be taken for them.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0] instanceof Map) {
    for (const [name, value] of children.shift()) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...nodesOf(children));
  return element;
}

export function attrs(object) {
  return new Map(Object.entries(object));
}

export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
}

// The address of one of the pages. It can lead nowhere else.
export function href(path, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value !== "" && value !== undefined);
  const segments = path.map((segment) => encodeURIComponent(String(segment).toWellFormed()).replaceAll("%3A", ":"));
  return `#/${segments.join("/")}${pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : ""}`;
}

export function link(selector, address, ...children) {
  return h(`a${selector}`, attrs({ href: address }), children);
}

export function button(selector, label, onclick) {
  return h(`button${selector}`, attrs({ type: "button", onclick }), label);
}

// A list from a log, which may hold anything in its place.
export function listOf(value) {
  return Array.isArray(value) ? value.filter((item) => item !== null) : [];
}
