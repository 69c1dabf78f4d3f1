# The input files of jobs whose inputs depend on the study.


def as_inputs(paths):
    """A user's files count by the digest in a job's settings, not by their age: they are shared, or may be
    replaced by older ones. Snakemake would read braces as wildcards, so there the digest alone must do.
    """
    if options.synthetic:
        return [os.path.relpath(path) for path in paths if path]
    return [ancient(path) for path in paths if path and not set(path) & set("{}")]


def slide_files(wildcards):
    scanner, role = scanners[wildcards.scanner], wildcards.get("role")
    slides = study.calibration_slides(role, scanner) if role else study.by_scanner[scanner]
    return as_inputs([*(slide.file for slide in slides), None if role == "template" else options.annotations])


def study_files():
    return [path for path in [*(slide.file for slide in study.slides), options.annotations] if path]


def absent_files():
    """Only these may be a rule's outputs, which Snakemake deletes before a forced rerun."""
    absent = [path for path in study_files() if not os.path.exists(path)] if options.download else []
    return "|".join(map(re.escape, absent)) or "(?!)"


def any_of(names):
    return "|".join(re.escape(slug(name)) for name in names) or "(?!)"


def each_scanner(pattern):
    return [pattern.replace("{scanner}", scanner) for scanner in scanners]


def features_of(encoder, scanner):
    return f"results/features/{slug(encoder)}/{scanner}.parquet"


def encoder_weights(names):
    return [f"results/weights/encoders/{slug(name)}" for name in names]


def training_data(wildcards):
    model = options.models[models[wildcards.model]]
    if model.encoder:
        return dict(features=features_of(model.encoder, wildcards.scanner), encoder=encoder_weights([model.encoder])[0])
    return dict(
        patches=[f"results/patches/{wildcards.scanner}.parquet"],
        pixels=[f"results/patches/{wildcards.scanner}.npy"],
        weights=[f"results/weights/models/{wildcards.model}"] if model.backbone else [],
    )


def model_folders(root, source):
    return [f"{root}/models/{slug(name)}/{slug(source)}" for name in study.models_of(source)]


def head_features(wildcards):
    used = encoders_of_models(scanners[wildcards.source]).values()
    return [features_of(encoder, wildcards.target) for encoder in used if encoder]


def extractor_features(wildcards):
    root = wildcards.root if wildcards.extractor == POOLED else "results"
    return each_scanner(f"{root}/features/{wildcards.extractor}/{{scanner}}.parquet")


def matched_models(wildcards):
    return [folder for name in pair_of(wildcards).values() for folder in model_folders(wildcards.root, name)]


def cells(pattern, pairs):
    return [pattern.format(source=slug(source), target=slug(target)) for source, target in pairs]


def every_cell():
    return [(source, target) for source in study.sources for target in study.scanners]


def site_b(wildcards):
    """The only way by which a test slide reaches training: the same-organ arm, as in the paper."""
    return (
        f"results/calibration/patches/{'test' if wildcards.arm == 'same_organ' else 'template'}/{wildcards.target}.npy"
    )


def site_a(suffix):
    return f"results/calibration/patches/training/{slug(calibration.source) if calibration else 'source'}.{suffix}"


def arm_pixels(root, arm, target):
    """The images that an arm trains and validates on."""
    if arm in ("none", "ceiling"):
        return site_a("npy") if arm == "none" else f"results/calibration/patches/training/{target}.npy"
    return f"{'results' if arm in BASELINES else root}/calibration/translated/{arm}/{target}.npy"


def arm_data(wildcards):
    own = f"results/calibration/patches/training/{wildcards.scanner}.parquet"
    return dict(
        patches=own if wildcards.arm == "ceiling" else site_a("parquet"),
        pixels=arm_pixels(wildcards.root, wildcards.arm, wildcards.scanner),
        weights=["results/weights/calibration/classifier"] if calibration.classifier.backbone else [],
    )


def arms_of(wildcards):
    return study.arms(scanners[wildcards.target])


def arm_folders(root, target):
    """Targets share the uncalibrated model."""
    owners = {arm: calibration.source if arm == "none" else target for arm in study.arms(target)}
    return [f"{root}/calibration/models/{arm}/{slug(owner)}" for arm, owner in owners.items()]


def arm_models(wildcards):
    return arm_folders(wildcards.get("root", "results"), scanners[wildcards.target])


def source_arms(wildcards):
    return [arm for arm in arms_of(wildcards) if arm != "ceiling"]


def source_images(wildcards):
    """The source's patches as each arm sees them."""
    root = wildcards.get("root", "results")
    return [arm_pixels(root, arm, wildcards.target) for arm in source_arms(wildcards)]


def frozen_networks():
    if options.encoders or not calibration or not calibration.classifier.backbone:
        return dict(zip(options.encoders, encoder_weights(options.encoders)))
    return {calibration.classifier.network: "results/weights/calibration/classifier"}


def calibration_findings(root):
    for name in calibration.target if calibration else []:
        target = slug(name)
        yield from (
            f"{root}/calibration/translators/{arm}/{target}.json" for arm in study.arms(name) if arm in GAN_ARMS
        )
        if study.calibrates_a_model:
            yield from (f"{root}/calibration/{part}/{target}.json" for part in ("scores", "evaluation"))
        if root == "results":
            yield from (f"results/calibration/{part}/{target}.json" for part in ("audit", "inspection"))


def findings(root):
    paths = ["results/design.json", "results/appearance/comparison.json", "results/projections.json"]
    paths += each_scanner("results/patches/{scanner}.json") + each_scanner("results/appearance/scanners/{scanner}.json")
    for encoder in encoders:
        paths += cells(f"results/mmd/{encoder}/{{source}}/{{target}}.json", study.pairs)
        paths += [f"results/ranking/{encoder}.json", *each_scanner(f"results/features/{encoder}/{{scanner}}.json")]
    paths += cells(f"{root}/predictions/{{source}}/{{target}}.json", every_cell())
    paths += [f"{root}/pooled.json"] * (POOLED in study.extractors)
    paths += cells(f"{root}/bbsd/{{source}}/{{target}}.json", every_cell())
    paths += [f"{root}/pad/{slug(name)}.json" for name in study.extractors]
    paths += cells("results/matched/{source}/{target}.json", study.matched_pairs)
    paths += cells(f"{root}/agreement/{{source}}/{{target}}.json", study.matched_pairs)
    return [*paths, *calibration_findings(root)]


def table_names():
    return [*SHIFT_TABLES, *(CALIBRATION_TABLES if calibration else [])]


def report_tables():
    return [f"results/tables/{name}.csv" for name in table_names() + ["spread"] * (len(seeds) > 1)]


def all_weights():
    tuned = [
        name
        for source in study.sources
        for name, model in study.models_of(source).items()
        if model.backbone and not model.checkpoint
    ]
    folders = encoder_weights(options.encoders) + [
        f"results/weights/models/{slug(name)}" for name in dict.fromkeys(tuned)
    ]
    if study.calibrates_a_model and calibration.classifier.backbone:
        folders.append("results/weights/calibration/classifier")
    return folders + [
        f"results/models/{slug(name)}/{slug(model.source)}"
        for name, model in options.models.items()
        if model.checkpoint
    ]


def all_stores():
    stores = each_scanner("results/patches/{scanner}.sha256")
    for name in calibration.target if calibration else []:
        roles = ["template", "test"] + ["training"] * ("ceiling" in study.arms(name))
        stores += [site_a("sha256"), *(f"results/calibration/patches/{role}/{slug(name)}.sha256" for role in roles)]
    return list(dict.fromkeys(stores))


def kept_outputs():
    """Snakemake would not make a deleted model or patch store again while the tables that came from it exist."""
    paths = [*report_tables(), *all_weights()]
    paths += [store.removesuffix("sha256") + suffix for store in all_stores() for suffix in ("parquet", "npy")]
    paths += [features_of(encoder, scanner) for encoder in options.encoders for scanner in scanners]
    for root in seeds:
        paths += findings(root) + cells(f"{root}/predictions/{{source}}/{{target}}.parquet", every_cell())
        paths += [folder for source in study.sources for folder in model_folders(root, source)]
        for target in calibration.target if study.calibrates_a_model else []:
            paths += arm_folders(root, target)
    return paths
