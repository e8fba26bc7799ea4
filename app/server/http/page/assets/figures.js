// Figures are drawn by the server, from the answer, with the code that draws them into files.

import { call, patiently } from "./api.js";
import { download, element, hint } from "./dom.js";

const FORMATS = ["pdf", "svg", "png"];

export function figureCard(title, answer, fileName, name) {
  const links = element("span");
  const picture = element("div", { className: "picture" }, hint("Drawing…"));
  const problem = element("p", { className: "error", role: "alert" });
  const fail = (error) => (problem.textContent = error.message);
  const fetchAs = (format) =>
    call("POST", `v1/figure?format=${format}${name ? `&name=${name}` : ""}`, answer);
  const save = (format) =>
    fetchAs(format).then(
      (blob) => download(blob, `${fileName}_${name ?? "figure"}.${format}`),
      fail,
    );
  const link = (format, label = format.toUpperCase()) =>
    element(
      "button",
      { className: "quiet", ariaLabel: `${title}, as ${label}`, onclick: () => save(format) },
      label,
    );

  const goOn = (error) => {
    fail(error);
    return card.isConnected;
  };
  patiently(() => fetchAs("png"), goOn).then(
    (blob) => {
      problem.textContent = "";
      const src = URL.createObjectURL(blob);
      const onload = ({ target }) => {
        URL.revokeObjectURL(src);
        // A figure for two columns gets the room for them.
        card.classList.toggle("wide", target.naturalWidth > 1500);
      };
      picture.replaceChildren(element("img", { src, alt: title, onload }));
      links.append(...FORMATS.map((format) => link(format)));
    },
    (error) => {
      picture.replaceChildren();
      fail(error);
    },
  );
  const caption = element("figcaption", {}, element("h3", {}, title), links);
  const card = element("figure", { className: "card" }, caption, picture, problem);
  return card;
}
