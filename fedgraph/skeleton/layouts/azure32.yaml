# Azure Kinect, in the depth camera's axes. Its SPINE_NAVEL, SPINE_CHEST and CLAVICLE are called spine,
# upper_spine and collar here.
joints: [
  pelvis, spine, upper_spine, neck, left_collar, left_shoulder, left_elbow, left_wrist, left_hand,
  left_hand_tip, left_thumb, right_collar, right_shoulder, right_elbow, right_wrist, right_hand,
  right_hand_tip, right_thumb, left_hip, left_knee, left_ankle, left_foot, right_hip, right_knee, right_ankle,
  right_foot, head, nose, left_eye, left_ear, right_eye, right_ear,
]
bones: [
  [spine, pelvis], [upper_spine, spine], [neck, upper_spine], [left_collar, upper_spine],
  [left_shoulder, left_collar], [left_elbow, left_shoulder], [left_wrist, left_elbow],
  [left_hand, left_wrist], [left_hand_tip, left_hand], [left_thumb, left_wrist], [right_collar, upper_spine],
  [right_shoulder, right_collar], [right_elbow, right_shoulder], [right_wrist, right_elbow],
  [right_hand, right_wrist], [right_hand_tip, right_hand], [right_thumb, right_wrist], [left_hip, pelvis],
  [left_knee, left_hip], [left_ankle, left_knee], [left_foot, left_ankle], [right_hip, pelvis],
  [right_knee, right_hip], [right_ankle, right_knee], [right_foot, right_ankle], [head, neck], [nose, head],
  [left_eye, head], [left_ear, head], [right_eye, head], [right_ear, head],
]
root: pelvis
up: -y
