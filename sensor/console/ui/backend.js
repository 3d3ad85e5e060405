// Where the data comes from: the console's server, or the report's own file.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function fromBase64(text) {
  const characters = atob(text);
  const data = new Uint8Array(characters.length);
  for (let i = 0; i < data.length; i++) data[i] = characters.charCodeAt(i);
  return data;
}

// Storage may be forbidden, and the page works without it.
export function remembered(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(`weir.${name}`, value);
    return localStorage.getItem(`weir.${name}`);
  } catch {
    return value;
  }
}

class Served {
  #token = "";

  setToken(token) {
    this.#token = token.replace(/^.*token=/, "").replace(/\W/g, "");
    remembered("token", this.#token);
  }

  async #ask(path, method = "GET", body = undefined) {
    const headers = { Authorization: `Bearer ${remembered("token") ?? this.#token}` };
    const response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
      throw new Refusal("The console does not answer. Is weir console still running?", 0);
    });
    if (!response.ok) throw new Refusal((await response.text()).trim(), response.status);
    return path.startsWith("table") ? response.arrayBuffer() : response.json();
  }

  state = () => this.#ask("state");
  statuses = () => this.#ask("statuses");
  table = (cursor) => this.#ask(`table?${new URLSearchParams({ from: JSON.stringify(cursor) })}`);
  alert = (id) => this.#ask(`alerts/${encodeURIComponent(id)}`);
  host = (address) => this.#ask(`hosts/${encodeURIComponent(address)}`);
  markFalse = (id, choice) => this.#ask(`alerts/${encodeURIComponent(id)}/false-alarm`, "POST", choice);
  undo = (id) => this.#ask(`suppressions/${encodeURIComponent(id)}`, "DELETE");
}

// Its alert and host give nothing for a page that the report left out.
class Embedded {
  #documents = new Map();

  async #unpack(name) {
    const parts = [...document.querySelectorAll("script[data-part]")].filter((part) => part.dataset.part === name);
    const unpacked = parts.map((part) => {
      const stream = new DecompressionStream("gzip");
      const writer = stream.writable.getWriter();
      writer.write(fromBase64(part.textContent)).then(() => writer.close());
      part.remove();
      return new Response(stream.readable).bytes();
    });
    const pieces = await Promise.all(unpacked);
    const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
    let at = 0;
    for (const piece of pieces) {
      whole.set(piece, at);
      at += piece.length;
    }
    return whole.buffer;
  }

  #document(name) {
    if (!this.#documents.has(name)) {
      this.#documents.set(name, this.#unpack(name).then((data) => JSON.parse(new TextDecoder().decode(data) || "{}")));
    }
    return this.#documents.get(name);
  }

  async #page(shelf, name) {
    const pages = await this.#document(shelf);
    return Object.hasOwn(pages, name) ? pages[name] : undefined;
  }

  state = () => this.#document("state");
  statuses = () => this.#document("statuses");
  table = () => this.#unpack("table");
  alert = (id) => this.#page(`alerts-${id[0]}`, id);
  host = (address) => this.#page("hosts", address);
}

export const backend = document.querySelector("script[data-part]") ? new Embedded() : new Served();
