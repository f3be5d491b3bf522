// A client for jmsgate, for browsers and Node 20. It is one file so that it can be served as one.

/**
 * @typedef {number | string} Duration Milliseconds, or text with a unit, such as `"30s"`.
 * @typedef {string | number | bigint | boolean | Record<string, number | bigint | string>} Property
 * @typedef {Record<string, string | number | boolean | undefined>} Query
 * @typedef {{code: string, detail: string, status?: number, position?: number}} Problem
 */

/**
 * @typedef {object} Headers What a sender may set on a message.
 * @property {string} [contentType] By default, that of text, JSON or bytes, as the body is.
 * @property {Record<string, Property>} [properties]
 * @property {number} [priority]
 * @property {boolean} [persistent]
 * @property {Duration} [ttl]
 * @property {Duration} [delay]
 * @property {string} [group]
 * @property {string} [type]
 * @property {string} [correlationId]
 * @property {string} [replyTo]
 * @property {string} [traceparent]
 */

/**
 * @typedef {object} Assigned What the gateway sets on a message.
 * @property {string} id
 * @property {string} destination
 * @property {string} messageType
 * @property {string} timestamp
 * @property {number} deliveryCount
 * @property {string} [expires]
 * @property {string} [body]
 * @property {string} [bodyBase64]
 * @property {string} [cursor] On a topic: the `after` that goes on from this message.
 * @property {string} [receipt]
 */

/**
 * @typedef {Omit<Headers, "ttl" | "delay"> & Assigned} Envelope
 * @typedef {Envelope & {text(): string, json(): any, bytes(): Uint8Array<ArrayBuffer>}} Message
 * @typedef {(message: Message, job: {signal: AbortSignal}) => unknown} Handler
 */

/**
 * @typedef {object} Call
 * @property {string} [address] Added to the path, encoded.
 * @property {Query} [query]
 * @property {Record<string, string>} [headers]
 * @property {string | Uint8Array<ArrayBuffer>} [body]
 * @property {AbortSignal} [signal]
 * @property {number} [waits] For how many milliseconds the gateway may rightly stay silent.
 * @property {boolean} [repeatable] Whether doing it twice is harmless. By default, only a GET is.
 * @property {number} [retryFor] In milliseconds, in place of the client's own.
 */

/**
 * @typedef {object} SubscribeOptions
 * @property {string} [selector]
 * @property {string} [after] The cursor to go on from. By default, the present.
 * @property {AbortSignal} [signal] Ends the loop.
 * @property {(gap: GatewayError) => void} [onGap] Messages were missed. By default this is thrown.
 * @property {() => void} [onOpen] From now on, what is published will arrive.
 * @property {(error: unknown) => void} [onError] The connection failed, and will be tried again.
 */

/**
 * @typedef {object} WorkOptions
 * @property {number} [concurrency] 1 by default.
 * @property {Duration} [lease] 30 s by default. It is extended while the handler runs.
 * @property {string} [selector]
 * @property {string} [subscription] Needed on a topic.
 * @property {AbortSignal} [signal] Stops the worker.
 * @property {(error: unknown, message?: Message) => void} [onError] `console.error` by default.
 */

const SILENCE_MS = 40_000; // Over two heartbeats of an event stream.
const LONG_POLL_MS = 20_000;
const LONGEST_RETRY_MS = 300_000; // Half the life of an idempotency key.
const LARGE_BODY = 8192;
const LONGEST_QUERY = 500; // In characters, so that once encoded it fits any proxy's 8 KiB.
const PLAIN_TYPE = /^(?!.*envelope)[\w.+/-]*(; ?charset=utf-8)?$/i;
const UNREACHABLE = { code: "unreachable", detail: "the gateway can't be reached; check its URL" };
const UNANSWERED = { code: "outcome-unknown", detail: "no answer came; this may have been done" };
/** @type {Record<string, number>} */
const UNITS = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };

/** A refusal by the gateway, or a failure to reach it. */
export class GatewayError extends Error {
  /** @param {Problem} problem @param {{cause?: unknown, retryAfter?: number}} [more] */
  constructor({ code, detail, status = 0, position }, { cause, retryAfter = 0 } = {}) {
    super(detail, { cause });
    this.name = "GatewayError";
    /** One of the gateway's codes, or `unreachable`. */
    this.code = code;
    /** 0 if there was no answer. */
    this.status = status;
    /** Where a selector goes wrong. */
    this.position = position;
    /** In milliseconds. */
    this.retryAfter = retryAfter;
  }
}

/** What a handler returns to give its reply headers. */
export class Reply {
  /** @param {unknown} body @param {Headers} headers */
  constructor(body, headers) {
    this.body = body;
    this.headers = headers;
  }
}

export class Client {
  #base;
  #token;
  #retryFor;
  /** @type {string[] | undefined} */
  #features;

  /**
   * @param {string | URL} url
   * @param {{token?: string | (() => string | Promise<string>), retryFor?: Duration}} [options]
   */
  constructor(url, { token, retryFor = "30s" } = {}) {
    if (!/^https?:\/\//i.test(String(url))) {
      throw new TypeError(`"${url}" is not an HTTP URL; write it like http://localhost:8888`);
    }
    this.#base = String(url).replace(/\/+$/, "");
    this.#token = token;
    this.#retryFor = Math.min(milliseconds(retryFor), LONGEST_RETRY_MS);
  }

  /**
   * Sends a string as text, binary data as bytes, and any other value as JSON.
   * @param {string} address
   * @param {unknown} [body]
   * @param {Headers & {idempotencyKey?: string, signal?: AbortSignal}} [options]
   * @returns {Promise<{id: string, duplicate: boolean}>}
   */
  async send(address, body, { idempotencyKey, signal, ...headers } = {}) {
    const call = { address, signal, ...(await encode(body, headers)) };
    const answer = await this.#once("production", call, idempotencyKey);
    return { id: answer.get("jms-message-id") ?? "", duplicate: answer.has("jms-duplicate") };
  }

  /**
   * Sends a message and waits for its reply.
   * @param {string} address
   * @param {unknown} [body]
   * @param {Headers & {timeout?: Duration, signal?: AbortSignal}} [options]
   * @returns {Promise<Message>}
   */
  async request(address, body, { timeout = "10s", signal, ...headers } = {}) {
    const waits = milliseconds(timeout);
    if (waits === 0) throw new RangeError("timeout is 0; use send if you want no reply");
    const message = await encode(body, headers);
    const query = { ...message.query, timeout: `${waits}ms`, replies: 1 };
    const call = { ...message, address, query, waits, signal };
    const [reply] = (await this.call("POST", "request", call)).json.messages;
    if (reply) return toMessage(reply);
    throw new GatewayError({ code: "reply-timeout", status: 504, detail: "no reply came in time" });
  }

  /**
   * Yields what is published to a topic, in order and once each, across reconnections.
   * @param {string} address
   * @param {SubscribeOptions} [options]
   * @returns {AsyncGenerator<Message, void, void>}
   */
  async *subscribe(address, { selector, after, signal, onGap, onOpen, onError } = {}) {
    for (let failures = 0; !signal?.aborted; failures++) {
      try {
        let isOpen = false;
        for await (const event of this.#events({ address, query: { selector, after }, signal })) {
          if (signal?.aborted) return;
          after = event.id ?? after;
          if (event.event === "problem") break;
          if (!isOpen) onOpen?.();
          [isOpen, failures] = [true, 0];
          if (event.event === "gap") (onGap ?? raise)(new GatewayError(parse(event.data ?? "")));
          else if (event.data) yield toMessage(parse(event.data));
        }
        throw new GatewayError({ code: "unreachable", detail: "the gateway ended the stream" });
      } catch (error) {
        if (signal?.aborted) return;
        if (!isPassing(error)) throw error;
        onError?.(error);
        await pause(backoff(failures, error), signal);
      }
    }
  }

  /**
   * Runs `handler` on each message, under a lease. If it returns, the message is acknowledged, and
   * its value is the reply where one is asked for. If it throws, the message is released.
   * @param {string} address
   * @param {Handler} handler
   * @param {WorkOptions} [options]
   * @returns {Promise<void>} Settles once the worker has stopped and its handlers have ended.
   */
  async work(address, handler, options = {}) {
    const { concurrency = 1, selector, subscription, signal, onError = report } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency is ${concurrency}; use a whole number from 1`);
    }
    const lease = milliseconds(options.lease ?? "30s");
    const query = { selector, subscription, lease: `${lease}ms`, wait: `${LONG_POLL_MS}ms` };
    const poll = { address, signal, waits: LONG_POLL_MS, repeatable: true, retryFor: 0 };
    /** @type {Map<AbortController, Promise<void>>} */
    const jobs = new Map();
    const stop = () => jobs.forEach((_, job) => job.abort(signal?.reason));
    let wake = () => {};
    const start = (/** @type {Envelope} */ envelope) => {
      const job = new AbortController();
      if (signal?.aborted) job.abort(signal.reason);
      const handled = this.#handle(toMessage(envelope), handler, job, lease, onError);
      const done = handled.catch(report).then(() => {
        jobs.delete(job);
        wake();
      });
      jobs.set(job, done);
    };
    signal?.addEventListener("abort", stop);
    try {
      for (let failures = 0; !signal?.aborted;) {
        const max = Math.min(concurrency - jobs.size, 1000);
        if (max === 0) {
          await new Promise((resolve) => (wake = () => resolve(undefined)));
          continue;
        }
        try {
          const call = { ...poll, query: { ...query, max } };
          (await this.call("POST", "consumption", call)).json?.messages.forEach(start);
          failures = 0;
        } catch (error) {
          if (signal?.aborted) break;
          if (!isPassing(error)) throw error;
          onError(error);
          await pause(backoff(failures++, error), signal);
        }
      }
    } finally {
      await Promise.all(jobs.values());
      signal?.removeEventListener("abort", stop);
    }
  }

  /**
   * Calls any route under `/jms/`. It tries again where nothing was done, and also where something
   * may have been done if the call is `repeatable`.
   * @param {string} method
   * @param {string} route
   * @param {Call} [call]
   * @returns {Promise<{headers: Response["headers"], json: any}>}
   */
  async call(method, route, call = {}) {
    const { signal, repeatable = method === "GET", retryFor = this.#retryFor } = call;
    const deadline = Date.now() + retryFor;
    /** @type {GatewayError | undefined} */
    let doubt;
    for (let failures = 0; ; failures++) {
      const line = new Line(signal, (call.waits ?? 0) + SILENCE_MS + (call.body?.length ?? 0) / 50);
      try {
        const response = await this.#open(method, route, call, line);
        let text = "";
        for await (const piece of line.read(response)) text += piece;
        return { headers: response.headers, json: text ? parse(text) : undefined };
      } catch (error) {
        if (!(error instanceof GatewayError)) throw error;
        if (error.code === "outcome-unknown") doubt = error;
        const wait = backoff(failures, error);
        const again = isPassing(error) && (repeatable || !doubt) && Date.now() + wait < deadline;
        if (again) await pause(wait, signal);
        // A later refusal says nothing about an earlier attempt. And a sleeping laptop can make a
        // pause outlast a key.
        if (!again || Date.now() > deadline) throw doubt ?? error;
      } finally {
        line.close();
      }
    }
  }

  /**
   * The URL of a route under `/jms/`.
   * @param {string} route
   * @param {Pick<Call, "address" | "query">} [call]
   * @returns {string}
   */
  url(route, { address, query = {} } = {}) {
    // A slash before a dot stays encoded, or `..` would lead to another route.
    const path = address && `/${encodeURIComponent(address).replace(/%2F(?!\.)/g, "/")}`;
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) search.set(name, String(value));
    }
    return `${this.#base}/jms/${route}${path ?? ""}${String(search) && `?${search}`}`;
  }

  /** @param {AbortSignal} [signal] */
  async #hasKeys(signal) {
    try {
      this.#features ??= (await this.call("GET", "capabilities", { signal })).json.features;
    } catch (cause) {
      // No message has left yet, so there is nothing to be in doubt about.
      throw Object(cause).code === "outcome-unknown"
        ? new GatewayError(UNREACHABLE, { cause })
        : cause;
    }
    return this.#features?.includes("idempotency");
  }

  /** Sends at most once. @param {string} route @param {Call} call @param {string} [key] */
  async #once(route, call, key) {
    if (key === undefined && (await this.#hasKeys(call.signal))) {
      key = toBase64(crypto.getRandomValues(new Uint8Array(18)));
    }
    const keyed = key && { headers: { ...call.headers, "idempotency-key": key }, repeatable: true };
    return (await this.call("POST", route, { ...call, ...keyed })).headers;
  }

  /**
   * @param {Message} message
   * @param {Handler} handler
   * @param {AbortController} job
   * @param {number} lease
   * @param {(error: unknown, message: Message) => void} onError
   */
  async #handle(message, handler, job, lease, onError) {
    const held = { address: message.receipt, repeatable: true };
    const done = new AbortController();
    const whileItLasts = { retryFor: (lease * 2) / 3, signal: done.signal };
    const extend = { ...held, ...whileItLasts, query: { lease: `${lease}ms` } };
    let lost;
    (async () => {
      while (await pause(lease / 3, done.signal)) await this.call("POST", "extend", extend);
    })().catch((error) => done.signal.aborted || job.abort((lost = error)));
    try {
      job.signal.throwIfAborted();
      const result = await handler(message, { signal: job.signal });
      if (message.replyTo && result !== undefined) await this.#reply(message, result);
      else await this.call("POST", "ack", held);
    } catch (error) {
      const handsBack = job.signal.aborted && !lost;
      await this.call("POST", "release", { ...held, query: { count: !handsBack } }).catch(() => {
        // The end of the lease does the same.
      });
      const onlyStopped = error === job.signal.reason || Object(error).name === "AbortError";
      if (!(handsBack && onlyStopped)) onError(lost ?? error, message);
    } finally {
      done.abort();
    }
  }

  /** @param {Message} request @param {unknown} result */
  async #reply(request, result) {
    const { body, headers } = result instanceof Reply ? result : new Reply(result, {});
    try {
      await this.#once("reply", { address: request.receipt, ...(await encode(body, headers)) });
    } catch (error) {
      // The requester has given up, and the gateway has acknowledged the request.
      if (!(error instanceof GatewayError && error.code === "inbox-gone")) throw error;
    }
  }

  /** The whole events of one connection. @param {Call} call */
  async *#events(call) {
    const line = new Line(call.signal, SILENCE_MS);
    /** @type {Record<string, string | undefined>} */
    let event = {};
    let unfinished = "";
    try {
      const response = await this.#open("GET", "events", call, line);
      for await (const piece of line.read(response)) {
        const rows = piece.split("\n");
        rows[0] = unfinished + rows[0];
        unfinished = rows.pop() ?? "";
        for (const row of rows) {
          const [, name, value] = /^(id|event|data): ?(.*)/s.exec(row) ?? [];
          if (name) event[name] = value;
          if (row) continue;
          yield event;
          event = {};
        }
      }
    } finally {
      line.close();
    }
  }

  /** @param {string} method @param {string} route @param {Call} call @param {Line} line */
  async #open(method, route, call, line) {
    const token = typeof this.#token === "function" ? await this.#token() : this.#token;
    const headers = { ...call.headers, ...(token && { authorization: `Bearer ${token}` }) };
    // A bad header throws here, where it can't be taken for a network failure.
    const request = new Request(this.url(route, call), { method, headers, body: call.body });
    const response = await line.await(fetch(request, { signal: line.signal }));
    if (response.ok) return response;
    const { status } = response;
    const retryAfter = Number(response.headers.get("retry-after")) * 1000 || 0;
    if (response.headers.get("content-type")?.startsWith("application/problem+json")) {
      throw new GatewayError(await line.await(response.json()), { retryAfter });
    }
    // A proxy's 5xx doesn't say whether the gateway got the request.
    const code = status >= 500 ? "outcome-unknown" : status === 429 ? "rate-limited" : "unexpected";
    const detail = `something other than the gateway answered ${status}; check ${this.#base}`;
    throw new GatewayError({ code, status, detail }, { retryAfter });
  }
}

/** One attempt's connection, which ends if the caller aborts or the gateway falls silent. */
class Line {
  #controller = new AbortController();
  #caller;
  #patience;
  signal = this.#controller.signal;

  /** @param {AbortSignal | undefined} caller @param {number} patience In milliseconds. */
  constructor(caller, patience) {
    caller?.throwIfAborted();
    caller?.addEventListener("abort", this.close);
    this.#caller = caller;
    this.#patience = patience;
  }

  close = () => {
    this.#caller?.removeEventListener("abort", this.close);
    this.#controller.abort();
  };

  /** @template T @param {Promise<T>} step @returns {Promise<T>} */
  async await(step) {
    const timer = setTimeout(this.close, this.#patience);
    try {
      return await step;
    } catch (cause) {
      this.#caller?.throwIfAborted();
      // Only Node tells a connection that was never made from one that broke.
      const unsent = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/.test(Object(cause).cause?.code);
      throw new GatewayError(unsent ? UNREACHABLE : UNANSWERED, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {Response} response */
  async *read(response) {
    const [reader, decoder] = [response.body?.getReader(), new TextDecoder()];
    while (reader) {
      const { done, value } = await this.await(reader.read());
      if (done) return;
      yield decoder.decode(value, { stream: true });
    }
  }
}

/**
 * Gives an envelope, as from a browse, the methods of a message.
 * @template {Envelope} E
 * @param {E} envelope
 * @returns {E & Message}
 */
export function toMessage(envelope) {
  const { body, bodyBase64 = "", contentType = "" } = envelope;
  const bytes = () =>
    body === undefined ? fromBase64(bodyBase64) : new TextEncoder().encode(body);
  const charset = /charset="?([\w-]+)/i.exec(contentType)?.[1];
  const text = () => body ?? new TextDecoder(charset).decode(bytes());
  const json = () => JSON.parse(text().replace(/^\uFEFF/, ""));
  return Object.assign(Object.create({ bytes, text, json }), envelope);
}

/** @param {unknown} body @param {Headers} headers @returns {Promise<Call>} */
async function encode(body, { ttl, delay, ...others }) {
  if (typeof body === "function") throw new TypeError("the body is a function; send its result");
  const span = (/** @type {Duration | undefined} */ duration) =>
    duration === undefined ? undefined : `${milliseconds(duration)}ms`;
  const headers = { ...others, ttl: span(ttl), delay: span(delay) };
  const data = body instanceof Blob ? await body.arrayBuffer() : body;
  const view = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
  if (body instanceof Blob && body.type) headers.contentType ??= body.type;
  if (ArrayBuffer.isView(view)) {
    // A copy, since the caller may reuse its buffer before a retry.
    const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice();
    return unwrapped(bytes, headers) ?? enveloped({ ...headers, bodyBase64: toBase64(bytes) });
  }
  const isText = typeof body === "string" || body === undefined;
  if (!isText) headers.contentType ??= "application/json";
  const text = isText ? body : stringify(body);
  return unwrapped(text, headers) ?? enveloped({ ...headers, body: text });
}

/** An envelope can carry any headers, of any length. @param {object} envelope @returns {Call} */
function enveloped(envelope) {
  const headers = { "content-type": "application/vnd.jms.envelope+json" };
  return { headers, body: stringify(envelope) };
}

/**
 * A large body is many times quicker to send as it is, if its headers mean the same outside JSON.
 * @param {Call["body"]} body @param {Headers} headers @returns {Call | undefined}
 */
function unwrapped(body, headers) {
  if (body === undefined || body.length < LARGE_BODY) return undefined;
  const isText = typeof body === "string";
  const { contentType, traceparent, properties, correlationId, replyTo, ...rest } = headers;
  const { priority, persistent, ttl, delay, group, type, ...unknown } = rest;
  const fits =
    (!isText || body.isWellFormed()) &&
    Object.keys(unknown).length === 0 &&
    !Object.values(headers).some((value) => value === null || value === "") &&
    PLAIN_TYPE.test(contentType ?? "") &&
    /^[\w-]*$/.test(traceparent ?? "") &&
    stringify(headers).length <= LONGEST_QUERY;
  if (!fits) return undefined;
  const named = { "correlation-id": correlationId, "reply-to": replyTo };
  const json = properties && stringify(properties);
  const declared = contentType ?? (isText ? "text/plain;charset=UTF-8" : undefined);
  return {
    body,
    query: { priority, persistent, ttl, delay, group, type, ...named, properties: json },
    headers: { ...(declared && { "content-type": declared }), ...(traceparent && { traceparent }) },
  };
}

/** Keeps the digits of a long, where the engine shows them. @param {string} text */
function parse(text) {
  if (!/:-?\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  return JSON.parse(text, exact);
}

/** @param {unknown} value */
function stringify(value) {
  try {
    return JSON.stringify(value);
  } catch {
    // A bigint needs a replacer, which is several times slower.
    const raw = Object(JSON).rawJSON;
    return JSON.stringify(value, (_, it) => (raw && typeof it === "bigint" ? raw(`${it}`) : it));
  }
}

/** @param {Uint8Array} bytes */
function toBase64(bytes) {
  let binary = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + 8192));
  }
  return btoa(binary);
}

/** @param {string} base64 @returns {Uint8Array<ArrayBuffer>} */
function fromBase64(base64) {
  // Newer browsers have the first, and Node has the second.
  const [native, buffer] = [Object(Uint8Array).fromBase64, Object(globalThis).Buffer];
  if (native) return native(base64);
  if (buffer) return new Uint8Array(buffer.from(base64, "base64"));
  const binary = atob(base64);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}

/** @param {Duration} duration */
function milliseconds(duration) {
  if (typeof duration === "number" && duration >= 0) return Math.ceil(duration);
  const [, count, unit = ""] = /^(\d+)(ms|s|m|h|d)$/.exec(String(duration)) ?? [];
  if (count || duration === "0") return Number(count ?? 0) * (UNITS[unit] ?? 0);
  throw new RangeError(`"${duration}" is not a duration; write milliseconds, or text like "30s"`);
}

/** Whether the same call may well succeed later.
 * @param {unknown} error @returns {error is GatewayError} */
function isPassing(error) {
  if (!(error instanceof GatewayError)) return false;
  return (
    /^(unreachable|outcome-unknown)$/.test(error.code) || [429, 503, 507].includes(error.status)
  );
}

/** @param {number} failures @param {GatewayError} error */
function backoff(failures, error) {
  return Math.max(error.retryAfter, Math.min(100 * 2 ** failures, 5000) * (1 - Math.random() / 2));
}

/** Resolves to false if `signal` cut it short.
 * @param {number} ms @param {AbortSignal} [signal] @returns {Promise<boolean>} */
function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve(!signal?.aborted);
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

/** @param {unknown} error */
function raise(error) {
  throw error;
}

/** @param {unknown} error */
function report(error) {
  console.error(error);
}
