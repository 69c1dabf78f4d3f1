# Each job's `settings`: all that its result depends on besides its input files, and nothing else.
#
# Snakemake reruns a job when the repr of this dict changes.

from functools import cache


@cache
def scaled(patches_json):
    from scanshift.slides.grid import with_scale
    from scanshift.study.settings import Patches

    return with_scale(Patches.model_validate_json(patches_json), study.task_slides)


def patch_settings(patches=options.patches):
    return scaled(patches.model_dump_json()) if patches.mpp == "auto" else patches


def network_version(stage):
    return [STAGES[stage], options.compute.precision]


def seed_of(wildcards, rule):
    own = [value for key, value in sorted(wildcards.items()) if key != "root"]
    return derive_seed(seeds[wildcards.get("root", "results")], rule, *own)


def pair_of(wildcards):
    return dict(source=scanners[wildcards.source], target=scanners[wildcards.target])


def weights_settings(wildcards):
    if wildcards.kind == "calibration":
        encoder, size = calibration.classifier.backbone, calibration.patches.size
    elif wildcards.kind == "models":
        encoder, size = options.models[models[wildcards.network]].backbone, options.patches.size
    else:
        encoder, size = options.encoders[encoders[wildcards.network]], options.patches.size
    return dict(
        encoder=encoder, patch_size=size, stamp=stamp(encoder.weights) if os.path.isabs(encoder.weights) else []
    )


def store_settings(wildcards):
    """The slides of a patch store, and how they are cut."""
    scanner = scanners[wildcards.scanner]
    if role := wildcards.get("role"):
        return dict(cohort=study.calibration_cohort(role, scanner), patches=patch_settings(calibration.patches))
    return dict(cohort=study.cohort(scanner), patches=patch_settings())


def tile_settings(wildcards):
    return dict(store_settings(wildcards), classes=study.classes, all_tissue="role" in wildcards.keys())


def model_settings(wildcards):
    model = options.models[models[wildcards.model] if "model" in wildcards.keys() else study.pooled_model]
    common = dict(model=model, classes=list(study.classes), patches=patch_settings())
    if model.checkpoint:
        return dict(common, stamp=stamp(model.checkpoint))
    # Seeded without the scanner: models of two scanners then differ by their data alone.
    return dict(
        common, scaling=options.pixel_scaling, seed=derive_seed(seeds[wildcards.root], "train", wildcards.get("model"))
    )


def encoders_of_models(source):
    """For each model of a source, the encoder whose features it reads, if any."""
    return {name: model.encoder for name, model in study.models_of(source).items()}


def bbsd_settings(wildcards):
    own = study.models_of(scanners[wildcards.source])
    return dict(
        classes={name: list(study.classes) or model.classes for name, model in own.items()},
        draws=options.bbsd.draws,
        n_resamples=options.n_resamples,
        seed=seed_of(wildcards, "bbsd"),
    )


def match_settings(wildcards):
    fixed, moving = (study.cohort(name) for name in pair_of(wildcards).values())
    return dict(fixed=fixed, moving=moving, patches=patch_settings(), settings=options.matching)


def score_matched_settings(wildcards):
    return dict(
        models={name: encoders_of_models(name) for name in pair_of(wildcards).values()},
        encoders=list(options.encoders),
        scaling=options.pixel_scaling,
        retrieve=wildcards.root == "results",
        seed=seed_of(wildcards, "score_matched"),
    )


def study_fingerprint(wildcards):
    cohorts = [study.cohort(name).digest for name in study.scanners]
    return digest(options, cohorts, study.sheet.warnings, study.skipped)


def translator_settings(wildcards):
    gan = calibration.gan
    if wildcards.arm == "no_reconstruction":
        gan = gan.model_copy(update={"reconstruction_weight": 0})
    # All arms share a seed, so that they differ by what sets them apart and nothing else.
    return dict(gan=gan, seed=derive_seed(seeds[wildcards.root], "translator", wildcards.target))


def arm_settings(wildcards):
    trained_on = scanners[wildcards.scanner] if wildcards.arm == "ceiling" else calibration.source
    return dict(
        settings=calibration.classifier,
        classes=list(study.classes),
        diagnoses=study.diagnoses(study.calibration_slides("training", trained_on)),
        scaling=options.pixel_scaling,
        patches=patch_settings(calibration.patches),
        seed=derive_seed(seeds[wildcards.root], "classifier"),
    )


def sites_of(wildcards):
    return dict(source=calibration.source, target=scanners[wildcards.target])


def score_arms_settings(wildcards):
    cohort = study.calibration_cohort("test", scanners[wildcards.target])
    return dict(
        source=calibration.source,
        cohort=cohort,
        patches=patch_settings(calibration.patches),
        classes=study.classes,
        limits=calibration.filter,
        diagnoses=study.diagnoses([*study.calibration_slides("training", calibration.source), *cohort.slides]),
        seed=derive_seed(seeds[wildcards.root], "classifier"),
    )


def evaluate_settings(wildcards):
    return dict(
        sites_of(wildcards), classes=list(study.classes), draws=options.bbsd.draws, **comparison_settings(wildcards)
    )


def inspect_settings(wildcards):
    return dict(sites_of(wildcards), mmd=options.mmd, cap=calibration.max_compared, **comparison_settings(wildcards))


def comparison_settings(wildcards):
    return dict(n_resamples=options.n_resamples, seed=seed_of(wildcards, "calibration"))


def audit_cohorts(wildcards):
    target = scanners[wildcards.target]
    stores = dict(training=calibration.source, template=target, test=target)
    return {role: study.calibration_cohort(role, scanner) for role, scanner in stores.items()}
