// Writes a lab's record to the metadata of the cell that made it. JupyterLab saves that, and sends it to the kernel when
// the cell is run. A view whose edits would go to the wrong cell, or to none, takes no edits.

const CANNOT_KEEP = "This editor cannot keep the lab's edits in the notebook. To keep them, press File and then Save.";
const REFUSALS = {
  copy: "This is a copy, and takes no edits yet. Run this cell to get a lab that keeps its own.",
  moved: "The code that made this lab has been changed or moved, so it takes no edits. Run that code, and then this cell.",
  superseded: "The code that made this lab has since made a new one, so this one takes no edits. Run this cell again.",
};

/** JupyterLab's open document. Other front ends have none, and keep neither stills nor records. */
const contextOf = (model) => model.widget_manager?.context;
const cellsOf = (model) => [...(contextOf(model)?.model.cells ?? [])];
const homeOf = (model) => cellsOf(model).find((cell) => cell.id === model.get("slot").cell);
const makesTheLab = (cell, model) => cell?.sharedModel.getSource().includes(model.get("slot").line) ?? false;

function writeRecord(model, cell = homeOf(model), name = model.get("slot").name) {
  const { key } = model.get("slot");
  const { content } = model.get("record");
  if (!cell || content === undefined || model.get("is_superseded")) return;
  const records = { ...cell.getMetadata(key), [name]: content };
  if (!content) delete records[name];
  if (Object.keys(records).length) cell.setMetadata(key, records);
  else if (cell.getMetadata(key)) cell.deleteMetadata(key);
}

/** Merging makes a new cell with the metadata of only one of the old ones, so the record is carried over by hand. */
function followMerges(model) {
  let holder = null;  // the cell that has both the lab's code and its record
  let known = new Set();
  const review = () => {
    const cells = cellsOf(model);
    const ids = new Set(cells.map((cell) => cell.id));
    let cell = homeOf(model) ?? cells.find(({ id }) => id === holder);
    if (holder && !cell) {
      cell = cells.find((other) => !known.has(other.id) && makesTheLab(other, model));
      if (cell) writeRecord(model, cell, slotIn(cell, model));
    }
    holder = makesTheLab(cell, model) ? cell.id : null;
    known = ids;
  };
  review();
  contextOf(model).model.contentChanged.connect(() => queueMicrotask(review));  // once the whole change has been made
}

/** The slot in which another cell has this lab's record, or else its first free one. */
function slotIn(cell, model) {
  const { key, label } = model.get("slot");
  const records = cell.getMetadata(key) ?? {};
  let free = 0;
  while (free in records) free++;
  return Object.keys(records).find((name) => records[name]?.label === label) ?? `${free}`;
}

/** The cell among whose outputs the element `panel` stands, in the notebook or on a slide. */
async function cellShowing(panel, model) {
  const panelModel = await model.widget_manager.get_model(model.get("panel"));
  const views = await Promise.all(Object.values(panelModel.views));
  for (let widget = views.find((view) => view.el === panel)?.luminoWidget; widget; widget = widget.parent) {
    const cell = cellsOf(model).find(({ outputs }) => outputs && outputs === widget.model);
    if (cell) return cell.id;
  }
}

/** Why a view in the cell `shownIn` must take no edits, or "" if it may. */
function refusal(model, shownIn) {
  if (shownIn && !model.get("cells_run").includes(shownIn)) return REFUSALS.copy;
  if (model.get("is_superseded")) return REFUSALS.superseded;
  return makesTheLab(homeOf(model), model) ? "" : REFUSALS.moved;
}

/** Keeps `notice` up to date, and the controls of `panel` locked while there is a refusal, until `signal` aborts. */
async function guardEdits(panel, notice, model, signal) {
  if (!model.get("slot").key) return;
  if (!contextOf(model) || !model.get("slot").cell) {
    notice.textContent = CANNOT_KEEP;
    return;
  }
  const shownIn = await cellShowing(panel, model);
  const update = () => {
    const isApart = !shownIn && !homeOf(model);  // as in a console that shares the notebook's kernel
    const reason = isApart ? "" : refusal(model, shownIn);
    const text = isApart ? CANNOT_KEEP : reason;
    if (notice.textContent !== text) notice.textContent = text;
    panel.toggleAttribute("data-locked", Boolean(reason));
    for (const part of panel.children) part.inert = Boolean(reason) && !part.contains(notice);
  };
  if (signal.aborted) return;
  const { contentChanged } = contextOf(model).model;
  const arrivals = new MutationObserver(update);  // a panel's parts are drawn in no fixed order
  arrivals.observe(panel, { childList: true });
  contentChanged.connect(update);
  for (const name of ["cells_run", "is_superseded"]) model.on(`change:${name}`, update);
  signal.addEventListener("abort", () => {
    arrivals.disconnect();
    contentChanged.disconnect(update);
  });
  update();
}
