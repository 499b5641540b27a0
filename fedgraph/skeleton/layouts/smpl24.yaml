# The SMPL body model's 24 joints.
joints: [
  pelvis, left_hip, right_hip, lower_spine, left_knee, right_knee, spine, left_ankle, right_ankle,
  upper_spine, left_foot, right_foot, neck, left_collar, right_collar, head, left_shoulder, right_shoulder,
  left_elbow, right_elbow, left_wrist, right_wrist, left_hand, right_hand,
]
bones: [
  [left_hip, pelvis], [right_hip, pelvis], [lower_spine, pelvis], [left_knee, left_hip],
  [right_knee, right_hip], [spine, lower_spine], [left_ankle, left_knee], [right_ankle, right_knee],
  [upper_spine, spine], [left_foot, left_ankle], [right_foot, right_ankle], [neck, upper_spine],
  [left_collar, upper_spine], [right_collar, upper_spine], [head, neck], [left_shoulder, left_collar],
  [right_shoulder, right_collar], [left_elbow, left_shoulder], [right_elbow, right_shoulder],
  [left_wrist, left_elbow], [right_wrist, right_elbow], [left_hand, left_wrist], [right_hand, right_wrist],
]
root: pelvis
up: y
