# OpenPose's BODY_25B, in pixels: COCO's 17 keypoints, the upper neck, the top of the head and the feet.
joints: [
  nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
  left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle, neck,
  head_top, left_big_toe, left_small_toe, left_heel, right_big_toe, right_small_toe, right_heel,
]
bones: [
  [nose, neck], [head_top, neck], [left_eye, nose], [left_ear, left_eye], [right_eye, nose],
  [right_ear, right_eye], [left_shoulder, neck], [left_elbow, left_shoulder], [left_wrist, left_elbow],
  [right_shoulder, neck], [right_elbow, right_shoulder], [right_wrist, right_elbow], [left_hip, right_hip],
  [left_hip, left_shoulder], [left_knee, left_hip], [left_ankle, left_knee], [right_hip, right_shoulder],
  [right_knee, right_hip], [right_ankle, right_knee], [left_big_toe, left_ankle],
  [left_small_toe, left_big_toe], [left_heel, left_ankle], [right_big_toe, right_ankle],
  [right_small_toe, right_big_toe], [right_heel, right_ankle],
]
root: neck
up: -y
