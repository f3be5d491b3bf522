// @ts-check
// Shows the OpenAPI document. Its text only ever becomes text nodes.

/**
 * @typedef {Node | string} Piece
 * @typedef {{$ref?: string, type?: string | string[], enum?: string[], format?: string,
 *   pattern?: string, items?: Schema, anyOf?: Schema[], oneOf?: Schema[], description?: string,
 *   properties?: Record<string, Schema>}} Schema
 * @typedef {Record<string, {schema?: Schema}>} Content
 * @typedef {{name: string, in: string, description: string, schema: Schema}} Parameter
 * @typedef {{description: string, content?: Content, headers?: Record<string, Schema>}} Answer
 * @typedef {{tags: string[], summary: string, parameters?: Parameter[],
 *   requestBody?: {content: Content}, responses: Record<string, Answer>}} Operation
 * @typedef {{info: {title: string, version: string, description: string},
 *   paths: Record<string, Record<string, Operation>>,
 *   components: {schemas: Record<string, Schema>}}} Api
 */

const FIRST_TAGS = ["Sending", "Receiving", "Leases", "Managing"];

/** @type {(tag: string, ...children: Piece[]) => HTMLElement} */
const element = (tag, ...children) => {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
};

/** Text in which `backticks` mark code. @type {(text?: string) => Piece[]} */
const prose = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? element("code", part) : part));

/** @type {(titles: string[], rows: Piece[][][]) => Piece} */
const table = (titles, rows) =>
  rows.length === 0
    ? ""
    : element(
        "table",
        element("tr", ...titles.map((title) => element("th", title))),
        ...rows.map((row) => element("tr", ...row.map((cell) => element("td", ...cell)))),
      );

/** @type {(schema?: Schema) => string} */
const typeOf = (schema = {}) => {
  const choices = schema.anyOf ?? schema.oneOf;
  if (schema.$ref) return schema.$ref.replace(/.*\//, "");
  if (choices) return choices.map(typeOf).join(" or ");
  if (schema.items) return `${typeOf(schema.items)}[]`;
  if (schema.enum) return schema.enum.join(", ");
  if (schema.pattern) return "duration";
  if (schema.format === "date-time") return "time";
  return [schema.type ?? "any"].flat().join(" or ");
};

/** @type {(content?: Content) => Piece[]} */
const bodies = (content = {}) =>
  Object.entries(content).map(([type, { schema }]) =>
    element("div", element("code", type), schema ? ` ${typeOf(schema)}` : ""),
  );

/** @type {(name: string, schema: Schema | undefined, about?: string) => Piece[][]} */
const row = (name, schema, about) => [[element("code", name)], [typeOf(schema)], prose(about)];

/** @type {(method: string, path: string, operation: Operation) => Piece} */
const showOperation = (method, path, operation) => {
  // The JMS- headers repeat the query parameters.
  const parameters = (operation.parameters ?? []).filter(({ name }) => !name.startsWith("JMS-"));
  const answers = Object.entries(operation.responses);
  const headers = answers.flatMap(([, answer]) => Object.entries(answer.headers ?? {}));
  const title = [element("b", method.toUpperCase()), element("code", path)];
  return element(
    "details",
    element("summary", ...title, ` ${operation.summary}`),
    table(
      ["Parameter", "Type", "Meaning"],
      parameters.map(({ name, schema, description }) => row(name, schema, description)),
    ),
    table(["Request body"], operation.requestBody ? [[bodies(operation.requestBody.content)]] : []),
    table(
      ["Status", "Body", "Meaning"],
      answers.map(([status, answer]) => [
        [status],
        bodies(answer.content),
        prose(answer.description),
      ]),
    ),
    table(
      ["Response header", "Meaning"],
      headers.map(([name, { description }]) => [[element("code", name)], prose(description)]),
    ),
  );
};

/** @type {(entry: [string, Schema]) => Piece} */
const showSchema = ([name, schema]) =>
  element(
    "details",
    element("summary", element("code", name), " ", ...prose(schema.description)),
    schema.properties ? "" : element("p", typeOf(schema)),
    table(
      ["Member", "Type", "Meaning"],
      Object.entries(schema.properties ?? {}).map(([key, of]) => row(key, of, of.description)),
    ),
  );

/** @type {(api: Api) => Piece[]} */
const show = ({ info, paths, components }) => {
  const sections = new Map(FIRST_TAGS.map((tag) => [tag, /** @type {Piece[]} */ ([])]));
  for (const [path, item] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(item)) {
      const [tag = "Other"] = operation.tags;
      sections.set(tag, [...(sections.get(tag) ?? []), showOperation(method, path, operation)]);
    }
  }
  sections.set("Schemas", Object.entries(components.schemas).map(showSchema));
  return [
    element("h1", `${info.title} ${info.version}`),
    ...info.description.split("\n\n").map((paragraph) => element("p", ...prose(paragraph))),
    ...[...sections].flatMap(([title, pieces]) => [element("h2", title), ...pieces]),
  ];
};

const pieces = await fetch("openapi.json")
  .then((response) => response.json())
  .then(show)
  .catch((error) => [`The API description could not be shown: ${error}`]);
document.querySelector("main")?.replaceChildren(...pieces);

export {};
