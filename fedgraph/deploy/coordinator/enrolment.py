"""Enrols the sites before round 1: collects their profiles, and checks that they are compatible."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.data.checks.bodies import Bodies
from fedgraph.deploy.coordinator.dispatcher import Dispatcher, Exchange
from fedgraph.deploy.coordinator.runner import failure_in
from fedgraph.deploy.protocol import FAILURES, EnrolmentSettings, Profile
from fedgraph.errors import InputError
from fedgraph.federation.payload import Payload
from fedgraph.privacy.secure_aggregation.messages import Member
from fedgraph.skeleton import Layout


def enrol(
    dispatcher: Dispatcher,
    sites: Sequence[str],
    settings: EnrolmentSettings,
    quorum: int,
    run_id: str,
    config: RunConfig,
) -> dict[str, Profile]:
    """The profiles of the sites that take part: the quorum, and any that follow within the deadline.

    Raises:
        InputError: A site's version, layout or data does not fit. That site is told too.
    """
    profiles: dict[str, Profile] = {}
    faults: dict[str, str] = {}
    privacy = config.privacy

    def accept(site: str, answer: Payload | None) -> bool:
        if isinstance(profile := profile_or_fault(answer), str):
            faults[site] = profile
            log.warning("'%s' cannot take part: %s.", site, faults[site])
        elif privacy.secure_aggregation and not _is_introduced(profile, run_id, site):
            faults[site] = "its key for secure sums is not signed in its name, so check its site.yaml"
            log.warning("'%s' cannot take part: %s.", site, faults[site])
        else:
            profiles[site] = profile
            clips = "" if privacy.differential else f", with {profile.train_clips} training clips"
            log.info("'%s' is here%s.", site, clips)
        return True

    log.info("Waiting for the sites: %s.", ", ".join(sites))
    message = enrolment_message(run_id, settings, config)
    dispatcher.gather(
        Exchange(
            "Enrolment",
            sites,
            lambda site: message,
            quorum,
            accept,
            wait_for_all=True,
            deadline_from_quorum=True,
        )
    )
    profiles = {site: profiles[site] for site in sites if site in profiles}
    if mismatches := _layout_mismatches(profiles):

        def refusal(site: str) -> Payload:
            reason = f"This site cannot take part: {mismatches[site]}. Join again with that layout's joints."
            return {"kind": "refuse", "reason": reason}

        dispatcher.gather(Exchange("Enrolment", list(mismatches), refusal, quorum=0))
    if faults or mismatches:
        lines = "".join(f"\n  {site}: {cause}" for site, cause in sorted((faults | mismatches).items()))
        need = "the coordinator's version of fedgraph, and one layout (join --layout)"
        if {FAILURES["limits"], FAILURES["not_allowed"]} & set(faults.values()):
            need = "a run whose settings their site.yaml accepts"
        raise InputError(
            f"The sites do not agree:{lines}\nAll need {need}. Correct that and serve again: the other sites "
            "are still waiting."
        )
    if absent := [site for site in sites if site not in profiles]:
        later = (
            "cannot join a run with secure aggregation" if privacy.secure_aggregation else "can still join"
        )
        log.warning("Starting without %s, which %s later.", ", ".join(absent), later)
    dispatcher.members = set(profiles)
    return profiles


def enrolment_message(run_id: str, settings: EnrolmentSettings, config: RunConfig) -> Payload:
    return {
        "kind": "enrol",
        "terms": asdict(settings),
        "run": run_id,
        "privacy": asdict(config.privacy),
        "method": config.method["name"],
        "model": config.model.name,
    }


def profile_or_fault(answer: Payload | None) -> Profile | str:
    """The profile in a site's answer to that message, or why the site cannot take part."""
    return failure_in(answer) or _profile_in(answer or {}) or "its answer is incomplete"


def layout_difference(own: Layout, other: Layout) -> str | None:
    """How `own` differs from `other` in anything but its name."""
    if own.joints != other.joints:
        lacking = [joint for joint in other.joints if joint not in own.joints]
        added = [joint for joint in own.joints if joint not in other.joints]
        parts = [
            f"{verb} {_first_joints(joints)}"
            for verb, joints in (("lacks", lacking), ("adds", added))
            if joints
        ]
        return " and ".join(parts) or "has the joints in another order"
    if own.bones != other.bones:
        return "lists other bones"
    if own.root != other.root:
        return f"has the root {own.joints[own.root]}, not {other.joints[other.root]}"
    return f"has {own.up} up, not {other.up}" if own.up != other.up else None


def _layout_mismatches(profiles: Mapping[str, Profile]) -> dict[str, str]:
    """The sites whose layout is not the most common one."""
    layouts = {site: Layout.from_dict(profile.layout) for site, profile in profiles.items()}
    if not layouts:
        return {}
    shapes = {site: (each.joints, each.bones, each.root, each.up) for site, each in layouts.items()}
    frequency = Counter(shapes.values())
    example = max(shapes, key=lambda site: frequency[shapes[site]])
    usual = layouts[example]
    return {
        site: f"its layout is '{own.name}' ({own.num_joints} joints), and that of '{example}' is "
        f"'{usual.name}' ({usual.num_joints} joints); it {difference}"
        for site, own in layouts.items()
        if (difference := layout_difference(own, usual))
    }


def _profile_in(answer: Mapping[str, Any]) -> Profile | None:
    try:
        profile = Profile(**answer["profile"])
        Layout.from_dict(profile.layout)
        if profile.bodies:
            bodies = Bodies(**profile.bodies)
            bodies.distances(bodies)  # raises unless its values can be compared
    except (KeyError, TypeError, ValueError):
        return None
    counts = (profile.train_clips, profile.test_clips, profile.min_contributors)
    return profile if all(isinstance(count, int) and count >= 0 for count in counts) else None


def _is_introduced(profile: Profile, run_id: str, site: str) -> bool:
    try:
        return Member(**profile.member or {}).is_genuine(run_id, site)
    except TypeError:
        return False


def _first_joints(joints: Sequence[str]) -> str:
    return ", ".join(joints[:4]) + (f" and {len(joints) - 4} more" if len(joints) > 4 else "")
