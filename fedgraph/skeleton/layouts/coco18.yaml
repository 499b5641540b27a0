# OpenPose's COCO model, in pixels.
joints: [
  nose, neck, right_shoulder, right_elbow, right_wrist, left_shoulder, left_elbow, left_wrist, right_hip,
  right_knee, right_ankle, left_hip, left_knee, left_ankle, right_eye, left_eye, right_ear, left_ear,
]
bones: [
  [nose, neck], [left_eye, nose], [left_ear, left_eye], [right_eye, nose], [right_ear, right_eye],
  [left_shoulder, neck], [left_elbow, left_shoulder], [left_wrist, left_elbow], [right_shoulder, neck],
  [right_elbow, right_shoulder], [right_wrist, right_elbow], [left_hip, neck], [left_knee, left_hip],
  [left_ankle, left_knee], [right_hip, neck], [right_knee, right_hip], [right_ankle, right_knee],
]
root: neck
up: -y
