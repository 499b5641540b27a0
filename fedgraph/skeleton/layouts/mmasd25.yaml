# The CSV files of MMASD+: 25 of MediaPipe's landmarks.
joints: [
  nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
  left_wrist, right_wrist, left_pinky, right_pinky, left_index, right_index, left_hip, right_hip,
  left_knee, right_knee, left_ankle, right_ankle, left_heel, right_heel, left_foot, right_foot,
]
bones: [
  [left_shoulder, right_shoulder], [left_hip, right_hip], [left_eye, nose], [nose, left_shoulder],
  [left_ear, left_eye], [left_elbow, left_shoulder], [left_wrist, left_elbow], [left_pinky, left_wrist],
  [left_index, left_wrist], [left_hip, left_shoulder], [left_knee, left_hip], [left_ankle, left_knee],
  [left_heel, left_ankle], [left_foot, left_ankle], [right_eye, nose], [nose, right_shoulder],
  [right_ear, right_eye], [right_elbow, right_shoulder], [right_wrist, right_elbow],
  [right_pinky, right_wrist], [right_index, right_wrist], [right_hip, right_shoulder],
  [right_knee, right_hip], [right_ankle, right_knee], [right_heel, right_ankle], [right_foot, right_ankle],
]
root: left_hip
up: -y
