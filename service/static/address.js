// The address holds the inputs, as `#slug/data`, where the data are deflated JSON in base64url.
// A browser sends no part of that to a server.

const LONGEST = 500_000; // Firefox takes an address of 1 MB.

const through = (data, stream) => new Response(new Blob([data]).stream().pipeThrough(stream));

/** `state` is undefined where the address has none, and null where it cannot be read. */
export async function readAddress() {
  const [slug, data] = location.hash.slice(1).split("/");
  if (data === undefined) return { slug };
  try {
    const text = atob(data.replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
    return { slug, state: await through(bytes, new DecompressionStream("deflate")).json() };
  } catch {
    return { slug, state: null };
  }
}

/** `method` is "pushState" or "replaceState", and `json` is empty for the sample. */
export async function writeAddress(method, slug, json, signal) {
  const bytes = new Uint8Array(await through(json, new CompressionStream("deflate")).arrayBuffer());
  const packed = json && btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const data = packed.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const hash = data ? `#${slug}/${data.length > LONGEST ? "too-large" : data}` : `#${slug}`;
  signal.throwIfAborted();
  if (hash !== location.hash) history[method](null, "", hash);
}
