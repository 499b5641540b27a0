"""Follows one person through a video, and leaves a gap rather than change to another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.video.appearance import blended, colours, difference
from fedgraph.video.body import Body, Box, Crop
from fedgraph.video.pose import PoseModel
from fedgraph.video.search import is_same_person, look_in, survey
from fedgraph.video.sightings import Sightings

# The most that colours may differ from the person's: from frame to frame, and to be found again.
_FOLLOWING, _FINDING = 0.38, 0.3
# A back may look unlike a front. From the first of these differences, we look whether someone is near. If
# nobody is, and the crop moves by less than `_STEADY` radii, up to the second is taken for a turn.
_CHANGING, _TURNING, _STEADY = 0.2, 0.65, 0.15
_SECONDS_TO_ADAPT, _SECONDS_TO_BE_ALONE = 3.0, 1.0
_SECONDS_BETWEEN_SURVEYS, _SECONDS_BETWEEN_SURVEYS_IF_LOST, _SECONDS_BETWEEN_LOOKS = 3.0, 1.0, 0.1
_SECONDS_BEFORE_A_CHANGE = 2.0
_MOST_OTHERS = 16


@dataclass
class Target:
    """What is known of the person who is followed.

    Attributes:
        crop: Where they were last seen.
        seen_at: When, in seconds.
        first: Their colours when they were chosen. `recent` adapts as they turn or the light changes.
        others: The colours of people who were in view together with them.
    """

    crop: Crop
    seen_at: float
    first: Floats
    recent: Floats
    others: list[Floats]

    def mismatch(self, look: Floats) -> float:
        """How unlike the person `look` is. It is 1 if it is more like one of the others."""
        own = min(difference(look, self.first), difference(look, self.recent))
        # Someone who is dressed alike cannot be told apart by colour, so their place has to decide.
        distinct = (other for other in self.others if difference(other, self.recent) > _FINDING / 2)
        return 1.0 if any(difference(look, other) < own for other in distinct) else own

    def is_another(self, look: Floats) -> bool:
        return any(difference(look, other) < _FINDING for other in self.others)

    def to_json(self) -> dict[str, Any]:
        looks = [look.tolist() for look in (self.first, self.recent, *self.others)]
        return {"crop": self.crop, "seen_at": self.seen_at, "looks": looks}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        first, recent, *others = (np.array(look, np.float32) for look in stored["looks"])
        return cls(Crop(*stored["crop"]), stored["seen_at"], first, recent, others)


class Tracker:
    """Takes a video's pictures in order, and gives the joints of one person in each.

    Args:
        choose: Picks the person from those in view, or nobody yet.
        region: Where the user expects them. Without one, a person who stays away may be replaced by a
            newcomer who is alone, which `sightings` records.
        target: The person, if they were chosen before an interruption.
    """

    def __init__(
        self,
        model: PoseModel,
        choose: Callable[[Sequence[Body]], Body | None],
        region: Box | None,
        sightings: Sightings,
        target: Target | None = None,
    ) -> None:
        self._model, self._choose, self._region = model, choose, region
        self.sightings, self.target = sightings, target
        self._surveyed_at = self._looked_at = self._approached_at = -np.inf
        self._is_lost = False

    def joints(self, frame: int, seconds: float, picture: np.ndarray) -> Floats | None:
        """(33, 3), or None if the person is not seen."""
        # Surveys come sooner at the start, so that a short video gets more than one.
        wait = min(max(self._surveyed_at, 0.5), _SECONDS_BETWEEN_SURVEYS)
        body = self._follow(seconds, picture)
        if body is None:
            wait = min(wait, _SECONDS_BETWEEN_SURVEYS_IF_LOST)
        others = None
        if seconds - self._surveyed_at >= wait:
            others, self._surveyed_at = survey(self._model, picture, [body] if body else []), seconds
        if body is None:
            body, others = self._find(frame, seconds, picture, others)
        if body is not None:
            self._remember(seconds, picture, body, others or [])
        self.sightings.add(frame, body, others or [])
        if body is not None and self._is_lost:
            self._model.restart_smoothing()
        self._is_lost = body is None
        return None if body is None else self._model.smoothed(body)

    def _follow(self, seconds: float, picture: np.ndarray) -> Body | None:
        """The person, if they are where they were."""
        target = self.target
        if target is None or (body := self._model.estimate(picture, target.crop)) is None:
            return None
        look, moved = colours(picture, body), target.crop.distance(body.crop)
        mismatch = target.mismatch(look)
        if self._is_lost:
            # A crop that fits badly gives a bad pose. `_find` makes a new one.
            return body if mismatch < _FINDING and moved < _STEADY else None
        if mismatch > _CHANGING and seconds - self._looked_at >= _SECONDS_BETWEEN_LOOKS:
            self._looked_at = seconds
            if look_in(self._model, picture, self._windows(picture)[:1], [body]):
                self._approached_at = seconds
        is_alone = seconds - self._approached_at > _SECONDS_TO_BE_ALONE
        if is_alone and moved < _STEADY and _FINDING <= mismatch < _TURNING:
            target.recent = blended(target.recent, look, 0.2)
            return body
        return body if mismatch < _FOLLOWING else None

    def _find(
        self, frame: int, seconds: float, picture: np.ndarray, surveyed: list[Body] | None
    ) -> tuple[Body | None, list[Body] | None]:
        """The person among those in view, and the rest of them if all were looked for."""
        people = surveyed or []
        if self.target is None or not self._is_lost or seconds - self._looked_at >= _SECONDS_BETWEEN_LOOKS:
            self._looked_at = seconds
            near = look_in(self._model, picture, self._windows(picture))
            people = people + [new for new in near if not any(is_same_person(new, old) for old in people)]
        if self.target is not None:
            body = self._recognise(self.target, picture, people)
            if body is None and surveyed is not None and self._may_replace(seconds, picture, people):
                body, self.target = people[0], None
                self.sightings.changes.append(frame)
        else:
            if surveyed is None and self._choose(people):  # Someone better may be in view as well.
                surveyed, self._surveyed_at = survey(self._model, picture, people), seconds
                people += surveyed
            body = self._choose(people)
        return body, None if surveyed is None else [each for each in people if each is not body]

    def _windows(self, picture: np.ndarray) -> list[Box]:
        size = picture.shape[1], picture.shape[0]
        if self.target is not None:
            centre, reach = np.array(self.target.crop[:2]), 1.5 * self.target.crop.radius
        elif self._region is not None:
            centre, reach = self._region.centre, 0.6 * max(self._region[2:])
        else:
            return [Box(0, 0, *size)]
        return [Box.around(centre[None], size, reach), Box(0, 0, *size)]

    def _recognise(self, target: Target, picture: np.ndarray, people: list[Body]) -> Body | None:
        scored = [(target.mismatch(colours(picture, body)), body) for body in people]
        matches = [
            (mismatch + 0.1 * target.crop.distance(body.crop), body)
            for mismatch, body in scored
            if mismatch < _FINDING
        ]
        return min(matches, key=lambda match: match[0])[1] if matches else None

    def _may_replace(self, seconds: float, picture: np.ndarray, people: list[Body]) -> bool:
        if self.target is None or self._region is not None or len(people) != 1:
            return False
        is_gone = seconds - self.target.seen_at > _SECONDS_BEFORE_A_CHANGE
        return is_gone and not self.target.is_another(colours(picture, people[0]))

    def _remember(self, seconds: float, picture: np.ndarray, body: Body, others: list[Body]) -> None:
        look = colours(picture, body)
        target = self.target = self.target or Target(body.crop, seconds, look, look, [])
        # Small changes of the crop are mostly noise, which would come back as jitter of the joints.
        share = 1.0 if self._is_lost else min(0.2 + 8 * target.crop.distance(body.crop), 1.0)
        target.crop = Crop(
            *(old + share * (new - old) for old, new in zip(target.crop, body.crop, strict=True))
        )
        if target.mismatch(look) < _FINDING:
            elapsed = min(max(seconds - target.seen_at, 0), 0.2)
            target.recent = blended(target.recent, look, elapsed / _SECONDS_TO_ADAPT)
        target.seen_at = seconds
        for other in (colours(picture, each) for each in others):
            if not target.is_another(other):
                target.others = [*target.others, other][-_MOST_OTHERS:]
