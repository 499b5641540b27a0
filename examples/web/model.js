// Runs a file of `fedgraph export`. `ort` and `protobuf` come from the scripts that index.html loads.

ort.env.wasm.numThreads = 1;

export async function loadModel(bytes) {
  const session = await ort.InferenceSession.create(bytes);
  const metadata = readMetadata(bytes);
  if (!metadata.has("fedgraph")) throw new Error("It lacks the metadata that fedgraph writes.");
  return {
    session,
    layout: metadata.get("layout"),
    up: metadata.get("up"),
    classes: JSON.parse(metadata.get("classes")),
    joints: JSON.parse(metadata.get("joints")),
    synthetic: JSON.parse(metadata.get("synthetic")),
    calibrated: JSON.parse(metadata.get("calibrated")),
  };
}

// Returns each class's name and probability, the likeliest first.
export async function classify(model, clip) {
  const { probabilities } = await model.session.run({ clip: toTensor(clip, model) });
  if (Number.isNaN(probabilities.data[0])) throw new Error("It has no frame with a person in it.");
  return model.classes
    .map((name, index) => ({ name, probability: probabilities.data[index] }))
    .sort((first, second) => second.probability - first.probability);
}

// A clip is nested arrays: (frames, joints, 2 or 3), or (persons, frames, joints, 2 or 3).
function toTensor(clip, { joints, layout }) {
  const persons = depth(clip) === 3 ? [clip] : clip;
  if (depth(persons) !== 4 || persons.some((frames) => frames?.length !== persons[0].length)) {
    throw new Error("Its shape is not (frames, joints, 3) or (persons, frames, joints, 3).");
  }
  const values = persons.flat().flatMap((pose) => {
    if (pose?.length !== joints.length) {
      throw new Error(`A frame has ${pose?.length ?? 0} joints, but ${layout} has ${joints.length}.`);
    }
    return pose.flatMap(toPoint);
  });
  return new ort.Tensor("float32", values, [persons.length, persons[0].length, joints.length, 3]);
}

function toPoint(joint) {
  if (joint === null) return [NaN, NaN, NaN];
  const isNumber = (value) => value === null || typeof value === "number";
  if (!Array.isArray(joint) || ![2, 3].includes(joint.length) || !joint.every(isNumber)) {
    throw new Error(`A joint is ${JSON.stringify(joint).slice(0, 40)}, not two or three numbers.`);
  }
  const [x, y, z = 0] = joint;
  return [x ?? NaN, y ?? NaN, z ?? NaN];
}

function depth(value) {
  return Array.isArray(value) ? 1 + value.reduce((most, item) => Math.max(most, depth(item)), 0) : 0;
}

// ONNX Runtime Web does not expose a model's metadata. It is field 14 of the file, with a key (1) and a value (2).
function readMetadata(bytes) {
  const text = (message, number) => new TextDecoder().decode(fields(message, number)[0]);
  return new Map(fields(bytes, 14).map((entry) => [text(entry, 1), text(entry, 2)]));
}

function fields(message, number) {
  const reader = protobuf.Reader.create(message);
  const found = [];
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    if (tag >>> 3 === number) found.push(reader.bytes());
    else reader.skipType(tag & 7);
  }
  return found;
}
