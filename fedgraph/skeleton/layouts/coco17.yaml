# COCO's 17 keypoints, as most 2D pose estimators write them.
joints: [
  nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
  left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle,
]
bones: [
  [right_shoulder, left_shoulder], [right_hip, left_hip], [left_hip, left_shoulder], [left_knee, left_hip],
  [left_ankle, left_knee], [right_hip, right_shoulder], [right_knee, right_hip], [right_ankle, right_knee],
  [nose, left_shoulder], [nose, right_shoulder], [left_elbow, left_shoulder], [left_wrist, left_elbow],
  [right_elbow, right_shoulder], [right_wrist, right_elbow], [left_eye, nose], [left_ear, left_eye],
  [right_eye, nose], [right_ear, right_eye],
]
root: left_hip
up: -y
