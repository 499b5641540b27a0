# Kinect v1 in UTD-MHAD's joint order, which starts at the head. The sensor's own order is ucla20.
joints: [
  head, neck, spine, pelvis, left_shoulder, left_elbow, left_wrist, left_hand, right_shoulder, right_elbow,
  right_wrist, right_hand, left_hip, left_knee, left_ankle, left_foot, right_hip, right_knee, right_ankle,
  right_foot,
]
bones: [
  [spine, pelvis], [neck, spine], [head, neck], [left_shoulder, neck], [left_elbow, left_shoulder],
  [left_wrist, left_elbow], [left_hand, left_wrist], [right_shoulder, neck], [right_elbow, right_shoulder],
  [right_wrist, right_elbow], [right_hand, right_wrist], [left_hip, pelvis], [left_knee, left_hip],
  [left_ankle, left_knee], [left_foot, left_ankle], [right_hip, pelvis], [right_knee, right_hip],
  [right_ankle, right_knee], [right_foot, right_ankle],
]
root: spine
up: y
