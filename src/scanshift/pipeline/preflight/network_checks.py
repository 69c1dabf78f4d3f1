"""Loading each local network and running it on a small input. Only `scanshift check` does, since it takes torch."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from scanshift.base.errors import InputError
from scanshift.models.classifier import open_classifier
from scanshift.models.failures import blaming
from scanshift.models.loaders import name_of, open_network, try_network
from scanshift.models.slide_level.models import open_own_model
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.study.network_notes import assumption, feeding
from scanshift.study.networks import is_local, networks_of, source_of
from scanshift.study.settings import Loading, Model


@dataclass
class Trials:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tried: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)  # they need what is yet to be downloaded
    widths: dict[str, int] = field(default_factory=dict)  # of each encoder's features, by its key

    def lines(self) -> Iterator[str]:
        if self.tried:
            yield f"\nLoaded, and run on a small input: {', '.join(self.tried)}"
        if self.untried:
            yield f"\nNot tried, since their encoders are yet to be downloaded: {', '.join(self.untried)}"
        yield from (f"\nWarning: {text}" for text in self.warnings)


def _try_slide_model(key: str, model: Model, facts: StudyFacts, trials: Trials) -> None:
    files = facts.feature_files
    width = files.n_features if files else trials.widths.get(f"encoders.{model.encoder}")
    if width:
        open_own_model(model, list(facts.study.classes), width)
    (trials.tried if width else trials.untried).append(key)


def _try_patch_network(key: str, network: Loading, size: int, facts: StudyFacts, trials: Trials) -> None:
    source = source_of(network)
    assert source
    if isinstance(network, Model) and network.imported:
        description = open_classifier(network, list(facts.study.classes), size)[0].description["backbone"]
    else:
        backbone = open_network(source)
        with blaming(name_of(source)):
            trials.widths[key] = try_network(backbone, size).shape[1]
        description = backbone.description
    if warning := assumption(key, feeding(description)):
        trials.warnings.append(warning)
    trials.tried.append(key)


def try_networks(facts: StudyFacts) -> Trials:
    trials = Trials()
    for key, network, patches in networks_of(facts.study):
        if not is_local(network):
            continue
        try:
            if isinstance(network, Model) and network.level == "slide":
                _try_slide_model(key, network, facts, trials)
            else:
                _try_patch_network(key, network, patches.size, facts, trials)
        except InputError as error:
            trials.errors += [f"{key}: {problem}" for problem in error.problems]
    return trials
