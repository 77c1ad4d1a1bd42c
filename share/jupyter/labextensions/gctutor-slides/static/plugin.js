// The commands, their keys, and the button in a notebook's toolbar. `lab` holds what JupyterLab's packages export.

import { Show } from "./show.js";

const COMMANDS = {
  "gctutor-slides:start": { label: "Slides", caption: "Present from the title", keys: "Alt P", cell: () => 0 },
  "gctutor-slides:resume": { label: "Slides from This Cell", keys: "Alt Shift P", cell: (panel) => panel.content.activeCellIndex },
};

export const plugin = (lab) => ({
  id: "gctutor-slides:plugin",
  autoStart: true,
  requires: [lab.INotebookTracker],
  optional: [lab.ICommandPalette],
  activate(app, notebooks, palette) {
    let show = null;
    const present = async (panel, cell = () => 0) => {
      await panel.context.ready;
      show?.remove();
      // JupyterLab's commands, such as Restart, act on the notebook that last had the focus.
      app.shell.activateById(panel.id);
      panel.content.node.focus({ preventScroll: true });
      show = new Show(lab, app, panel, cell(panel), follow);
    };
    /** A link to a notebook presents it. Any other file is shown by JupyterLab, so the slides get out of its way. */
    const follow = async (path, id) => {
      if (!path.endsWith(".ipynb")) show.close();
      await app.commands.execute("rendermime:handle-local-link", { path, id });
      const panel = notebooks.find(({ context }) => context.path === path);
      if (panel && show.isOpen) await present(panel);
    };
    notebooks.currentChanged.connect((_, panel) => {  // however it came to be opened, it must not be left unseen
      if (panel && show?.isOpen && panel !== show.panel && !show.panel.isDisposed) present(panel);
    });
    for (const [command, { label, caption, keys, cell }] of Object.entries(COMMANDS)) {
      const execute = () => present(notebooks.currentWidget, cell);
      app.commands.addCommand(command, { label, caption, execute, isEnabled: () => Boolean(notebooks.currentWidget) });
      app.commands.addKeyBinding({ command, keys: [keys], selector: ".jp-NotebookPanel" });
      palette?.addItem({ command, category: "Notebook Operations" });
    }
    notebooks.widgetAdded.connect((_, panel) => {
      const { label, caption, cell } = COMMANDS["gctutor-slides:start"];
      const button = new lab.ToolbarButton({ label, tooltip: caption, onClick: () => present(panel, cell) });
      panel.toolbar.insertAfter("cellType", "gctutor-slides", button);
    });
  },
});
