"""Video to skeletons, on the machine that holds the video."""
