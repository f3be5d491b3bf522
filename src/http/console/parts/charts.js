// Line charts of a destination's recent history.

import { div, fill, h, setText, svg } from "../dom.js";
import { brief, span } from "../format.js";
import { cardHead } from "./controls.js";

/**
 * @typedef {import("../history.js").Sample} Sample
 * @typedef {"depth" | "in" | "out"} Measure
 */

/** A chart starts at this width in time, and widens as history builds up. */
const SHORTEST_MS = 20_000;

const canvas = () =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" });

/** A round number whose half is whole too. @param {number} peak */
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= peak) ?? 10);
}

/** @param {SVGElement} target @param {Sample[]} samples @param {Measure[]} measures */
function draw(target, samples, measures) {
  const end = samples.at(-1)?.at ?? 0;
  const width = Math.max(end - (samples[0]?.at ?? 0), SHORTEST_MS);
  const top = ceiling(
    Math.max(...samples.flatMap((sample) => measures.map((m) => sample[m] ?? 0))),
  );
  const shapes = measures.flatMap((measure) => {
    const points = samples.flatMap(({ at, [measure]: value }) =>
      value === undefined ? [] : [[100 - ((end - at) / width) * 100, 100 - (value / top) * 100]],
    );
    if (points.length === 0) return [];
    const line = `M${points.map((point) => point.map((n) => n.toFixed(2))).join("L")}`;
    return [
      svg("path", { class: `area ${measure}`, d: `${line}V100H${points[0]?.[0]}Z` }),
      svg("path", { class: `line ${measure}`, d: `${line}h0` }),
    ];
  });
  fill(target, ...shapes);
  return { top, width };
}

export function sparkline() {
  const plot = canvas();
  return {
    element: div("sparkline", plot),
    update: (/** @type {Sample[]} */ samples) => void draw(plot, samples, ["depth"]),
  };
}

/** @param {string} title @param {[Measure, string][]} series Each with its name in the legend. */
export function chart(title, series) {
  const [plot, top, middle, start] = [canvas(), h("span"), h("span"), h("span")];
  const keys = series.map(([measure, name]) => ({ measure, name, value: h("b") }));
  const legend = keys.map(({ measure, name, value }) =>
    h("span", { class: `key ${measure}` }, name, value),
  );
  return {
    element: h(
      "section",
      { class: "card" },
      cardHead(title, div("legend", ...legend)),
      div(
        "chart",
        div("scale", top, middle, h("span", {}, "0")),
        div("plot", plot),
        div("times", start, h("span", {}, "now")),
      ),
    ),
    /** @param {Sample[]} samples */
    update(samples) {
      const drawn = draw(
        plot,
        samples,
        keys.map(({ measure }) => measure),
      );
      setText(top, brief(drawn.top));
      setText(middle, brief(drawn.top / 2));
      setText(start, `${span(drawn.width)} ago`);
      for (const { measure, value } of keys) {
        const latest = samples.at(-1)?.[measure];
        setText(value, latest === undefined ? "–" : brief(latest));
      }
    },
  };
}
