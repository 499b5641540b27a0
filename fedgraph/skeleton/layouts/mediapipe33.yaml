# MediaPipe Pose. Its foot_index is called foot here. The bones from the nose to the shoulders and the
# mouth are our choice: they join the face to the body.
joints: [
  nose, left_eye_inner, left_eye, left_eye_outer, right_eye_inner, right_eye, right_eye_outer, left_ear,
  right_ear, mouth_left, mouth_right, left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist,
  right_wrist, left_pinky, right_pinky, left_index, right_index, left_thumb, right_thumb, left_hip, right_hip,
  left_knee, right_knee, left_ankle, right_ankle, left_heel, right_heel, left_foot, right_foot,
]
bones: [
  [right_shoulder, left_shoulder], [right_hip, left_hip], [left_hip, left_shoulder], [left_knee, left_hip],
  [left_ankle, left_knee], [right_hip, right_shoulder], [right_knee, right_hip], [right_ankle, right_knee],
  [nose, left_shoulder], [nose, right_shoulder], [left_elbow, left_shoulder], [left_wrist, left_elbow],
  [right_elbow, right_shoulder], [right_wrist, right_elbow], [left_eye_inner, nose],
  [left_eye, left_eye_inner], [left_eye_outer, left_eye], [left_ear, left_eye_outer], [right_eye_inner, nose],
  [right_eye, right_eye_inner], [right_eye_outer, right_eye], [right_ear, right_eye_outer],
  [mouth_left, nose], [mouth_right, nose], [left_pinky, left_wrist], [right_pinky, right_wrist],
  [left_index, left_wrist], [right_index, right_wrist], [left_thumb, left_wrist], [right_thumb, right_wrist],
  [left_heel, left_ankle], [left_foot, left_heel], [right_heel, right_ankle], [right_foot, right_heel],
  [left_foot, left_ankle], [right_foot, right_ankle],
]
root: left_hip
up: -y
