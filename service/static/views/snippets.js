// A request as a `curl` command for a POSIX shell, and as Python.

const WIDTH = 88;

// Characters that cannot be seen, or that reorder the text around them.
const INVISIBLE = /[\p{C}\p{Zl}\p{Zp}]/gu;

const hex = (code, length) => code.toString(16).padStart(length, "0");

const JSON_SYNTAX = {
  indent: "  ",
  words: { true: "true", false: "false", null: "null" },
  escape: (character) => character.split("").map((u) => `\\u${hex(u.charCodeAt(0), 4)}`).join(""),
};

const PYTHON_SYNTAX = {
  indent: "    ",
  words: { true: "True", false: "False", null: "None" },
  escape: (character) => `\\U${hex(character.codePointAt(0), 8)}`,
};

/** `value` as source text. Objects and nested lists take a line for each item. */
function literal(value, syntax, margin = "") {
  if (typeof value === "string") return JSON.stringify(value).replace(INVISIBLE, syntax.escape);
  if (typeof value === "number") return String(value);
  if (value === null || typeof value === "boolean") return syntax.words[value];
  const inner = margin + syntax.indent;
  const block = (lines) => `\n${inner}${lines.join(`,\n${inner}`)}\n${margin}`;
  if (!Array.isArray(value)) {
    const pairs = Object.entries(value).map(([k, v]) => `"${k}": ${literal(v, syntax, inner)}`);
    return `{${block(pairs)}}`;
  }
  const items = value.map((item) => literal(item, syntax, inner));
  const lines = value.some(Array.isArray) ? items : packed(items, WIDTH - inner.length);
  return `[${lines.length > 1 ? block(lines) : lines.join("")}]`;
}

/** Items joined into lines of about `width` characters. */
function packed(items, width) {
  const lines = [];
  for (const item of items) {
    if (lines.length && lines.at(-1).length + item.length + 3 <= width) {
      lines[lines.length - 1] += `, ${item}`;
    } else lines.push(item);
  }
  return lines;
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export const asJson = (value) => literal(value, JSON_SYNTAX);

/** A service that needs a key gets it from the shell's environment. */
export function asCurl(request, url, needsKey) {
  return [
    `curl -sS ${quoted(url)}`,
    needsKey && '-H "Authorization: Bearer $GAPWEIGHT_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(asJson(request))}`,
  ].filter(Boolean).join(" \\\n  ");
}

/** Each route has a function of its name. */
export function asPython(request, route) {
  const { indent } = PYTHON_SYNTAX;
  return [
    "import gapweight",
    "",
    `reply = gapweight.${route}(`,
    ...Object.entries(request).map(
      ([name, value]) => `${indent}${name}=${literal(value, PYTHON_SYNTAX, indent)},`),
    ")",
    "print(reply.model_dump_json(indent=2))",
  ].join("\n");
}
