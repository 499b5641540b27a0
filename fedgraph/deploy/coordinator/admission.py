"""Admits sites to a run that is under way, between two rounds."""

from collections.abc import Callable
from dataclasses import dataclass

from fedgraph.console import log
from fedgraph.data.checks.bodies import Bodies, check_sites
from fedgraph.data.formats.common.files import fold
from fedgraph.data.notices import log_notices
from fedgraph.deploy.coordinator.dispatcher import Dispatcher, Exchange
from fedgraph.deploy.coordinator.enrolment import enrolment_message, layout_difference, profile_or_fault
from fedgraph.deploy.coordinator.sites_file import SitesFile
from fedgraph.deploy.protocol import Profile
from fedgraph.federation.callbacks import Callback
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.coordinator import Outcome
from fedgraph.runs.assembly import Run
from fedgraph.runs.folder import RunFolder
from fedgraph.skeleton import Layout
from fedgraph.training.client import Client


@dataclass
class Admission(Callback):
    """Adds each site that fits to `run.setup.clients`, which the round loop reads before every round."""

    run: Run
    folder: RunFolder
    sites_file: SitesFile
    dispatcher: Dispatcher
    on_admitted: Callable[[Client], None]

    def on_round_end(self, outcome: Outcome, checkpoint: Checkpoint) -> None:
        if checkpoint.round_number < self.run.config.train.rounds:
            for site in sorted(self.dispatcher.newcomers):
                self._consider(site, checkpoint.round_number + 1)

    def _consider(self, site: str, first_round: int) -> None:
        config, setup = self.run.config, self.run.setup
        if config.privacy.secure_aggregation:
            # Sums that differ by one site would show that site's part, so the others would refuse them.
            return self._refuse(site, "its sites are fixed under secure aggregation")
        message = enrolment_message(self.sites_file.run, self.sites_file.terms, config)
        asking = Exchange(f"Enrolment of '{site}'", [site], lambda _: message, quorum=0)
        if site not in (answers := self.dispatcher.gather(asking).answers):
            return None
        if isinstance(profile := profile_or_fault(answers[site]), str):
            self.dispatcher.turn_away(site)
            return log.warning("'%s' cannot take part: %s.", site, profile)
        if misfit := self._misfit(profile):
            return self._refuse(site, misfit)
        self._compare_bodies(site, profile)
        client = Client(len(setup.clients), site, profile.train_clips, profile.test_clips, first_round)
        setup.clients.append(client)
        self.folder.write_start(config, setup)
        self.dispatcher.members.add(site)
        self.on_admitted(client)
        return log.info("'%s' takes part from round %d.", site, first_round)

    def _misfit(self, profile: Profile) -> str | None:
        """Why the site cannot follow what was settled before round 1, or would falsify the run's figures."""
        config, setup = self.run.config, self.run.setup
        if difference := layout_difference(Layout.from_dict(profile.layout), setup.layout):
            return f"the site's layout {difference}"
        known = set(map(fold, setup.classes))
        new = [name for name in profile.classes if fold(name) not in known]
        if new and not config.privacy.differential:
            return f"the model has no class '{new[0]}'"
        least = profile.min_contributors
        causes = {
            "the site's clips are 2D, and the model takes 3D": (
                profile.preprocess.get("flat") and not config.preprocess.flat
            ),
            f"the site asks for {least} contributors, which the run does not enforce": (
                least > (config.privacy.min_contributors or 0)
            ),
            "the site tests on people that it trains on, and the others do not": (
                profile.shared_subjects and not setup.shared_subjects
            ),
            "the site's clips are synthetic, and the others' are not": profile.synthetic > setup.synthetic,
            "the site has no training clips, so scoring it would need the others' batch norm layers": (
                not profile.train_clips and self.run.method.collects_personal_tensors
            ),
        }
        return next((cause for cause, applies in causes.items() if applies), None)

    def _compare_bodies(self, site: str, profile: Profile) -> None:
        if profile.bodies:
            self.sites_file.bodies[site] = profile.bodies
            self.sites_file.write(self.folder)
            bodies = {name: Bodies(**values) for name, values in self.sites_file.bodies.items()}
            notices = check_sites(bodies, dict.fromkeys(bodies, self.run.setup.layout.up))
            log_notices([notice for name, notice in notices if name == site])

    def _refuse(self, site: str, cause: str) -> None:
        log.warning("'%s' cannot join this run: %s.", site, cause)
        self.dispatcher.turn_away(site, f"This site cannot join the run that is under way: {cause}.")
