"""Federations of real sites, each of which keeps its own data.

Read `protocol` first. `coordinator` and `site` are its two sides, behind `federation serve` and `join`.
`provisioning` writes their folders, and `flower` alone knows how messages travel.
"""
