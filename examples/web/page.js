// Connects the two file inputs to the model. Names from the files are only ever set as text.

import { classify, loadModel } from "./model.js";

const CLASSES_SHOWN = 5;
const element = (id) => document.getElementById(id);
const noModel = element("about").textContent;
let model = null;
let modelFile = null;

// Updates run one after another, so that a slow one cannot show its answer beside newer files.
let updates = Promise.resolve();
for (const id of ["model", "clip"]) {
  element(id).addEventListener("change", () => {
    updates = updates.then(update).catch((error) => (element("error").textContent = error.message));
  });
}

async function update() {
  element("result").hidden = true;
  element("error").textContent = "";
  const [chosen] = element("model").files;
  const [clip] = element("clip").files;
  if (chosen !== modelFile) await changeModel(chosen);
  if (!model || !clip) return;
  try {
    show(await classify(model, JSON.parse(await clip.text())));
  } catch (error) {
    const wanted = `a JSON array of frames, each with the ${model.joints.length} joints of ${model.layout}`;
    throw new Error(`${clip.name} cannot be labelled. ${sentence(error)} Choose ${wanted}.`);
  }
}

async function changeModel(file) {
  await model?.session.release();
  model = modelFile = null;
  element("about").textContent = noModel;
  if (!file) return;
  try {
    model = await loadModel(new Uint8Array(await file.arrayBuffer()));
  } catch (error) {
    throw new Error(`${file.name} cannot be loaded. ${sentence(error)} Choose a file from fedgraph export.`);
  }
  modelFile = file;
  element("about").textContent = [
    `It knows ${model.classes.length} classes, and takes the ${model.joints.length} joints of ${model.layout},`,
    `with ${model.up} up.`,
    model.calibrated ? "" : "Its probabilities are not calibrated.",
    model.synthetic ? "It was trained on synthetic data, so its labels say nothing of real recordings." : "",
  ].join(" ");
}

function show(ranking) {
  element("label").textContent = ranking[0].name;
  element("ranking").replaceChildren();
  for (const { name, probability } of ranking.slice(0, CLASSES_SHOWN)) {
    const row = element("ranking").insertRow();
    row.append(Object.assign(document.createElement("th"), { scope: "row", textContent: name }));
    row.insertCell().append(Object.assign(document.createElement("progress"), { value: probability }));
    row.insertCell().textContent = `${(100 * probability).toFixed(1)}%`;
  }
  element("result").hidden = false;
}

function sentence(error) {
  return String(error.message ?? error).trim().replace(/\.?$/, ".");
}
