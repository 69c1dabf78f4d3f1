# What commit 3d13b20 released. A function stands with its parameters.
config_keys:
- alpha
- annotations
- bbsd
- bbsd.draws
- calibration
- calibration.arms
- calibration.classifier
- calibration.classifier.batch_size
- calibration.classifier.epochs
- calibration.classifier.flips
- calibration.classifier.hidden
- calibration.classifier.input_size
- calibration.classifier.learning_rate
- calibration.classifier.mean
- calibration.classifier.network
- calibration.classifier.options
- calibration.classifier.random_weights
- calibration.classifier.restarts
- calibration.classifier.schedule
- calibration.classifier.stain_augmentation
- calibration.classifier.std
- calibration.classifier.weights
- calibration.filter
- calibration.filter.max_pen_share
- calibration.filter.min_sharpness
- calibration.gan
- calibration.gan.batch_size
- calibration.gan.blocks
- calibration.gan.check_every
- calibration.gan.crop
- calibration.gan.cycle_weight
- calibration.gan.discriminator_layers
- calibration.gan.discriminator_width
- calibration.gan.downsamples
- calibration.gan.history
- calibration.gan.identity_weight
- calibration.gan.learning_rate
- calibration.gan.loss
- calibration.gan.max_steps
- calibration.gan.min_steps
- calibration.gan.norm
- calibration.gan.reconstruction_weight
- calibration.gan.residual
- calibration.gan.tolerance
- calibration.gan.width
- calibration.max_compared
- calibration.organ
- calibration.patches
- calibration.patches.icc
- calibration.patches.max_per_slide
- calibration.patches.min_label_share
- calibration.patches.min_tissue_share
- calibration.patches.mpp
- calibration.patches.orientation
- calibration.patches.pyramid
- calibration.patches.size
- calibration.patches.tissue_threshold
- calibration.source
- calibration.target
- calibration.template_organ
- calibration.validation_share
- cause
- cause.max_per_specimen
- classes
- cluster
- cluster.account
- cluster.gpu_partition
- cluster.partition
- compute
- compute.gpu
- compute.precision
- compute.threads
- download
- encoders
- encoders.NAME.architecture
- encoders.NAME.input_size
- encoders.NAME.mean
- encoders.NAME.options
- encoders.NAME.random_weights
- encoders.NAME.std
- encoders.NAME.weights
- folder
- matching
- matching.enabled
- matching.max_per_specimen
- matching.max_residual
- missing_slides
- mmd
- mmd.components
- mmd.kernel_width
- mmd.max_per_specimen
- mmd.patch_resamples
- mmd.specimens
- models
- models.NAME.batch_size
- models.NAME.checkpoint
- models.NAME.classes
- models.NAME.encoder
- models.NAME.epochs
- models.NAME.hidden
- models.NAME.input_size
- models.NAME.learning_rate
- models.NAME.mean
- models.NAME.network
- models.NAME.options
- models.NAME.random_weights
- models.NAME.restarts
- models.NAME.schedule
- models.NAME.source
- models.NAME.std
- models.NAME.weights
- n_resamples
- pad
- pad.batch_size
- pad.epochs
- pad.extractors
- pad.hidden
- pad.learning_rate
- pad.schedule
- pad.standardise
- patches
- patches.icc
- patches.max_per_slide
- patches.min_label_share
- patches.min_tissue_share
- patches.mpp
- patches.orientation
- patches.pyramid
- patches.size
- patches.tissue_threshold
- pixel_scaling
- published
- ranking
- ranking.max_per_cell
- ranking.neighbours
- seed
- slides
- split_seed
- synthetic
- synthetic.side
flags:
  init:
  - --help
  - --out
  - --pattern
  - -h
  - folder
  check:
  - --help
  - -h
  - study
  run:
  - --help
  - -h
  - arguments
  - study
  compare:
  - --alpha
  - --columns
  - --gate
  - --help
  - --kind
  - --kind auto
  - --kind embeddings
  - --kind probabilities
  - --n-resamples
  - --out
  - --seed
  - --source
  - -h
  - table
  predict:
  - --help
  - --keep-artefacts
  - --mask
  - --mpp
  - --out
  - --patient
  - -h
  - model
  - slides
rules:
- aggregate
- all
- audit_arms
- bbsd
- compare_appearance
- download_slide
- download_weights
- encode_pooled
- evaluate_arms
- features
- fit_translator
- generate_cohort
- import_model
- inspect_arms
- match
- measure_appearance
- mmd
- normalise
- pad
- pixels
- pixels_calibration
- predict
- project
- rank_encoder
- record_provenance
- render_report
- review_design
- score_arms
- score_matched
- summarise_seeds
- tables
- tile
- tile_calibration
- train
- train_arm
- train_pooled
- translate
columns:
  summary: model source target verdict loss loss_low loss_high loss_kind harmed cause next_step
  performance: model source target accuracy f1 auc accuracy_low accuracy_high f1_low f1_high auc_low auc_high plain_accuracy
    plain_accuracy_low plain_accuracy_high accuracy_drop accuracy_drop_low accuracy_drop_high f1_drop f1_drop_low f1_drop_high
    auc_drop auc_drop_low auc_drop_high plain_accuracy_drop plain_accuracy_drop_low plain_accuracy_drop_high calibration_error
    invertible n_patches n_units
  confusion: model source target true predicted patches share
  predicted_shares: model source target class share
  roc: model source target class fpr tpr
  bbsd: model source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired n_source_only
    n_target_only class unfit
  bbsd_classes: model source target class distance p_patch
  score_quantiles: model source target class quantile score
  bbsd_hard: model source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired n_source_only
    n_target_only
  bbsd_equal_mix: model source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired n_source_only
    n_target_only
  mmd: encoder source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired n_source_only
    n_target_only distance_low distance_high
  mmd_equal_mix: encoder source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired
    n_source_only n_target_only
  pad: extractor kind source target pad pad_low pad_high error macro_f1 fnr_sd n_patches n_units
  pad_scanners: extractor scanner fnr fdr f1
  source_centric: metric model scanner mean cv
  target_centric: metric model scanner mean cv
  correlations: metric source model_a model_b pearson spearman
  published: metric model source target published ours
  appearance: scanner class metric mean sd
  appearance_patches: scanner class metric value
  appearance_tests: source target class metric wasserstein difference p_patch p_specimen
  layers: kind network source target depth layer distance relative
  projections: kind network source scanner label x y
  causes: encoder source target cause left_after_colour left_at_equal_mix class_mix_distance colour_distance sharpness_ratio
    orientation_difference
  registration: source target specimen source_path target_path method status residual rotation scale mirrored patches a b
    c d e f
  agreement: model source target agreement agreement_low agreement_high score_change score_change_low score_change_high accuracy_bound
    n_patches n_units
  agreement_curve: model source target confidence drop
  disagreement: model source target specimen path x y extent agrees score_change
  retrieval: encoder source target cosine cosine_low cosine_high top1 top1_low top1_high top10 top10_low top10_high candidates
    n_patches n_units
  estimates: model source target method estimate estimated_drop truth error
  shift_measures: measure spearman spearman_f1 cells
  ranking: encoder robustness_index robustness_index_low robustness_index_high worst_f1 worst_f1_low worst_f1_high mmd mmd_low
    mmd_high pad pad_low pad_high top1 top1_low top1_high worst_source worst_target
  slides: scanner path specimen unit split width height mpp icc annotated skipped_shapes kept background unlabelled over_cap
  quality: scanner path flag
  design: scanner slides specimens units shared_units train val test mpp icc
  notes: level text
  calibration: arm tested_on level class auc auc_low auc_high target n_units open_to_leakage
  calibration_delong: target class arm reference auc auc_reference p p_adjusted
  calibration_gain: target arm level gain gain_low gain_high recovered
  calibration_patients: target arm unit label predicted class score
  calibration_filter: target path patches kept blurred pen masked
  calibration_training: target arm step reconstruction cycle identity adversarial discriminator converged
  calibration_translators: target arm steps converged reconstruction seam glass_darkening
  calibration_shift: target arm method network distance p_patch p_specimen verdict p_adjusted p_floor null_q95
  calibration_colour: target set class metric mean sd
  calibration_values: target set metric value
  calibration_distances: target set_a set_b class metric wasserstein difference p_patch p_specimen
  template_check: target source_distance template_distance nearer
  leakage: target set_a set_b metric wasserstein relative difference p_patch p_specimen segmentation
  calibration_tsne: target network set label x y
  spread: table network source target detail metric mean sd min max seeds
names:
  scanshift: {}
  scanshift.analysis: {}
  scanshift.analysis.aggregates:
    COLUMNS: null
    matrices: tables
    aggregates: cells
  scanshift.analysis.appearance:
    Sets: null
    RGB: null
    VIOLIN_PATCHES: null
    BLURRED: null
    PALE: null
    summarise: sets metrics key
    sample_values: sets metrics key
    compare_sets: sets metrics keys n_resamples seed
    colour_distance: a b
    colour_distances: tests
    odd_slides: frame
    describe_scanner: values metrics
  scanshift.analysis.bbsd:
    QUANTILES: null
    soft: home away classes draws n_resamples rng
    hard: home away n_resamples rng
    compare_outputs: home away classes * draws n_resamples seed
    compare_models: home away classes * draws n_resamples seed
  scanshift.analysis.causes:
    COLOUR: null
    SHARPNESS: null
    ORIENTATION: null
    CLASS_MIX: null
    UNEXPLAINED: null
    MOSTLY: null
    PARTLY: null
    MIN_CLASS_MIX: null
    MIN_COLOUR: null
    MIN_SHARPNESS_RATIO: null
    MIN_ORIENTATION: null
    name_cause: evidence
    causes: tables
  scanshift.analysis.comparison:
    groups: source target
    by_specimen: result source target
    labelled: frame
    class_mix_distance: source target
    equal_mix: source target rng
  scanshift.analysis.conclusions:
    FAMILIES: null
    with_verdicts: tests family alpha
    conclude: findings alpha published
  scanshift.analysis.estimates:
    CELL: null
    DROPS: null
    MIN_CELLS: null
    thresholded_confidence: validation home away classes
    all_estimates: tables
    rank_measures: tables
  scanshift.analysis.layers:
    PROJECTED: null
    representation_shift: source target kind
    project_features: frames
    project_models: layers
  scanshift.analysis.matched:
    TOP: null
    SHARPENINGS: null
    drop_curve: home away
    agreement: index home away rng
    normalise: features
    retrieval: index first second rng
  scanshift.analysis.mmd:
    SHARE_RESAMPLES: null
    mmd_row: sides settings n_resamples rng
    compare_features: source target recoloured * settings n_resamples seed
  scanshift.analysis.notes:
    UNEQUAL_AREA: null
    FAR_TEMPLATE: null
    MAX_SEAM: null
    MAX_GLASS_DARKENING: null
    warnings: tables
  scanshift.analysis.pad:
    pad_scores: truth predicted units n_scanners rng
    scanner_scores: truth predicted scanners
  scanshift.analysis.performance:
    performance: home away classes rng
  scanshift.analysis.published:
    SCANNERS: null
    HINKE_2025: null
    published_cells: ''
  scanshift.analysis.ranking:
    QUERIES_A_STEP: null
    MAX_PROBE_PATCHES: null
    balanced_cells: frames cap seed
    robustness_index: patches k rng
    worst_f1: frames classes rng
    rank_encoder: frames classes settings seed
  scanshift.analysis.spread:
    REPEATED: null
    KEYS: null
    spread: repeats
  scanshift.analysis.summary:
    MEASURED: null
    MIN_MEASURED_LOSS: null
    MIN_ESTIMATED_LOSS: null
    MIN_UNITS: null
    CALIBRATE: null
    UNSURE: null
    REMEDIES: null
    pairs_needed: family_size alpha
    summary: tables alpha
  scanshift.cache:
    FOLDER: null
    cached: name files compute * key
  scanshift.calibration: {}
  scanshift.calibration.arms:
    HEAT_MAPS: null
    train_arm: index pixels weights folder device what * settings classes diagnoses scaling patches seed
    experiments: arm images
    score_arms: index images folders device * source cohort patches classes limits diagnoses seed
  scanshift.calibration.audit:
    KEYS: null
    Store: null
    audit_arms: images template test * cap n_resamples seed
  scanshift.calibration.augmentation:
    Augmentation: null
    Augmentation.__init__: strength flips device seed
  scanshift.calibration.cyclegan:
    AVERAGING: null
    History: null
    History.__init__: size side
    History.forward: fakes step rng
    CycleGan: null
    CycleGan.__init__: gan side
    CycleGan.optimisers: ''
    CycleGan.generator_losses: real
    CycleGan.step: real number optimisers device rng
  scanshift.calibration.evaluation:
    MIN_GAP: null
    MAX_BBSD_PATCHES: null
    auc_tables: scores classes target seed
    delong_rows: patients classes
    evaluate_arms: patches patients * source target arms classes draws n_resamples seed
  scanshift.calibration.inspection:
    EMBEDDED: null
    MIN_CAM_SIDE: null
    grad_cam: classifier patches device
    inspect_arms: index images test encoders models device * source target mmd cap n_resamples seed
  scanshift.calibration.networks:
    Block: null
    Block.forward: inputs
    Generator: null
    Generator.__init__: gan
    Generator.forward: images
    PatchGan: null
    PatchGan.__init__: gan
    PatchGan.forward: images real
    as_images: patches
    translate: generator patches device
    save_generator: generator folder
    load_generator: folder
  scanshift.calibration.patients:
    Scores: null
    FOLDER: null
    BINS: null
    HIDDEN: null
    REPLICATES: null
    TRAINING: null
    FOLDS: null
    by_patient: index logits
    patient_labels: index classes diagnoses
    histograms: logits
    fit_patient_network: scores labels classes seed
    patient_logits: network scores
    cross_fitted: own tested labels classes seed
  scanshift.calibration.sets:
    images_name: source arm
    template_name: target
  scanshift.calibration.stains:
    Recolour: null
    MAX_PATCHES: null
    PIXELS_A_PATCH: null
    MIN_DENSITY: null
    EXTREME: null
    sample_pixels: pixels rows
    reinhard: source template
    stain_basis: sample
    macenko: source template
    normaliser: name source template
  scanshift.calibration.translator:
    Site: null
    CHECKPOINT: null
    SAMPLES: null
    N_SAMPLES: null
    GLASS: null
    has_converged: reconstruction tolerance
    fit_translator: sites gan device seed folder fingerprint
    tile_effects: generator patches device
  scanshift.cli:
    workflow_root: ''
    snakemake_arguments: study given
    parser: ''
    main: arguments
  scanshift.columns:
    SHIFT_TABLES: null
    CALIBRATION_TABLES: null
    TABLES: null
    TEXT_COLUMNS: null
  scanshift.commands: {}
  scanshift.commands.compare:
    GATE: null
    SUM_TOLERANCE: null
    CLASS_PREFIX: null
    gate_status: tests
    compare: table out * kind source columns alpha n_resamples seed
  scanshift.commands.embeddings:
    REQUIRED: null
    ABOUT: null
    BOOKKEEPING: null
    MAX_CSV_BYTES: null
    Loaded: null
    load: path pattern cap
  scanshift.commands.predict:
    HEAT_MAP_SIDE: null
    geojson: cells scores classes origin
    predict: model files out * patient mpp mask keep_artefacts
  scanshift.demo: {}
  scanshift.demo.cohort:
    TILE: null
    SENSOR_NOISE: null
    write_pyramid: path pixels mpp * levels
    scan: tissue scanner rng
    generate: slides side coco_path
  scanshift.demo.scanners:
    Scanner: null
    Scanner.recolour: pixels
    SCANNERS: null
  scanshift.demo.tissue:
    GLASS: null
    HAEMATOXYLIN: null
    EOSIN: null
    Texture: null
    TEXTURES: null
    Section: null
    section: specimen side kinds
  scanshift.digests:
    SLUG: null
    digest: ''
    derive_seed: ''
    slug: name
    sha256: path
    stamp: path
  scanshift.download:
    TIMEOUT: null
    CHUNK: null
    ATTEMPTS: null
    download: record_url path
  scanshift.errors:
    MAX_LISTED: null
    InputError: null
    InputError.__init__: ''
    listing: names
  scanshift.hardware:
    Request: null
    count_gpus: ''
  scanshift.job:
    job: log_files
  scanshift.logs:
    log: null
    PROGRESS_SECONDS: null
    INPUT_ERROR_STATUS: null
    T: null
    logged: path
    progress: items what
  scanshift.maps:
    Area: null
    with_cells: image shown cells fills * outlined
  scanshift.models: {}
  scanshift.models.backbones:
    IMAGENET: null
    Preprocess: null
    Preprocess.__init__: description scaling
    Preprocess.forward: patches
    build_body: description
    vision_part: model
    Backbone: null
    Backbone.__init__: description scaling body
    Backbone.forward: patches
    Backbone.stages: ''
    Backbone.as_grid: activation
    Backbone.pool: activation
  scanshift.models.classifier:
    PROGRAM: null
    Stacked: null
    Stacked.__init__: copies n_in n_out
    Stacked.forward: inputs
    Stacked.keep: copy
    Exported: null
    Exported.__init__: path description
    Exported.forward: patches
    Classifier: null
    Classifier.__init__: description body restarts
    Classifier.classes: null
    Classifier.findings: null
    Classifier.forward: inputs
    Classifier.keep: restart
    mlp: n_in hidden classes restarts
    reference: encoder_folder model_folder
    save_classifier: classifier folder
    load_classifier: folder
    import_classifier: model study_classes patch_size folder
  scanshift.models.device:
    Device: null
    Device.is_cuda: null
    Device.autocast: ''
    Device.findings: job
    CPU: null
    first_free: names folder
    claim: request
  scanshift.models.discriminator:
    pad: frames settings device seed
  scanshift.models.encoding:
    MOMENT_PATCHES: null
    encode: encoder index pixels device what
    encode_recoloured: encoder index pixels device max_per_specimen
  scanshift.models.feeding:
    Inputs: null
    RESIDENT_SHARE: null
    Feeder: null
    Feeder.__init__: inputs device * resident
    Feeder.batches: steps
    Feeder.in_order: rows
  scanshift.models.inference:
    MAX_ACTIVATIONS: null
    to_device: network device
    outputs: network feeder rows what
    run: network inputs device rows what
    recording: network wanted
  scanshift.models.matched:
    score_matched: index pairs encoders models device * retrieve seed
  scanshift.models.prediction:
    predict: models index device * at_home
  scanshift.models.training:
    Augment: null
    Examples: null
    balanced_steps: labels rows batch_size rng
    fit: classifier examples settings device seed * what augment
    labelled_examples: inputs index classes what
    new_classifier: settings shape classes scaling weights seed
    save_trained: classifier history folder
  scanshift.models.weights:
    WEIGHTS: null
    DESCRIPTION: null
    save_tensors: tensors path
    read_tensors: path
    blaming: name
    with_overrides: description loading
    from_timm: name loading options
    fetch: encoder patch_size folder
    load_backbone: folder scaling
  scanshift.palette:
    COLOURS: null
    UNLABELLED: null
    class_colour: code
  scanshift.preflight: {}
  scanshift.preflight.check:
    FEATURE_BYTES: null
    NETWORK_BYTES: null
    check: study
    design: facts
    review: study
    disk_bytes: facts
    describe: facts
  scanshift.preflight.errors:
    find_errors: facts
  scanshift.preflight.facts:
    Facts: null
    Facts.__init__: study
    Facts.patches: null
    Facts.most_patches: slide patches
    Facts.mpp: scanner
    Facts.class_shares: slide
    Facts.class_counts: slides
  scanshift.preflight.init:
    SLIDE_SUFFIX: null
    FIELDS: null
    COLUMNS: null
    STUDY: null
    SHEET: null
    init: folder out pattern
  scanshift.preflight.probes:
    THREADS: null
    NAME_SEPARATOR: null
    Probe: null
    probe_study: study coco
  scanshift.preflight.warnings:
    CLASS_MIX: null
    FIELD_OF_VIEW: null
    find_warnings: facts
  scanshift.provenance:
    PACKAGES: null
    describe_weights: folder
    describe_store: digest_file
    record: config
  scanshift.report: {}
  scanshift.report.answer:
    MAX_NAMED: null
    answer: results
  scanshift.report.blocks:
    MAX_ROWS: null
    MISSING: null
    Row: null
    Results: null
    Results.config: null
    Results.pictured: kind
    Plot: null
    Table: null
    Code: null
    Warnings: null
    Block: null
    shown: value
    interval: column digits
    table: caption frame * folded
  scanshift.report.calibration:
    MEAN: null
    verdicts: results
    calibration: results
  scanshift.report.drawing:
    STYLE: null
    WIDTH: null
    MAX_PANELS: null
    MAX_LABELLED_CELLS: null
    Draw: null
    legend: figure names title
    heat_maps: frame value by * rows columns limits colours digits marked
    curves: frame x y hue by * style diagonal
    bars: frame x y hue by
    violins: frame x by
    decoded: jpeg
    pictures: frame by width
  scanshift.report.explanation:
    MAPS_A_MODEL: null
    MAX_OVERLAYS: null
    causes: results
    matched: results
    encoders: results
  scanshift.report.page:
    DPI: null
    PICTURE_COLUMNS: null
    SECTIONS: null
    write_report: tables pictures provenance path figures
  scanshift.report.performance:
    CELL: null
    METRIC_NAMES: null
    measured: results
    estimated: results
    summaries: results
  scanshift.report.record:
    SLIDES_A_SCANNER: null
    PARTS: null
    warnings: results
    quality: results
    settings: results
  scanshift.report.shift:
    STAR: null
    looks: results
    features: results
    outputs: results
  scanshift.sampling:
    cap_per_specimen: index cap
    subset: rows cap rng
  scanshift.slides: {}
  scanshift.slides.annotations:
    MAX_VERTICES: null
    MAX_COORDINATE: null
    UNNAMED: null
    SUFFIXES: null
    Shape: null
    Annotations: null
    Annotations.area: points
    Annotations.add: names parts
    read_annotations: path slide_file origin
    annotations_of: slide coco origin
  scanshift.slides.aperio:
    JPEG_2000: null
    MAX_ROUNDING: null
    AperioBackend: null
    AperioBackend.__init__: path
    AperioBackend.read: level x y width height
    AperioBackend.close: ''
  scanshift.slides.appearance:
    COLOUR: null
    METRICS: null
    REFERENCE_MEAN: null
    GREEN_FIRST: null
    REFERENCE_FACTOR: null
    NOISE: null
    MOMENT_REDUCTION: null
    grey: patch
    sharpness: image
    measure: patch
    measure_all: batches
    colour_moments: batches
    match_moments: batch mean covariance
  scanshift.slides.artefacts:
    MAX_STRETCH: null
    pen_share: patch
    artefact: patch limits
    read_mask: path slide_size
  scanshift.slides.backends:
    MAX_FLAT_PIXELS: null
    Image: null
    Backend: null
    Backend.read: level x y width height
    Backend.close: ''
    refuse_flat: width height
    OpenSlideBackend: null
    OpenSlideBackend.__init__: path
    OpenSlideBackend.read: level x y width height
    OpenSlideBackend.close: ''
    PillowBackend: null
    PillowBackend.__init__: path
    PillowBackend.read: level x y width height
    PillowBackend.close: ''
  scanshift.slides.colour:
    to_8_bit: pixels bits
    refuse_unused_range: brightest bits
    srgb_transform: profile
    on_white: pixels transform
  scanshift.slides.grid:
    MAX_CELLS: null
    Header: null
    positions: length extent
    grid: length extent
    is_precut: slide patches
    extent_of: slide patches
    patch_extent: reader patches
    with_scale: patches slides
  scanshift.slides.labels:
    NO_LABEL: null
    SLIVER: null
    class_regions: shapes classes
    covered_shares: region xs ys extent
    label_grid: regions xs ys extent min_share
  scanshift.slides.matching:
    PROBES: null
    OVERLAYS: null
    MAPS: null
    REGISTERED: null
    partners: fixed moving
    register: readers slides coco cells patches limit
    overlay: readers affine
    match: index fixed moving patches settings path
  scanshift.slides.nuclei:
    STAINS: null
    FEATURES: null
    GREY_LEVELS: null
    MIN_AREA: null
    MIN_STAIN: null
    Cutter: null
    segment: patch
    nuclear_features: patch nuclei
    given_nuclei: cells slides size
  scanshift.slides.pictures:
    SIDE: null
    SHOWN: null
    MAX_DRAWN_CELLS: null
    picture: kind image
    fitted: pixels side
    mosaic: rows side gap
    overview: tiling
    heat_map: thumbnail shown cells logits
    gallery: index pixels
  scanshift.slides.pixels:
    MAX_RUN_PIXELS: null
    READ_BYTES: null
    turned: patch turn
    read_patches: reader cells size
    write_header: stream shape
    array_file: path shape
    write_array: path shape batches
    write_pixels: path index cohort patches threads
    PixelStore: null
    PixelStore.__init__: ''
    PixelStore.batches: rows
  scanshift.slides.reader:
    LEVEL_SLACK: null
    MAX_ANISOTROPY: null
    BLOCK: null
    LANCZOS_RADIUS: null
    TIFF_MAGIC: null
    SlideReader: null
    SlideReader.__init__: path patches mpp
    SlideReader.level_for: downsample
    SlideReader.read_row: xs y extent size
    SlideReader.thumbnail: downsample area
    SlideReader.overview: side
  scanshift.slides.registration:
    IDENTITY: null
    FEATURE_SIDE: null
    STAINED: null
    DUST: null
    MAX_FEATURES: null
    MIN_INLIERS: null
    MIN_CORRELATION: null
    MAX_SKEW: null
    SNAP_PIXELS: null
    Registration: null
    apply: affine points
    fit_affine: fixed moving
    from_polygons: fixed moving
    normalised: image
    from_features: fixed moving
    cut: reader affine cell size
    offset: patch other
    refine: method affine cells patches moving
  scanshift.slides.scanning:
    MIN_USABLE: null
    Scan: null
    Scan.score: slides networks
  scanshift.slides.tiff:
    CACHE_BYTES: null
    MICRONS_IN: null
    MICRONS_IN_TIFF_UNIT: null
    JPEG: null
    TiffBackend: null
    TiffBackend.__init__: path
    TiffBackend.read: level x y width height
    TiffBackend.close: ''
  scanshift.slides.tiling:
    REASONS: null
    THUMBNAIL_PIXELS_A_PATCH: null
    THUMBNAIL_SIDES: null
    CLOSED_GAP: null
    OVERVIEWS: null
    Tiling: null
    Tiling.cells: classes
    tile_slide: reader patches classes annotations label * all_tissue
    tile_cohort: cohort patches classes * all_tissue threads
  scanshift.slides.tissue:
    FILL: null
    BLACK: null
    MIN_BACKGROUND: null
    MAX_BACKGROUND_TINT: null
    BRIGHTEST_SHARE: null
    background: thumbnail
    scanned_mask: thumbnail
    tissue_mask: thumbnail threshold gap
    mask_shares: mask scale xs ys extent
  scanshift.spreadsheets:
    DELIMITERS: null
    MAX_TITLE_ROWS: null
    FORMULA_START: null
    defuse: text
    restore: text
    column_name: cell
    Layout: null
    read_text: path max_bytes
    find_header: text required path
  scanshift.stats:
    DeLongResult: null
    PermutationResult: null
    chi2_test: null
    delong_test: null
    holm: null
    ks_test: null
    mmd_test: null
    rank_sum_test: null
  scanshift.stats.classification:
    CALIBRATION_BINS: null
    log_odds: logits
    confusions: truth predicted n_classes blocks weights
    confusion: truth predicted n_classes
    balanced_scores: matrices
    aucs: scores truth k blocks weights * balanced
    roc_curve: scores truth k points
    calibration_error: logits truth
  scanshift.stats.delong:
    DeLongResult: null
    delong_test: positive scores_a scores_b
  scanshift.stats.design:
    Rng: null
    BATCH_ELEMENTS: null
    count_arrangements: pairs only_x only_y
    smallest_p: pairs only_x only_y
    Design: null
    Design.of: n_x n_y groups_x groups_y
    Design.n_blocks: null
    Design.n_units: null
    Design.sizes: null
    Design.observed: null
    Design.units: null
    Design.every_arrangement: ''
    Design.random_arrangements: count rng
    Design.bootstrap_weights: count rng
  scanshift.stats.distances:
    wasserstein: x y
    circular_wasserstein: x y
    circular_mean: turns
    unwrap: turns centre
  scanshift.stats.intervals:
    N_BOOTSTRAP: null
    resample_units: units rng
    with_observed: weights
    estimate: values n_units
    mean_estimate: values units rng
    share_estimate: hits units rng
    columns: name values
  scanshift.stats.mmd:
    KernelWidth: null
    TILE: null
    MEDIAN_POINTS: null
    MAX_SUMMED_BLOCKS: null
    principal_components: points n_components
    Kernel: null
    Kernel.__init__: x y * n_components kernel_width
    Kernel.block_sums: design
    Kernel.test: groups_x groups_y * n_resamples rng
    Kernel.interval: groups_x groups_y
    mmd_test: x y * groups_x groups_y n_resamples rng n_components kernel_width
  scanshift.stats.permutation:
    Statistic: null
    TIE_TOLERANCE: null
    PermutationResult: null
    PermutationResult.null_q95: null
    permute: statistic design n_resamples rng
    as_samples: x y * least
  scanshift.stats.univariate:
    STEP_ELEMENTS: null
    ks_test: x y * groups_x groups_y n_resamples rng
    chi2_test: x y * groups_x groups_y n_resamples rng
    rank_sum_test: x y * groups_x groups_y n_resamples rng
    midranks: values
  scanshift.stats.verdicts:
    SHIFT: null
    NO_EVIDENCE: null
    TOO_FEW: null
    holm: pvalues
    verdict: p_adjusted p_floor family_size alpha
  scanshift.storage:
    FORMAT: null
    Findings: null
    whole: path
    write_json: path content
    read_json: path
    merge: parts
    tagged: findings
    note: text * warning
    write_frame: path frame
    read_frame: path columns
  scanshift.study: {}
  scanshift.study.calibration:
    Arm: null
    Weight: null
    GAN_ARMS: null
    BASELINES: null
    LOSSES: null
    Gan: null
    Classifier: null
    Filter: null
    Calibration: null
  scanshift.study.coco:
    MAX_ANNOTATION_BYTES: null
    Coco: null
    load_json: path
    by_image: content path
    image_digests: path
    ImageNames: null
    ImageNames.__init__: names
    ImageNames.find: file
  scanshift.study.cohort:
    Cohort: null
    slide_stamps: slide
    class_of: classes
  scanshift.study.config:
    POOLED: null
    Seed: null
    Bbsd: null
    Mmd: null
    Pad: null
    Matching: null
    Cause: null
    Ranking: null
    Compute: null
    Cluster: null
    Synthetic: null
    Config: null
  scanshift.study.config_files:
    MAX_CONFIG_BYTES: null
    DEFAULT_ENCODERS: null
    SYNTHETIC_FOLDER: null
    WEIGHT_SUFFIXES: null
    COLLECTIONS: null
    TextLoader: null
    TextLoader.construct_mapping: node deep
    read_yaml: path
    absolute: path base
    merge_layers: files overrides
    model_in: annotation
    validate: given origin
  scanshift.study.plan:
    MIN_PAD_UNITS: null
    Study: null
    Study.__init__: config sheet
    Study.cohort: scanner slides
    Study.labelled: slides
    Study.megabytes: scanner
    Study.diagnoses: slides
    Study.units: scanner split
    Study.classes: null
    Study.trainable: null
    Study.models_of: source
    Study.sources: null
    Study.pooled_model: null
    Study.too_few_for_pad: null
    Study.extractors: null
    Study.matched_pairs: null
    Study.calibration_slides: role scanner
    Study.calibration_cohort: role scanner
    Study.calibrates_a_model: null
    Study.arms: target
    load_study: files overrides
  scanshift.study.reference:
    SCHEMA: null
    README: null
    MARK: null
    generated: root
  scanshift.study.settings:
    Count: null
    Positive: null
    Share: null
    Name: null
    OneOrMore: null
    Names: null
    Classes: null
    Settings: null
    Patches: null
    Loading: null
    Encoder: null
    Training: null
    Trainable: null
    Trainable.backbone: null
    Model: null
    Model.exported: null
  scanshift.study.sheet:
    REQUIRED: null
    FILE_COLUMNS: null
    OPTIONAL: null
    MAX_SHEET_BYTES: null
    MAX_SCANNERS: null
    PLAUSIBLE_MPP: null
    Row: null
    Slide: null
    Sheet: null
    patient_unit: patient
    read_sheet: path * folder split_seed
    refuse_many_scanners: scanners path
  scanshift.study.splits:
    SHARES: null
    SPELLINGS: null
    hashed_split: unit seed
    stratified_splits: strata seed shares
  scanshift.tables:
    Tables: null
    Layers: null
    ALL: null
    with_matrix: frame prefix values
    matrix: frame prefix
    class_codes: labels classes
    select: frame
    by_scanner: frames
    off_diagonal: frame
    both_ways: frame
    as_table: name rows
    as_tables: findings names
    write_tables: tables folder
    write_table: name table path
    read_tables: paths
    write_layers: path layers
    read_layers: path
  scanshift.versions:
    STAGES: null
