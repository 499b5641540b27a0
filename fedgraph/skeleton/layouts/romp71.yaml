# ROMP and BEV: SMPL's 24 joints, 30 extra ones, and Human3.6M's 17 in ROMP's order. ROMP defines no bones
# past the first 24 joints, so those are our choice. h36m_pelvis, h36m_spine and h36m_jaw coincide with
# their parents.
joints: [
  pelvis, left_hip, right_hip, lower_spine, left_knee, right_knee, spine, left_ankle, right_ankle,
  upper_spine, left_foot, right_foot, neck, left_collar, right_collar, head, left_shoulder, right_shoulder,
  left_elbow, right_elbow, left_wrist, right_wrist, left_hand, right_hand, nose, right_eye, left_eye,
  right_ear, left_ear, left_big_toe, left_small_toe, left_heel, right_big_toe, right_small_toe, right_heel,
  left_thumb, left_index, left_middle, left_ring, left_pinky, right_thumb, right_index, right_middle,
  right_ring, right_pinky, lsp_right_hip, lsp_left_hip, lsp_neck, head_top, mpii_pelvis, mpii_thorax,
  extra_spine, extra_jaw, extra_head, h36m_right_ankle, h36m_right_knee, h36m_right_hip, h36m_left_hip,
  h36m_left_knee, h36m_left_ankle, h36m_right_wrist, h36m_right_elbow, h36m_right_shoulder,
  h36m_left_shoulder, h36m_left_elbow, h36m_left_wrist, h36m_neck, h36m_head, h36m_pelvis, h36m_spine,
  h36m_jaw,
]
bones: [
  [left_hip, pelvis], [right_hip, pelvis], [lower_spine, pelvis], [left_knee, left_hip],
  [right_knee, right_hip], [spine, lower_spine], [left_ankle, left_knee], [right_ankle, right_knee],
  [upper_spine, spine], [left_foot, left_ankle], [right_foot, right_ankle], [neck, upper_spine],
  [left_collar, upper_spine], [right_collar, upper_spine], [head, neck], [left_shoulder, left_collar],
  [right_shoulder, right_collar], [left_elbow, left_shoulder], [right_elbow, right_shoulder],
  [left_wrist, left_elbow], [right_wrist, right_elbow], [left_hand, left_wrist], [right_hand, right_wrist],
  [nose, head], [right_eye, nose], [left_eye, nose], [right_ear, right_eye], [left_ear, left_eye],
  [left_big_toe, left_foot], [left_small_toe, left_foot], [left_heel, left_ankle],
  [right_big_toe, right_foot], [right_small_toe, right_foot], [right_heel, right_ankle],
  [left_thumb, left_wrist], [left_index, left_hand], [left_middle, left_hand], [left_ring, left_hand],
  [left_pinky, left_hand], [right_thumb, right_wrist], [right_index, right_hand],
  [right_middle, right_hand], [right_ring, right_hand], [right_pinky, right_hand],
  [lsp_right_hip, right_hip], [lsp_left_hip, left_hip], [lsp_neck, neck], [head_top, extra_head],
  [mpii_pelvis, pelvis], [mpii_thorax, neck], [extra_spine, spine], [extra_jaw, head], [extra_head, head],
  [h36m_right_ankle, right_ankle], [h36m_right_knee, right_knee], [h36m_right_hip, right_hip],
  [h36m_left_hip, left_hip], [h36m_left_knee, left_knee], [h36m_left_ankle, left_ankle],
  [h36m_right_wrist, right_wrist], [h36m_right_elbow, right_elbow], [h36m_right_shoulder, right_shoulder],
  [h36m_left_shoulder, left_shoulder], [h36m_left_elbow, left_elbow], [h36m_left_wrist, left_wrist],
  [h36m_neck, neck], [h36m_head, extra_head], [h36m_pelvis, mpii_pelvis], [h36m_spine, extra_spine],
  [h36m_jaw, extra_jaw],
]
root: pelvis
up: -y
