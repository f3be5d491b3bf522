export type Duration = number | string;
export type Property = string | number | bigint | boolean | Record<string, number | bigint | string>;
export type Query = Record<string, string | number | boolean | undefined>;
export type Problem = {
    code: string;
    detail: string;
    status?: number;
    position?: number;
};
export type Headers = {
    /**
     * By default, that of text, JSON or bytes, as the body is.
     */
    contentType?: string;
    properties?: Record<string, Property>;
    priority?: number;
    persistent?: boolean;
    ttl?: Duration;
    delay?: Duration;
    group?: string;
    type?: string;
    correlationId?: string;
    replyTo?: string;
    traceparent?: string;
};
export type Assigned = {
    id: string;
    destination: string;
    messageType: string;
    timestamp: string;
    deliveryCount: number;
    expires?: string;
    body?: string;
    bodyBase64?: string;
    /**
     * On a topic: the `after` that goes on from this message.
     */
    cursor?: string;
    receipt?: string;
};
export type Envelope = Omit<Headers, "ttl" | "delay"> & Assigned;
export type Message = Envelope & {
    text(): string;
    json(): any;
    bytes(): Uint8Array<ArrayBuffer>;
};
export type Handler = (message: Message, job: {
    signal: AbortSignal;
}) => unknown;
export type Call = {
    /**
     * Added to the path, encoded.
     */
    address?: string;
    query?: Query;
    headers?: Record<string, string>;
    body?: string | Uint8Array<ArrayBuffer>;
    signal?: AbortSignal;
    /**
     * For how many milliseconds the gateway may rightly stay silent.
     */
    waits?: number;
    /**
     * Whether doing it twice is harmless. By default, only a GET is.
     */
    repeatable?: boolean;
    /**
     * In milliseconds, in place of the client's own.
     */
    retryFor?: number;
};
export type SubscribeOptions = {
    selector?: string;
    /**
     * The cursor to go on from. By default, the present.
     */
    after?: string;
    /**
     * Ends the loop.
     */
    signal?: AbortSignal;
    /**
     * Messages were missed. By default this is thrown.
     */
    onGap?: (gap: GatewayError) => void;
    /**
     * From now on, what is published will arrive.
     */
    onOpen?: () => void;
    /**
     * The connection failed, and will be tried again.
     */
    onError?: (error: unknown) => void;
};
export type WorkOptions = {
    /**
     * 1 by default.
     */
    concurrency?: number;
    /**
     * 30 s by default. It is extended while the handler runs.
     */
    lease?: Duration;
    selector?: string;
    /**
     * Needed on a topic.
     */
    subscription?: string;
    /**
     * Stops the worker.
     */
    signal?: AbortSignal;
    /**
     * `console.error` by default.
     */
    onError?: (error: unknown, message?: Message) => void;
};
/** A refusal by the gateway, or a failure to reach it. */
export declare class GatewayError extends Error {
    /** One of the gateway's codes, or `unreachable`. */
    code: string;
    /** 0 if there was no answer. */
    status: number;
    /** Where a selector goes wrong. */
    position: number | undefined;
    /** In milliseconds. */
    retryAfter: number;
    /** @param {Problem} problem @param {{cause?: unknown, retryAfter?: number}} [more] */
    constructor({ code, detail, status, position }: Problem, { cause, retryAfter }?: {
        cause?: unknown;
        retryAfter?: number;
    });
}
/** What a handler returns to give its reply headers. */
export declare class Reply {
    body: unknown;
    headers: Headers;
    /** @param {unknown} body @param {Headers} headers */
    constructor(body: unknown, headers: Headers);
}
export declare class Client {
    #private;
    /**
     * @param {string | URL} url
     * @param {{token?: string | (() => string | Promise<string>), retryFor?: Duration}} [options]
     */
    constructor(url: string | URL, { token, retryFor }?: {
        token?: string | (() => string | Promise<string>);
        retryFor?: Duration;
    });
    /**
     * Sends a string as text, binary data as bytes, and any other value as JSON.
     * @param {string} address
     * @param {unknown} [body]
     * @param {Headers & {idempotencyKey?: string, signal?: AbortSignal}} [options]
     * @returns {Promise<{id: string, duplicate: boolean}>}
     */
    send(address: string, body?: unknown, { idempotencyKey, signal, ...headers }?: Headers & {
        idempotencyKey?: string;
        signal?: AbortSignal;
    }): Promise<{
        id: string;
        duplicate: boolean;
    }>;
    /**
     * Sends a message and waits for its reply.
     * @param {string} address
     * @param {unknown} [body]
     * @param {Headers & {timeout?: Duration, signal?: AbortSignal}} [options]
     * @returns {Promise<Message>}
     */
    request(address: string, body?: unknown, { timeout, signal, ...headers }?: Headers & {
        timeout?: Duration;
        signal?: AbortSignal;
    }): Promise<Message>;
    /**
     * Yields what is published to a topic, in order and once each, across reconnections.
     * @param {string} address
     * @param {SubscribeOptions} [options]
     * @returns {AsyncGenerator<Message, void, void>}
     */
    subscribe(address: string, { selector, after, signal, onGap, onOpen, onError }?: SubscribeOptions): AsyncGenerator<Message, void, void>;
    /**
     * Runs `handler` on each message, under a lease. If it returns, the message is acknowledged, and
     * its value is the reply where one is asked for. If it throws, the message is released.
     * @param {string} address
     * @param {Handler} handler
     * @param {WorkOptions} [options]
     * @returns {Promise<void>} Settles once the worker has stopped and its handlers have ended.
     */
    work(address: string, handler: Handler, options?: WorkOptions): Promise<void>;
    /**
     * Calls any route under `/jms/`. It tries again where nothing was done, and also where something
     * may have been done if the call is `repeatable`.
     * @param {string} method
     * @param {string} route
     * @param {Call} [call]
     * @returns {Promise<{headers: Response["headers"], json: any}>}
     */
    call(method: string, route: string, call?: Call): Promise<{
        headers: Response["headers"];
        json: any;
    }>;
    /**
     * The URL of a route under `/jms/`.
     * @param {string} route
     * @param {Pick<Call, "address" | "query">} [call]
     * @returns {string}
     */
    url(route: string, { address, query }?: Pick<Call, "address" | "query">): string;
}
/**
 * Gives an envelope, as from a browse, the methods of a message.
 * @template {Envelope} E
 * @param {E} envelope
 * @returns {E & Message}
 */
export declare function toMessage<E extends Envelope>(envelope: E): E & Message;
