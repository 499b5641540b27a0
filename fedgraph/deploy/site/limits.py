"""Holds a run to the `privacy` section of `site.yaml`, and to its own promise."""

import json
from dataclasses import asdict, replace

from fedgraph.config import RunConfig
from fedgraph.config.privacy import PrivacyConfig
from fedgraph.console import log
from fedgraph.deploy.protocol import EnrolmentSettings, Plan
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.privacy.accounting import noise_multiplier
from fedgraph.privacy.ledger import Budget, Entry, Ledger
from fedgraph.privacy.noise import SecretNoise
from fedgraph.privacy.secure_aggregation.primitives import fingerprint


class LimitError(InputError):
    """The run gives less privacy than this site asks for."""


class Limits:
    """
    Args:
        own_data: The `data.*` keys that the site has set itself.
    """

    def __init__(self, folder: SiteFolder, own_data: set[str]) -> None:
        self._folder, self._own_data = folder, own_data
        self._asked = asked = folder.settings.privacy
        limit = None if asked.epsilon is None else Budget(asked.epsilon, asked.delta, asked.unit)
        self._ledger = Ledger(folder.ledger, limit)
        self._key_file = folder.privacy / "noise.key"

    def check_enrolment(self, run: str, privacy: PrivacyConfig, terms: EnrolmentSettings) -> None:
        """Refuse a run by its settings alone, before anything is read for it."""
        asked, limit = self._asked, self._ledger.limit
        if privacy.noise_from_seed:
            raise LimitError("The coordinator could subtract noise that is drawn from the run's seed.")
        if asked.secure_aggregation and not privacy.secure_aggregation:
            raise self._refusal("asks for secure aggregation", "privacy.secure_aggregation=true")
        if limit is None:
            return
        if privacy.epsilon is None:
            raise self._refusal("asks for differential privacy", f"privacy.epsilon={limit.epsilon:g}")
        if (limit.unit, privacy.unit) == ("subject", "clip"):
            raise self._refusal("protects whole subjects, and the run only clips", "privacy.unit=subject")
        # Whether the data can be read and split with such a key says something of it, without noise.
        if foreign := [key for key in terms.data if key not in self._own_data]:
            raise LimitError(
                f"The coordinator sets data.{foreign[0]}, but a site with a privacy budget chooses its data "
                f"itself. To agree, add `{foreign[0]}: {json.dumps(terms.data[foreign[0]])}` under `data` in "
                f"{self._folder.settings_file}."
            )
        if privacy.secure_aggregation and not asked.peers:
            raise LimitError(
                "In this run each site adds only a share of the noise, so this site must know that the "
                "others are real. Ask each for the fingerprint that its `join` prints, and list them under "
                f"privacy.peers in {self._folder.settings_file}."
            )
        entries = self._entries()
        whole = Entry(run, 0, "", privacy.unit, noise_multiplier(privacy.epsilon, privacy.delta, 1))
        if all(entry.run != run for entry in entries) and not limit.allows([*entries, whole]):
            raise LimitError(
                f"This site has spent ε = {limit.spent_by(entries):.2f} of the {limit.epsilon:g} that "
                f"{self._folder.settings_file} allows, and this run would bring that to "
                f"{limit.spent_by([*entries, whole]):.2f}. Ask the coordinator for a smaller privacy.epsilon."
            )

    def check_run(self, plan: Plan, privacy: PrivacyConfig) -> None:
        """A plan need not keep what was said at enrolment, so all is checked again."""
        self.check_enrolment(plan.run, privacy, EnrolmentSettings(**plan.terms))
        least, peers = self._asked.min_contributors or 0, self._asked.peers
        if (privacy.min_contributors or 0) < least:
            raise self._refusal(f"asks for {least} contributors", f"privacy.min_contributors={least}")
        for site, member in plan.members.items():
            if peers and site != self._folder.settings.name and fingerprint(member["identity"]) not in peers:
                raise LimitError(
                    f"The run has a site '{site}' whose key is not under privacy.peers in "
                    f"{self._folder.settings_file}. Ask that site itself for its fingerprint, and add it."
                )

    def noise_for(self, plan: Plan, config: RunConfig) -> SecretNoise | None:
        """The site's secret noise, each use of which is first charged to the ledger."""
        privacy = config.privacy
        if privacy.epsilon is None:
            return None
        multiplier = noise_multiplier(privacy.epsilon, privacy.delta, config.train.rounds)
        entry = Entry(plan.run, 0, "", privacy.unit, multiplier, privacy.noise_shares)
        promised = Budget(privacy.epsilon, privacy.delta, privacy.unit)

        def charge(release: str, round_number: int) -> None:
            self._ledger.charge(replace(entry, round=round_number, release=release), promised)

        self._entries()
        self._folder.privacy.mkdir(exist_ok=True)
        self._ledger.path.touch()
        return SecretNoise(self._key_file, sha256(json.dumps(asdict(plan), sort_keys=True).encode()), charge)

    def log_spending(self) -> None:
        if limit := self._ledger.limit:
            spent = limit.spent_by(self._entries())
            log.info("Privacy budget: ε = %.2f of %g is spent (δ = %g).", spent, limit.epsilon, limit.delta)

    def _entries(self) -> list[Entry]:
        if self._key_file.exists() and not self._ledger.path.exists():
            raise InputError(
                f"{self._ledger.path} is missing, so this site cannot tell how much of its privacy budget is "
                f"left. Restore it from a backup. For other people's data, remove {self._key_file.name} too."
            )
        return self._ledger.entries()

    def _refusal(self, cause: str, setting: str) -> LimitError:
        return LimitError(
            f"This site declines the run: {self._folder.settings_file} {cause}. Ask the coordinator for a "
            f"run with --set {setting}."
        )
