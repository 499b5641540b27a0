"""Extracts skeletons from video, on the machine that holds the video."""
