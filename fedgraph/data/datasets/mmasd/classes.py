"""MMASD's activities, which the demo data set imitates."""

# The prefix of a clip's name: its class and its theme.
PREFIXES = {
    "as": ("arm_swing", "robotic"),
    "bs": ("body_swing", "robotic"),
    "ce": ("chest_expansion", "robotic"),
    "sq": ("squat", "robotic"),
    "dr": ("drumming", "rhythm"),
    "mfs": ("maracas_forward_shaking", "rhythm"),
    "ms": ("maracas_shaking", "rhythm"),
    "sac": ("sing_and_clap", "rhythm"),
    "fg": ("frog_pose", "yoga"),
    "tr": ("tree_pose", "yoga"),
    "tw": ("twist_pose", "yoga"),
}
CLASSES = tuple(name for name, _ in PREFIXES.values())
THEMES = tuple(theme for _, theme in PREFIXES.values())
LABELS = {prefix: label for label, prefix in enumerate(PREFIXES)}
