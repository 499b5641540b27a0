# Halpe's 26 body keypoints, as AlphaPose and RTMPose write them, in pixels.
joints: [
  nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
  left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle, head, neck,
  pelvis, left_big_toe, right_big_toe, left_small_toe, right_small_toe, left_heel, right_heel,
]
bones: [
  [nose, neck], [head, neck], [left_eye, nose], [left_ear, left_eye], [right_eye, nose],
  [right_ear, right_eye], [left_shoulder, neck], [left_elbow, left_shoulder], [left_wrist, left_elbow],
  [right_shoulder, neck], [right_elbow, right_shoulder], [right_wrist, right_elbow], [pelvis, neck],
  [left_hip, pelvis], [left_knee, left_hip], [left_ankle, left_knee], [right_hip, pelvis],
  [right_knee, right_hip], [right_ankle, right_knee], [left_big_toe, left_ankle],
  [left_small_toe, left_big_toe], [left_heel, left_ankle], [right_big_toe, right_ankle],
  [right_small_toe, right_big_toe], [right_heel, right_ankle],
]
root: pelvis
up: -y
