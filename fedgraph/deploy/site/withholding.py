"""Under differential privacy, keeps at a site everything about its clips but the noised update."""

from dataclasses import replace

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.data.partition.splits import FIXED
from fedgraph.deploy.protocol import Profile
from fedgraph.federation.payload import Payload, digest
from fedgraph.federation.runner import Request
from fedgraph.privacy.coverage import public_defaults
from fedgraph.privacy.secure_aggregation.messages import ProtocolError
from fedgraph.privacy.wrapper import VECTOR

# The other defaults are measured on the clips, and these follow from the kind of data set.
_PUBLIC_PREPROCESS = ("normalise", "per_person", "sampling", "rotation", "scale", "noise")


def public_profile(profile: Profile, config: RunConfig) -> Profile:
    """The same for any clips of this kind and layout. `config` has the site's data and the run's privacy."""
    preprocess = {key: value for key, value in profile.preprocess.items() if key in _PUBLIC_PREPROCESS}
    return replace(
        profile,
        # A folder's classes are the labels in its manifest, and one may be a single person's.
        classes=[] if profile.dataset == "folder" else profile.classes,
        split="withheld",
        shared_subjects=False,
        train_clips=1,
        test_clips=1,
        preprocess=public_defaults(config, preprocess),
        bodies=None,
    )


def warn_of_chosen_split(profile: Profile) -> None:
    if profile.dataset == "folder" and profile.split != FIXED:
        log.warning(
            "Who is held out for testing was chosen from this site's clips, so one more person can change "
            "who else trains, which ε does not cover. Give clips.csv a split column, and join again."
        )


def require_covered(request: Request, config: RunConfig, site: str) -> None:
    """Refuse a request whose reply the noise does not cover."""
    if request.kind not in ("train", "score"):
        raise ProtocolError(f"differential privacy does not cover a reply to '{request.kind}'")
    if request.kind == "train" and site in config.federation.unseen:
        raise ProtocolError("it was asked to train, though it is in federation.unseen")


def public_reply(request: Request, reply: Payload) -> Payload:
    """`request` holds the site's own state, whose secret salt keeps its digest from telling anything."""
    if request.kind == "train":
        return {VECTOR: reply[VECTOR]}
    return {"state_digest": digest(request.state)} if request.final else {}
