// Makes an example of a preset, whose model goes to `/decide`.
//
// A preset has a `name`, a `slug`, a line `about` it, and its `inputs`, among which are its `grid`
// and `fields`. `model(reader)` reads them, `explain` words the service's refusal of the model,
// and `split` and `picture` draw a reply. The rest is for `createTuning`.

import { post } from "../api.js";
import { html } from "../dom.js";
import { explained, Reader } from "../inputs/faults.js";
import { restoreFields, saveFields } from "../inputs/fields.js";
import { sized } from "../views/chart.js";
import { createCode } from "../views/code.js";
import { createTuning } from "../views/tuning.js";

export function solved(preset) {
  const { name, slug, grid, fields = [] } = preset;
  const { controls, figures, tradeoff, show } = createTuning(preset);
  const [split, picture] = ["split", "picture"].map((id) => html("section", { id, class: "panel result" }));
  const [code, drawPicture] = [createCode(), sized(picture)];
  for (const element of [figures, tradeoff]) element.classList.add("panel");
  const outputs = html("div", { id: "results", hidden: true }, figures, split, picture, tradeoff, code.element);

  async function answer({ signal, shown }) {
    const reader = new Reader();
    const model = preset.model(reader);
    const request = { model, ...controls.read(reader, (model?.ids ?? model?.means)?.length) };
    reader.finish();
    const reply = await explained(post("decide", request, signal),
      (path, message) => controls.explain(path, message) ?? preset.explain(path, message));
    outputs.hidden = false;
    split.replaceChildren(html("h2", {}, "The split"), preset.split(request, reply));
    drawPicture((width) => preset.picture(request, reply, width));
    code.show({ decide: { request, reply } });
    shown();
    await show(request, reply, signal);
  }

  return {
    name,
    slug,
    inputs: html("div", {},
      html("section", { class: "panel" },
        html("h2", {}, name), html("p", { class: "about" }, preset.about), preset.inputs),
      html("section", { class: "panel" }, controls.element)),
    outputs,
    answer,
    save: () => ({ rows: grid?.save(), fields: saveFields(fields), controls: controls.save() }),
    restore(state) {
      grid?.load(state.rows);
      restoreFields(fields, state.fields);
      controls.restore(state.controls);
    },
  };
}
