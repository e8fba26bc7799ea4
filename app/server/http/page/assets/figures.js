// Figures are drawn by the server, from the answer, with the code that draws them into files.

import { call } from "./api.js";
import { download, element, hint } from "./dom.js";

const FORMATS = ["pdf", "svg", "png"];

// A card that is empty until `draw` gives it an answer. `controls` stay below its figure.
export function figureCard(title, ...controls) {
  const links = element("span");
  const picture = element("div", { className: "picture" });
  const problem = element("p", { className: "error", role: "alert" });
  const caption = element("figcaption", {}, element("h3", {}, title), links);
  const node = element("figure", { className: "card" }, caption, picture, controls, problem);
  const fail = (error) => (problem.textContent = error.message);

  async function draw(answer, name) {
    const body = JSON.stringify(answer);
    const fetchAs = async (format) =>
      (await call("POST", `v1/figure?format=${format}${name ? `&name=${name}` : ""}`, body)).blob();
    const save = (format) =>
      fetchAs(format).then((blob) => download(blob, `phistar-${name ?? "figure"}.${format}`), fail);
    links.replaceChildren();
    problem.replaceChildren();
    picture.replaceChildren(hint("Drawing…"));
    try {
      const src = URL.createObjectURL(await fetchAs("png"));
      picture.replaceChildren(
        element("img", { src, alt: title, onload: () => URL.revokeObjectURL(src) }),
      );
    } catch (error) {
      picture.replaceChildren();
      return fail(error);
    }
    for (const format of FORMATS) {
      const label = format.toUpperCase();
      links.append(
        element(
          "button",
          { className: "quiet", ariaLabel: `${title}, as ${label}`, onclick: () => save(format) },
          label,
        ),
      );
    }
  }
  return { node, draw, fail };
}
