# Kinect v2, as in NTU RGB+D and IntelliRehabDS.
joints: [
  pelvis, spine, neck, head, left_shoulder, left_elbow, left_wrist, left_hand, right_shoulder, right_elbow,
  right_wrist, right_hand, left_hip, left_knee, left_ankle, left_foot, right_hip, right_knee, right_ankle,
  right_foot, thorax, left_hand_tip, left_thumb, right_hand_tip, right_thumb,
]
bones: [
  [pelvis, spine], [spine, thorax], [neck, thorax], [head, neck], [left_shoulder, thorax],
  [left_elbow, left_shoulder], [left_wrist, left_elbow], [left_hand, left_wrist], [right_shoulder, thorax],
  [right_elbow, right_shoulder], [right_wrist, right_elbow], [right_hand, right_wrist], [left_hip, pelvis],
  [left_knee, left_hip], [left_ankle, left_knee], [left_foot, left_ankle], [right_hip, pelvis],
  [right_knee, right_hip], [right_ankle, right_knee], [right_foot, right_ankle],
  [left_hand_tip, left_thumb], [left_thumb, left_hand], [right_hand_tip, right_thumb],
  [right_thumb, right_hand],
]
root: spine
up: y
