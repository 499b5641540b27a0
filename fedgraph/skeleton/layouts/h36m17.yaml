# Human3.6M's 17 joints, as VideoPose3D, MotionBERT and MMPose's 3D models write them.
joints: [
  pelvis, right_hip, right_knee, right_ankle, left_hip, left_knee, left_ankle, spine, thorax, neck, head,
  left_shoulder, left_elbow, left_wrist, right_shoulder, right_elbow, right_wrist,
]
bones: [
  [right_hip, pelvis], [right_knee, right_hip], [right_ankle, right_knee], [left_hip, pelvis],
  [left_knee, left_hip], [left_ankle, left_knee], [spine, pelvis], [thorax, spine], [neck, thorax],
  [head, neck], [left_shoulder, thorax], [left_elbow, left_shoulder], [left_wrist, left_elbow],
  [right_shoulder, thorax], [right_elbow, right_shoulder], [right_wrist, right_elbow],
]
root: pelvis
up: -y
