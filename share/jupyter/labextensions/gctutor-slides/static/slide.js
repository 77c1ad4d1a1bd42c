// Groups a notebook's cells into slides, and draws a second view of them. The notebook itself is only read.

const typeOf = (cell) => cell.getMetadata("slideshow")?.slide_type;

const PATIENCE = 10_000;  // milliseconds: the keys wait for a slide to be drawn, but not for ever

export const nextFrame = () => new Promise(requestAnimationFrame);

/** Each slide is a list of the models of its cells. */
export function slidesOf(notebook) {
  const slides = [];
  for (const cell of notebook.cells) {
    if (cell.type === "raw" || ["skip", "notes"].includes(typeOf(cell))) continue;
    if (!slides.length || ["slide", "subslide"].includes(typeOf(cell))) slides.push([]);
    slides.at(-1).push(cell);
  }
  return slides.length ? slides : [[]];
}

/** Fills `sheet` with a section for each cell. `ready` waits for formulas and pictures, but not for widgets. */
export function draw(lab, notebookRendermime, cells, sheet, follow) {
  const [views, typesetting] = [[], []];
  const latexTypesetter = { typeset: (node) => typesetting.push(notebookRendermime.latexTypesetter?.typeset(node)) };
  const handleLink = (anchor, path, id) => anchor.addEventListener("click", (event) => {
    event.preventDefault();
    follow(path, id);
  });
  const rendermime = notebookRendermime.clone({ latexTypesetter, linkHandler: { handleLink } });

  const attach = (view, section, kind) => {
    view.addClass(kind);
    lab.Widget.attach(view, section);
    views.push(view);
    return view;
  };
  const markdown = (text, registry, section, kind) => {
    const view = attach(registry.createRenderer("text/markdown"), section, kind);
    return view.renderModel(registry.createModel({ data: { "text/markdown": text } }));
  };
  const drawCell = (cell) => {
    const [section, source] = [sheet.appendChild(document.createElement("section")), cell.sharedModel.getSource()];
    section.dataset.cell = cell.id;
    section.classList.toggle("gc-fragment", typeOf(cell) === "fragment");
    if (cell.type === "markdown") {
      const resolver = new lab.AttachmentsResolver({ parent: rendermime.resolver, model: cell.attachments });
      return markdown(source, rendermime.clone({ resolver }), section, "gc-prose");
    }
    const isShown = source.trim() && !cell.getMetadata("jupyter")?.source_hidden;
    const code = isShown && markdown(fenced(source), rendermime, section, "gc-source");
    attach(new lab.SimplifiedOutputArea({ model: cell.outputs, rendermime }), section, "gc-outputs");
    return code;
  };

  const pictures = () => [...sheet.querySelectorAll("img:not(.jupyter-widgets *)")];
  const drawn = Promise.allSettled(cells.map(drawCell))
    .then(() => Promise.allSettled([...typesetting, ...pictures().map((image) => image.decode())]))
    .then(() => sheet.querySelector(".jp-RenderedText") && nextFrame().then(nextFrame));  // JupyterLab fills these in late
  const erase = () => {
    for (const view of views) view.dispose();
    sheet.replaceChildren();
  };
  return { ready: Promise.race([drawn, new Promise((resolve) => setTimeout(resolve, PATIENCE))]), erase };
}

/** As an indented block it would have no colours, and in backticks its own could end it. */
function fenced(source) {
  const fence = "`".repeat(Math.max(2, ...(source.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}python\n${source}\n${fence}`;
}
