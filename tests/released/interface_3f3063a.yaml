# What commit 3f3063a released. A function stands with its parameters.
config_keys:
- acceptance
- acceptance.looks
- acceptance.max_changed
- acceptance.max_changed_per_call
- acceptance.max_loss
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
- calibration.classifier.pooling
- calibration.classifier.preset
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
- cause.max_patches
- cause.max_per_specimen
- classes
- cluster
- cluster.account
- cluster.constraint
- cluster.gpu_constraint
- cluster.gpu_partition
- cluster.gpu_qos
- cluster.gpu_type
- cluster.gres
- cluster.max_runtime
- cluster.partition
- cluster.qos
- compute
- compute.gpu
- compute.precision
- compute.slides_per_shard
- compute.threads
- compute.warm_start
- correction
- correction.enabled
- correction.levels
- correction.unpaired
- damaged_slides
- download
- encoders
- encoders.NAME.architecture
- encoders.NAME.factory
- encoders.NAME.input_size
- encoders.NAME.mean
- encoders.NAME.options
- encoders.NAME.pooling
- encoders.NAME.preset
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
- models.NAME.bag_size
- models.NAME.batch_size
- models.NAME.checkpoint
- models.NAME.classes
- models.NAME.cutoff
- models.NAME.encoder
- models.NAME.epochs
- models.NAME.factory
- models.NAME.hidden
- models.NAME.input_size
- models.NAME.learning_rate
- models.NAME.level
- models.NAME.mean
- models.NAME.network
- models.NAME.options
- models.NAME.output
- models.NAME.pooling
- models.NAME.preset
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
- reference
- seed
- slides
- split_seed
- synthetic
- synthetic.imitation
- synthetic.side
flags:
  example:
  - --help
  - --out
  - -h
  - kind
  - kind features
  - kind scores
  - kind slides
  plan:
  - --expected-changed
  - --expected-changed-positive
  - --expected-loss
  - --help
  - --looks
  - --max-changed
  - --max-changed-per-call
  - --max-loss
  - --positive-share
  - --power
  - --sensitivity
  - --specificity
  - -h
  accept:
  - --aggregate
  - --aggregate max
  - --aggregate mean
  - --beyond-repeats
  - --classes
  - --cutoff
  - --factory
  - --help
  - --looks
  - --max-changed
  - --max-changed-per-call
  - --max-loss
  - --missing
  - --missing failed
  - --missing not-scanned
  - --model
  - --name
  - --other-cases
  - --out
  - --output
  - --output logits
  - --output probabilities
  - --output score
  - --positive
  - --reference
  - --score
  - --target
  - --tolerance
  - -h
  - table
  correct:
  - --aggregate
  - --aggregate max
  - --aggregate mean
  - --beyond-repeats
  - --classes
  - --cutoff
  - --factory
  - --help
  - --looks
  - --max-changed
  - --max-changed-per-call
  - --max-loss
  - --method
  - --missing
  - --missing failed
  - --missing not-scanned
  - --model
  - --name
  - --other-cases
  - --out
  - --output
  - --output logits
  - --output probabilities
  - --output score
  - --positive
  - --reference
  - --score
  - --seed
  - --target
  - --tolerance
  - -h
  - table
  apply:
  - --compression
  - --compression jpeg
  - --compression lossless
  - --help
  - --mpp
  - --out
  - --scanner
  - --score
  - -h
  - correction
  - inputs
  monitor:
  - --aggregate
  - --aggregate max
  - --aggregate mean
  - --baseline-from
  - --baseline-until
  - --columns
  - --date-order
  - --date-order dmy
  - --date-order mdy
  - --date-order ymd
  - --false-alarm
  - --help
  - --horizon
  - --missing
  - --missing failed
  - --missing not-scanned
  - --out
  - --positive
  - --scanner
  - --score
  - -h
  - table
  presets:
  - --help
  - -h
  init:
  - --checkpoint
  - --classes
  - --cutoff
  - --features
  - --help
  - --mean
  - --network
  - --out
  - --pattern
  - --reference
  - --std
  - -h
  - folder
  check:
  - --help
  - -h
  - study
  run:
  - --help
  - --out
  - -h
  - arguments
  - study
  cache:
  - --free
  - --help
  - --out
  - -h
  - study
  compare:
  - --alpha
  - --columns
  - --cutoff
  - --gate
  - --help
  - --kind
  - --kind auto
  - --kind embeddings
  - --kind probabilities
  - --looks
  - --match
  - --max-changed
  - --max-changed-per-call
  - --max-loss
  - --n-resamples
  - --out
  - --positive
  - --seed
  - --source
  - -h
  - table
  predict:
  - --correction
  - --cutoff
  - --help
  - --keep-artefacts
  - --mask
  - --mpp
  - --out
  - --patient
  - --scanner
  - -h
  - model
  - slides
rules:
- accept
- aggregate
- all
- attach_filter
- audit_arms
- bbsd
- compare_appearance
- correct
- download_slide
- download_weights
- encode
- encode_pooled
- encode_sample
- encode_tissue
- evaluate_arms
- features
- find_causes
- fit_translator
- generate_cohort
- import_model
- import_slide_model
- inspect_arms
- judge_slides
- map_attention
- match
- match_pixels
- measure_appearance
- mmd
- normalise
- pad
- pixels
- pixels_calibration
- predict
- predict_slides
- project
- rank_encoder
- read_features
- record_provenance
- render_report
- review_design
- score_arms
- score_matched
- summarise_seeds
- tables
- tile
- tile_calibration
- tile_tissue
- train
- train_arm
- train_pooled
- train_slide_model
- translate
columns:
  summary: model source target verdict loss loss_low loss_high loss_kind harmed cause next_step step harm decision changed
    changed_low changed_high worst_class class_loss class_loss_low class_loss_high n_units
  performance: model source target accuracy f1 auc accuracy_low accuracy_high f1_low f1_high auc_low auc_high plain_accuracy
    plain_accuracy_low plain_accuracy_high accuracy_drop accuracy_drop_low accuracy_drop_high f1_drop f1_drop_low f1_drop_high
    auc_drop auc_drop_low auc_drop_high plain_accuracy_drop plain_accuracy_drop_low plain_accuracy_drop_high calibration_error
    invertible n_patches n_units
  class_losses: model source target class source_recall target_recall loss loss_low loss_high n_units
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
  estimates: model source target method estimate estimated_drop truth error
  shift_measures: measure spearman spearman_f1 cells
  source_centric: metric model scanner mean cv
  target_centric: metric model scanner mean cv
  correlations: metric source model_a model_b pearson spearman
  published: metric model source target published ours
  slide_scores: model source target class specimen unit path label score n_patches
  mmd: encoder source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired n_source_only
    n_target_only distance_low distance_high
  mmd_equal_mix: encoder source target distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired
    n_source_only n_target_only
  pad: extractor kind source target pad pad_low pad_high error macro_f1 fnr_sd n_patches n_units
  pad_scanners: extractor scanner fnr fdr f1
  layers: kind network source target depth layer distance relative
  projections: kind network source scanner label x y
  ranking: encoder robustness_index robustness_index_low robustness_index_high worst_f1 worst_f1_low worst_f1_high mmd mmd_low
    mmd_high pad pad_low pad_high top1 top1_low top1_high worst_source worst_target
  appearance: scanner class metric mean sd
  appearance_patches: scanner class metric value
  appearance_tests: source target class metric wasserstein difference p_patch p_specimen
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
  model_causes: model source target cause n_patches n_units n_changed removed_by_colour removed_by_sharpness removed_by_scale
    removed_by_orientation removed_together
  slides: scanner path specimen unit split width height mpp icc annotated skipped_shapes kept background unlabelled over_cap
    decoder interpolated
  quality: scanner path flag
  design: scanner slides specimens units shared_units train val test mpp icc
  notes: level text
  damaged: scanner path specimen unit split reason
  acceptance: model source target verdict n_units changed changed_low changed_high more_needed design next_step level n_cases
    n_changed n_failed n_reference_units cutoff tolerance looks repeats_changed
  acceptance_criteria: model source target criterion call estimate low high margin n_units verdict
  acceptance_measures: model source target measure scanner call estimate low high
  acceptance_scores: model source target reference_score new_score changed
  changed_calls: model source target specimen reference_score new_score reference_call new_call unit label n_changed n_cases
  left_out: model source target specimen reason
  corrections: model source target method changed changed_low changed_high verdict chosen acts_on distance sensitivity specificity
  correction_choices: model source target method changed changed_low changed_high verdict outcome changed_before verdict_before
    paired level n_units looks reference_sensitivity reference_specificity folder command example model_folder
  correction_criteria: model source target criterion call estimate low high margin n_units verdict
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
  alarms: scanner date signal finding change_date end_date n_cases shift controls control_shift control_shift_low control_shift_high
  monitored: scanner finding reason first_date last_date n_baseline n_cases n_since n_controls n_control_scans grouping n_groups
    day_share detectable
  control_charts: scanner signal date n_cases shift statistic limit
names:
  scanshift: {}
  scanshift.acceptance_terms:
    Decision: null
    Design: null
    Step: null
    Kind: null
    Measure: null
    LeftOut: null
  scanshift.analysis: {}
  scanshift.analysis.acceptance:
    Cases: null
    acceptance_findings: cases rules * model source target
    call_names: rules classes n_calls
    cases_of: null
    judge: cases rules
    MAX_POINTS: null
    PERCENTILES: null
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
    moments: frame metrics
    patch_values: frame metrics
    contrasts: sets metrics n_resamples seed
    compare_scanners: sets metrics n_resamples seed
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
    hard: home away n_resamples rng cutoff
    compare_outputs: home away classes * draws n_resamples seed cutoff
    compare_models: home away classes * draws n_resamples seed cutoffs
  scanshift.analysis.calls:
    scores_of: logits cutoff
    scores_in: frame cutoff
    calls_in: frame cutoff
    centred: logits cutoff
  scanshift.analysis.cases:
    HELD_OUT: null
    Cases: null
    targets_of: table reference
    cases_of: table reference target * other_cases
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
    features_of: frame values
    labelled: frame
    class_mix_distance: source target
    equal_mix: source target rng
  scanshift.analysis.conclusions:
    FAMILIES: null
    with_verdicts: tests family alpha
    conclude: findings alpha published
  scanshift.analysis.devices:
    require_one_precision: jobs
    device_warnings: jobs
  scanshift.analysis.estimates:
    CELL: null
    DROPS: null
    MIN_CELLS: null
    thresholded_confidence: validation home away classes cutoff
    all_estimates: tables
    rank_measures: tables
  scanshift.analysis.harm:
    MIN_MEASURED_LOSS: null
    MIN_CLASS_LOSS: null
    MIN_ESTIMATED_LOSS: null
    LARGE_LOSS: null
    MIN_UNITS: null
    REMEDIES: null
    NEED_TRAINING: null
    is_shown: loss
    Evidence: null
    Evidence.decided: decision
    Evidence.is_held_up_by: step
    Evidence.rescanned: null
    Evidence.correctable: null
    Evidence.labels_show_a_loss: null
    Evidence.labels_point_to: size
    Evidence.many_calls_changed: null
    Evidence.rules_out_a_loss: null
    harm_of: evidence
    next_step_of: evidence
  scanshift.analysis.layers:
    PROJECTED: null
    representation_shift: source target kind
    project_features: frames values
    project_models: layers
  scanshift.analysis.matched:
    TOP: null
    SHARPENINGS: null
    drop_curve: home away
    agreement: index home away rng cutoff
    normalise: features
    retrieval: index first second rng
  scanshift.analysis.mmd:
    SHARE_RESAMPLES: null
    mmd_row: sides settings n_resamples rng values
    compare_features: source target recoloured * settings n_resamples seed values
  scanshift.analysis.notes:
    UNEQUAL_AREA: null
    FAR_TEMPLATE: null
    MAX_SEAM: null
    MAX_GLASS_DARKENING: null
    warnings: tables
  scanshift.analysis.pad:
    pad_scores: truth predicted units n_scanners rng
    scanner_scores: truth predicted scanners
  scanshift.analysis.patch_acceptance:
    PatchOutputs: null
    PatchOutputs.matched_of: model
    cases_of_model: outputs model judged per_specimen
    judge_patch_models: outputs models margins per_specimen seed
  scanshift.analysis.performance:
    NO_LOSS: null
    Tested: null
    Tested.of: frame classes cutoff
    Tested.matrices: blocks weights
    Tested.scores: blocks weights
    Tested.recall_by_unit: k
    performance: home away classes rng cutoff
  scanshift.analysis.published:
    SCANNERS: null
    HINKE_2025: null
    published_cells: ''
  scanshift.analysis.ranking:
    QUERIES_A_STEP: null
    MAX_PROBE_PATCHES: null
    balanced_cells: frames cap seed
    robustness_index: patches k rng values
    worst_f1: frames classes rng values
    rank_encoder: frames classes settings seed values
  scanshift.analysis.reach:
    DESIGN: null
    lacks_resamples: tests alpha
    out_of_reach: tests alpha n_resamples
  scanshift.analysis.rescans:
    ABOUT: null
    NO_SCANS: null
    paired_cases: reference new classes cutoff * patches
    left_out: on_reference on_new
    other_cases: reference new classes cutoff scanned * patches
    slide_cases: reference new classes cutoff scanned
    unmatched_paths: registrations
    patch_cases: matched reference classes cutoff scanned per_specimen failed_paths
  scanshift.analysis.spread:
    REPEATED: null
    KEYS: null
    spread: repeats
  scanshift.analysis.summary:
    MEASURED: null
    MIN_ESTIMATED_LOSS: null
    MIN_MEASURED_LOSS: null
    MIN_UNITS: null
    pairs_needed: family_size alpha
    summary: tables alpha
    CALIBRATE: null
    UNSURE: null
    REMEDIES: null
    ESTIMATORS: null
    BY_CELL: null
    Cell: null
    Rows: null
  scanshift.analysis.table_rescans:
    IMAGE_COLUMN: null
    PLACE_COLUMNS: null
    MIN_CORRELATION: null
    MIN_SPARE_ROWS: null
    Scans: null
    Scans.keys: rows columns
    Scans.partners: columns
    judge_table: scans classes rules move * match assumed_cutoff
  scanshift.analysis.undoing:
    Undone: null
    MIN_CHANGED: null
    MIN_REMOVED: null
    MAX_CHANCE: null
    CORRECTIONS: null
    View: null
    Rescans: null
    Rescans.__init__: frames fitting
    Rescans.as_scanned: side
    Rescans.undone: side undone
    Rescans.pixels: view
    find_cause: differences changed
  scanshift.cache:
    FOLDER: null
    cached: name files compute * key folder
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
    CycleGan.critics: null
    CycleGan.optimisers: ''
    CycleGan.generator_losses: real
    CycleGan.step: real number optimisers device rng
  scanshift.calibration.deployment:
    attach_filter: trained limits folder
  scanshift.calibration.evaluation:
    CHANCE: null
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
    METHODS: null
    normaliser: name source template
    Normaliser: null
    Normaliser.__init__: name
    Normaliser.fit: source template
    Normaliser.transform: patches
  scanshift.calibration.translation:
    Site: null
    Translation: null
    Translation.fit: source template
    Translation.transform: patches
  scanshift.calibration.translator:
    CHECKPOINT: null
    SAMPLES: null
    REVERSE: null
    CHECKPOINT_FORMAT: null
    N_SAMPLES: null
    GLASS: null
    has_converged: reconstruction tolerance
    Translator: null
    Translator.__init__: gan device seed folder fingerprint
    Translator.fit: source template
    Translator.transform: patches
    Translator.save: folder
    fit_translator: sites gan device seed folder fingerprint
    tile_effects: generator patches device
  scanshift.cli:
    InputError: null
    main: arguments
    parser: ''
    snakemake_arguments: null
    workflow_root: null
    COMMANDS: null
  scanshift.columns:
    RowT: null
    UndeclaredError: null
    UndeclaredError.__init__: what name known
    Column: null
    Column.is_text: null
    declared: row
    rows_of: group
    tables_of: group
    ATTACHMENTS: null
    TABLES: null
    SHIFT_TABLES: null
    CALIBRATION_TABLES: null
    ALL_COLUMNS: null
    TEXT_COLUMNS: null
    columns_of: table
    text_columns: table
    check_columns: table names
    narrowed: row values
  scanshift.commands: {}
  scanshift.commands.accept:
    EXIT_STATUS: null
    USED_PACKAGES: null
    Outcome: null
    Outcome.verdict: null
    Outcome.exit_status: null
    require_calls: table rules
    accept: table out * reference targets name model factory output classes score positive aggregate missing other_cases inputs
      warnings
  scanshift.commands.apply:
    TABLE_SUFFIXES: null
    OME_SUFFIX: null
    Task: null
    apply: correction inputs out * scanner score mpp compression
  scanshift.commands.cache:
    LOCKS: null
    Holdings: null
    survey: study_file scripts
    describe: holdings
    free: holdings
  scanshift.commands.compare:
    GATE: null
    ASSUMED_CUTOFF: null
    gate_status: tests
    compare: table out * kind source columns alpha n_resamples seed positive match
  scanshift.commands.correct:
    FOLDER: null
    MODEL_SCORES: null
    TERMINAL_WIDTH: null
    Corrected: null
    correct: table out * reference targets name model factory output classes score positive aggregate missing other_cases
      methods seed
  scanshift.commands.embeddings:
    ABOUT: null
    BOOKKEEPING: null
    MAX_CSV_BYTES: null
    REQUIRED: null
    Loaded: null
    load: path pattern cap
  scanshift.commands.monitor:
    ALARM: null
    NOT_WATCHED: null
    FALSE_ALARMS: null
    HORIZONS: null
    Monitoring: null
    Monitoring.exit_status: null
    monitor: table out * baseline_until baseline_from scanners false_alarm horizon
  scanshift.commands.new_slides:
    encoder_of: description folder
    require_scale: slide patches
  scanshift.commands.plan:
    describe_rescans: expected_changed positive_share expected_changed_positive
    describe_labelled: sensitivity specificity positive_share
  scanshift.commands.predict:
    HEAT_MAP_SIDE: null
    geojson: cells scores classes origin
    predict: model files out * patient mpp mask keep_artefacts cutoff correction scanner
  scanshift.commands.predict_slides:
    MAP_SIDE: null
    ALL_TISSUE: null
    SQUARE: null
    predict_slide_level: model folder slides out cutoff device use
  scanshift.commands.publishing:
    OUTPUTS: null
    require_own_folder: out command
    digests_of: source
    publish: tables provenance out * sections title pictures
  scanshift.correction: {}
  scanshift.correction.bag_pairs:
    MIN_MATCHED: null
    MIN_CORRELATION: null
    Bag: null
    BagOf: null
    paired_rows: new reference cap
    feature_sample: cases new reference
  scanshift.correction.bag_rescoring:
    Reencode: null
    reencoder: encoder patches device
    BagOutputs: null
    BagOutputs.__init__: models bags reencode device
    BagOutputs.rescorer: model specimens as_scores
  scanshift.correction.base:
    State: null
    Level: null
    Correction: null
    Correction.__init__: state
    Correction.suited_to: new reference
    Correction.fit: new reference * paired groups
    Correction.learn: new reference paired groups
    Correction.transform: new
    NoCorrection: null
    NoCorrection.transform: new
  scanshift.correction.candidates:
    Units: null
    among: units wanted
    Sample: null
    Sample.paired: null
    Sample.without: held_out
    Candidate: null
    Candidate.__init__: correction sample * never_on
    Candidate.fitted_without: held_out
    Candidate.fitted_on_all: ''
    candidates_for: samples ready * never_on
  scanshift.correction.cells:
    DIGITS: null
    PARQUET: null
    WORKBOOK: null
    Changes: null
    copy_with_changes: path out changes required
  scanshift.correction.colour:
    NODES: null
    BLOCK: null
    CENTRE: null
    TOWARDS_IDENTITY: null
    TOWARDS_AFFINE: null
    NOISE: null
    TONE_QUANTILES: null
    lattice: nodes
    as_table: colours
    look_up: table pixels
    fit_polynomial: new reference degree
    least_change: own wanted
    fit_moments: new reference * tone_curves
    between_profiles: new reference
    cube_text: table
  scanshift.correction.features:
    MAX_ROWS: null
    TUNING_FOLDS: null
    PENALTIES: null
    UNTUNED_PENALTY: null
    MeanShift: null
    MeanShift.learn: new reference paired groups
    MeanShift.transform: new
    Ridge: null
    Ridge.learn: new reference paired groups
    Ridge.transform: new
  scanshift.correction.folder:
    FORMAT: null
    MANIFEST: null
    NOT_WEIGHTS: null
    Origin: null
    Fit: null
    Manifest: null
    model_digest: model
    state_file: folder scanner
    cube_file: folder scanner
    require_replaceable: folder
    save_corrections: folder origin fits
    StoredCorrections: null
    StoredCorrections.scanner: named
    StoredCorrections.check_encoder: path n_features encoder
    StoredCorrections.check_device: scanner path device
    StoredCorrections.cautions: scanner
    load_corrections: folder
  scanshift.correction.generator:
    WEIGHT_PREFIX: null
    WINDOWS: null
    ReverseGenerator: null
    ReverseGenerator.from_folder: folder patch_size
    ReverseGenerator.network: null
    ReverseGenerator.transform: new
    ReverseGenerator.margin: null
    ReverseGenerator.transform_tile: padded
  scanshift.correction.in_study:
    NOT_PAIRED: null
    correct_scanner: job device folder
  scanshift.correction.in_use:
    SMALLEST_PROBABILITY: null
    SAME_SCALE: null
    InUse: null
    InUse.check: path
    InUse.before: network device
    InUse.features: features
    InUse.maps_scores: null
    InUse.scores: scores classes
    InUse.logits: logits classes
    put_in_use: folder scanner model about
  scanshift.correction.marks:
    SOFTWARE: null
    ATTRIBUTE: null
    is_corrected: path
    require_uncorrected: path
  scanshift.correction.materials:
    UNPAIRED_PER_SPECIMEN: null
    Materials: null
    Materials.__init__: job device scratch
    Materials.scans: null
    Materials.tested: null
    Materials.candidates: encoder slides
  scanshift.correction.module:
    ColourTable: null
    ColourTable.__init__: table
    ColourTable.interpolated: levels
    ColourTable.forward: levels
    Filter: null
    Filter.__init__: kernels
    Filter.forward: levels
    Translate: null
    Translate.__init__: generator
    Translate.forward: levels
    PixelModule: null
    PixelModule.__init__: correction
    PixelModule.forward: patches
    in_front_of: network correction where
  scanshift.correction.pictures:
    PATCHES: null
    corrected_patches: scans trials
  scanshift.correction.pixels:
    MAX_PIXELS: null
    MIN_PATCHES: null
    MAX_SIDE: null
    patches_to_fit: side
    PixelCorrection: null
    PixelCorrection.transform: new
    PixelCorrection.margin: null
    PixelCorrection.transform_tile: padded
    PixelCorrection.zoomed: zoom
    IccProfile: null
    IccProfile.between: new reference
    AffineColour: null
    AffineColour.learn: new reference paired groups
    CubicColour: null
    CubicColour.learn: new reference paired groups
    Spectrum: null
    Spectrum.learn: new reference paired groups
    ColourAndSpectrum: null
    ColourAndSpectrum.learn: new reference paired groups
  scanshift.correction.registry:
    CORRECTIONS: null
  scanshift.correction.rescoring:
    Behind: null
    behind_pixels: network side device
    Encodings: null
    Encodings.__init__: name encoder side device
    patch_rescorer: behind as_scores
  scanshift.correction.scanners:
    devices_of: cohort
    by_profiles: new reference
  scanshift.correction.scans:
    ENOUGH_SPARE: null
    MAX_KEPT_PATCHES: null
    Side: null
    Side.units: null
    Side.tested: null
    Side.spread: count
    Side.encoded: name encoder device
    matched_sides: index pairs
    Scans: null
    Scans.__init__: new reference * paired levels ready
    Scans.never_on: null
    Scans.folds: null
    Scans.of_pixels: null
    Scans.of_features: name encoder device
  scanshift.correction.score_tables:
    REQUIRED: null
    corrected_rows: correction origin values scans
    require_level: stored scanner level path
    scanners_to_correct: stored present only path
    correct_table: frame path out stored * scanner score
  scanshift.correction.scores:
    MAX_KNOTS: null
    CASES_A_KNOT: null
    TINY: null
    ScoreMap: null
    ScoreMap.suited_to: new reference
    ScoreMap.learn: new reference paired groups
    ScoreMap.transform: new
    ScoreMap.learn_map: new reference
    ScoreMap.map: values
    Line: null
    Line.learn_map: new reference
    Line.map: values
    QuantileMap: null
    QuantileMap.learn_map: new reference
    QuantileMap.map: values
  scanshift.correction.selection:
    FOLDS: null
    FEWEST_FOLDS: null
    MIN_PATIENTS: null
    NONE: null
    Attempt: null
    Rescorer: null
    Choice: null
    assign_folds: units folds seed
    simplest_of_the_best: losses
    choose_on_rescans: candidates new units changed * rescore folds seed
    distribution_distance: a b
    choose_on_other_cases: candidates new units reference reference_units * rescore seed
  scanshift.correction.sheets:
    FeatureSheet: null
    FeatureSheet.__init__: sheet
    FeatureSheet.encoder: ''
    FeatureSheet.candidates: cases reference target
    FeatureSheet.rescorer: cases reference target
  scanshift.correction.slide_files:
    TILE: null
    HALF: null
    TILES_AT_ONCE: null
    MAX_ZOOM: null
    COMPRESSIONS: null
    DEVICE_PROPERTIES: null
    Size: null
    device_of: path
    write_pyramid: path tiles size mpp * about compression
    correct_slide: path out correction origin * mpp compression threads
  scanshift.correction.spectrum:
    RADIUS: null
    BANDS: null
    MAX_GAIN: null
    LOW_BANDS: null
    ROUNDING_POWER: null
    GRID: null
    TO_LUMA_CHROMA: null
    TO_RGB: null
    fit_kernels: new reference
    fit_mixing_kernels: new reference
    rescaled: kernels zoom
    convolve: kernels image
  scanshift.correction.trial:
    UNPAIRED: null
    Trial: null
    Trial.winner: null
    Trial.verdict: null
    Trial.outcome: null
    Trial.loss: method
    Trial.fit: devices
    Trial.findings: '* model source target stored'
    is_worth_trying: cases rules
    try_corrections: cases rules others * rescore methods folds seed
  scanshift.demo: {}
  scanshift.demo.cohort:
    TILE: null
    SENSOR_NOISE: null
    write_pyramid: path pixels mpp * levels
    scan: tissue scanner rng * affine_only
    generate: slides side coco_path * affine_only
  scanshift.demo.examples:
    CASES: null
    PATCHES: null
    FEATURES: null
    LESION_PATCHES: null
    LESION_SIGNAL: null
    RESCAN_NOISE: null
    PATCH_SIDE: null
    SPECIMENS: null
    SLIDE_SIDE: null
    IMITATED: null
    write_features: folder
    write_model: path
    write_slides: folder
  scanshift.demo.rendering:
    PIVOT: null
    SHARPENING_SIGMA: null
    CHROMA: null
    sharpen: image amount
    bend_tones: image gammas
    saturate_by_hue: image swing peak
    through_jpeg: pixels quality
  scanshift.demo.routine:
    START: null
    OfDay: null
    routine: rng per_day * drift prevalence day_effect batch_effect batch_days controls control_every features
    as_table: scans scanner
  scanshift.demo.scanners:
    Scanner: null
    Scanner.recolour: pixels
    Scanner.imitate: pixels rng
    SCANNERS: null
  scanshift.demo.scores:
    PATIENTS: null
    POSITIVE_SHARE: null
    SECOND_SLIDE_SHARE: null
    RESCAN_NOISE: null
    UPDATE_DAY: null
    TABLES: null
    rescans: gain offset seed
    routine_scores: seed
    write_examples: folder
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
  scanshift.encoded:
    PLACE: null
    Listed: null
    Shards: null
    Shards.index: null
    Shards.shards: null
    Shards.encoder: null
    places_digest: cells
    EncodedPatches: null
    EncodedPatches.__init__: files cache
    EncodedPatches.read: rows
    EncodedPatches.devices: ''
  scanshift.errors:
    MAX_LISTED: null
    InputError: null
    InputError.__init__: ''
    UnreadableSlide: null
    DamagedSlides: null
    listing: names
  scanshift.failures:
    LOGS: null
    MARK: null
    errors_since: start
  scanshift.freshness:
    FOLDER: null
  scanshift.freshness.files:
    BLOCK: null
    BLOCKS: null
    WHOLE: null
    ABSENT: null
    LEDGER: null
    Entry: null
    sample: path
    Ledger: null
    Ledger.__init__: home
    Ledger.identity: path
    Ledger.save: ''
    Ledger.save_if_moved: ''
    ledger: ''
    identity: path
  scanshift.freshness.owner:
    RESULTS: null
    OWNER: null
    EARLIER: null
    KEPT: null
    name_of: study_file
    owner: ''
    take_over: study_file
  scanshift.freshness.records:
    record_path: output
    entries_of: outputs
    recorded_outputs: ''
    content: path
    Records: null
    Records.__init__: ''
    Records.lineage: fingerprint inputs
    Records.are_current: outputs fingerprint inputs
    forget: outputs
    remember: outputs lineage entries
  scanshift.freshness.trigger:
    TRIGGER: null
    renew_trigger: ''
  scanshift.hardware:
    Request: null
    count_gpus: ''
  scanshift.inputs: {}
  scanshift.inputs.classes:
    Classified: null
    classified: values columns labels positive path
  scanshift.inputs.dates:
    ORDERS: null
    PLAIN_FORMATS: null
    TIME_OF_DAY: null
    WEEKDAY: null
    SEPARATORS: null
    THREE_NUMBERS: null
    SERIAL: null
    SERIAL_ZERO: null
    YEARS: null
    plain_date: text
    read_dates: column path order
  scanshift.inputs.families:
    EMBEDDINGS: null
    PROBABILITIES: null
    BOOKKEEPING: null
    SAVED_INDEX: null
    PLACE: null
    LAST_NUMBER: null
    SEPARATOR: null
    BRACKETED: null
    NARROW: null
    MOST_ROWS: null
    MAX_SEARCHED: null
    Family: null
    Choice: null
    is_vector_column: column
    stacked_vectors: column path width
    rows_sum_to_one: values
    Columns: null
    Columns.__init__: sample path
    Columns.plain: null
    Columns.embeddings: null
    Columns.probabilities: null
    Columns.choose: pattern kind
    holds_lists: column
  scanshift.inputs.feature_files:
    FEATURE_KEYS: null
    MAX_VALUES: null
    STAMP_CODE_HASH: null
    GEOMETRY: null
    FeatureFile: null
    read_features: path cap seed
    holds_features: path
    rewrite_features: path out features attributes
    agreement: files
  scanshift.inputs.feature_sheets:
    feature_files_in: folder
    is_feature_folder: path
    lists_feature_files: frame
    read_feature_sheet: path
  scanshift.inputs.identities:
    ABOUT: null
    LIKE_PATIENT: null
    ids: column
    identities: frame path
  scanshift.inputs.score_columns:
    CLASS_PREFIX: null
    SUM_TOLERANCE: null
    UNNAMED: null
    NO_LABEL: null
    TRUTH_VALUES: null
    exact_numbers: frame columns path
    numeric_columns: frame
    score_columns: frame score path
    scanner_columns: frame scanners path
    position: name classes
    class_labels: labels classes path
    score_labels: labels positive path
  scanshift.inputs.scores:
    AGGREGATES: null
    MISSING_MEANS: null
    SCAN: null
    DIGITS: null
    ScoreTable: null
    ScoreTable.scanners: null
    read_scores: source * score positive aggregate missing scanners labels parse_dates
  scanshift.inputs.table_files:
    REQUIRED: null
    KNOWN: null
    MISSING: null
    MAX_CSV_BYTES: null
    MAX_LINE_CHARACTERS: null
    MAX_WORKBOOK_BYTES: null
    CELLS_IN_A_PART: null
    WIDE: null
    DECIMAL_COMMA: null
    MAYBE_THOUSANDS: null
    Source: null
    cell_text: value
    as_text: column
    as_numbers: column
    numbers: frame column path
    table_parts: source required * parse_numbers
    read_table: source required
  scanshift.inputs.torch_files:
    LEGACY_MAGIC: null
    STORAGES: null
    Tensor: null
    Tensor.values: ''
    load_arrays: path
    save_arrays: path content
    with_values: old values
  scanshift.inputs.vectors:
    SAMPLE_ROWS: null
    MAX_DOUBLE_WIDTH: null
    Vectors: null
    names_files: columns
    read_vectors: source * columns kind cap pooled
  scanshift.job:
    MB: null
    DISK_BLOCK: null
    job: log_files
    running: params
    write_benchmark: path seconds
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
  scanshift.migration:
    ASIDE: null
    FINGERPRINTS: null
    earlier: path
  scanshift.migration.features:
    KEY: null
    ROUNDING: null
    EarlierFeatures: null
    EarlierFeatures.__init__: features pixels index
    EarlierFeatures.find: rows batch encode
    earlier_features: encoder scanner index
  scanshift.migration.setting_aside:
    COSTLY: null
    set_aside: planner
  scanshift.migration.training:
    BOOKKEEPING: null
    take_back: outputs fingerprint inputs
  scanshift.models: {}
  scanshift.models.attention:
    DROPOUT: null
    SlideNetwork: null
    SlideNetwork.read: features
    SlideNetwork.forward: bags
    GatedAttention: null
    GatedAttention.__init__: n_in hidden n_classes
    GatedAttention.read: features
  scanshift.models.backbones:
    IMAGENET: null
    ONNX_BATCH: null
    PREFERRED_OUTPUTS: null
    Description: null
    Preprocess: null
    Preprocess.__init__: description scaling
    Preprocess.forward: patches
    pooled: output pooling n_extra
    is_channels_last: program
    Library: null
    LIBRARIES: null
    build_body: description
    vision_part: model
    Backbone: null
    Backbone.__init__: description scaling body
    Backbone.forward: patches
    Backbone.stages: ''
    Backbone.as_grid: activation
    Backbone.pool: activation
  scanshift.models.batches:
    Step: null
    MEMORY_SHARE: null
    PROBE: null
    MOST: null
    POSITION: null
    in_batches: network step feeder rows what
  scanshift.models.cards:
    REMEDY: null
    has_card: ''
    require_kernels: card
  scanshift.models.causes:
    MAX_BYTES: null
    Tried: null
    model_causes: index pairs registrations models encoders device * cohorts patches max_patches
  scanshift.models.checkpoints:
    Tensors: null
    WRAPPERS: null
    SAVE_AGAIN: null
    DAMAGED: null
    read_safetensors: path
    read_tensors: path
    save_tensors: tensors path
    without_weights: build
  scanshift.models.classifier:
    KINDS: null
    PROGRAM: null
    Classifier: null
    Kind: null
    from_timm: null
    import_classifier: model study_classes patch_size folder
    load_classifier: folder
    mlp: n_in hidden classes restarts
    open_classifier: model study_classes patch_size
    read_tensors: null
    reference: encoder_folder model_folder
    save_classifier: classifier folder
    with_overrides: null
    Stacked: null
    Stacked.__init__: copies n_in n_out
    Stacked.forward: inputs
    Stacked.keep: copy
    Exported: null
    Exported.__init__: path description
    Classifier.__init__: description body restarts
    Classifier.classes: null
    Classifier.findings: null
    Classifier.forward: inputs
    Classifier.keep: restart
  scanshift.models.device:
    Device: null
    Device.is_cuda: null
    Device.autocast: ''
    Device.findings: job scanner
    CPU: null
    first_free: names folder
    claim: request
  scanshift.models.discriminator:
    pad: frames settings device seed
  scanshift.models.encoding:
    MOMENT_PATCHES: null
    encode: encoder index pixels device what
    encode_shard: encoders index rows runner
    encode_recoloured: encoder index pixels device max_per_specimen
    encode_sample: encoder index runner max_per_specimen
  scanshift.models.failures:
    MAX_DETAIL: null
    LoadError: null
    blaming: name
  scanshift.models.feeding:
    Inputs: null
    RESIDENT_SHARE: null
    MOST_ON_A_CPU: null
    CPU_PIXELS: null
    Feeder: null
    Feeder.__init__: inputs device * resident sharing
    Feeder.batches: steps
    Feeder.size_for: values most
    Feeder.in_order: rows
  scanshift.models.inference:
    MAX_ACTIVATIONS: null
    to_device: network device
    outputs: network feeder rows what
    run: network inputs device rows what
    recording: network wanted
  scanshift.models.loaders:
    TRIAL_LEVELS: null
    ROUNDING: null
    fixed_side: program
    LOADERS: null
    name_of: source
    open_network: source * classifies
    trial_patches: size
    agree: first second
    try_network: network patch_size
  scanshift.models.matched:
    ABOUT: null
    run_on_matched: index pairs encoders models device * retrieve seed runner as_scanned
    score_matched: index pairs encoders models device * retrieve seed
  scanshift.models.precision:
    BF16: null
    FP32: null
    MAX_DEPTH: null
    settled: record best
    validated_in: model
  scanshift.models.prediction:
    predict: models index device * at_home runner
  scanshift.models.preprocessing:
    with_overrides: description loading
    with_preprocessing: description loading preset
  scanshift.models.programs:
    Shape: null
    PROGRAM: null
    ONNX: null
    FACTORY_WEIGHTS: null
    ONNX_TYPES: null
    named_tensors: output name
    Program: null
    Program.outputs: inputs
    Program.save: folder
    ExportedProgram: null
    ExportedProgram.__init__: path
    ExportedProgram.forward: inputs
    ExportedProgram.save: folder
    OnnxProgram: null
    OnnxProgram.__init__: path
    OnnxProgram.forward: inputs
    OnnxProgram.save: folder
    FactoryProgram: null
    FactoryProgram.__init__: factory options
    FactoryProgram.load: path * headless
    FactoryProgram.forward: inputs
    FactoryProgram.save: folder
    open_program: file * factory options headless
    restore_program: description folder
  scanshift.models.pt2:
    CPU: null
    EXPORT: null
    load_exported: path
  scanshift.models.repositories:
    USUAL_WEIGHTS: null
    Repository: null
    Repository.named: name
    Repository.file: name * required
    Repository.json: name * required
    Repository.tensors: ''
  scanshift.models.runner:
    Network: null
    Runner: null
    Runner.__init__: pixels device cache threads
    Runner.register: network folder scaling
    Runner.over: pixels
    Runner.knows: network
    Runner.name: kind network
    Runner.fill: networks parts what
    Runner.outputs: network rows what
    Runner.layers: network rows
  scanshift.models.strictness:
    SHOWN: null
    PARALLEL: null
    TRAINING_ONLY: null
    HEADS: null
    CAUSES: null
    ADVICE: null
    without_prefix: tensors wanted
    require_fit: missing left_over network * headless
    require_shapes: tensors own network
    load_strictly: module tensors network * headless
  scanshift.models.timm_networks:
    HEADLESS: null
    CHUNKED_BLOCK: null
    PATCH_EMBEDDING: null
    from_timm: name loading options
    open_timm: source config tensors * classifies
  scanshift.models.training:
    Augment: null
    MIN_PIECE: null
    Examples: null
    balanced_steps: labels rows batch_size rng
    Gradients: null
    Gradients.__init__: classifier device what
    fit: classifier examples settings device seed * what augment
    labelled_examples: inputs index classes what
    new_classifier: settings shape classes scaling weights seed
    save_trained: classifier history folder
  scanshift.models.transformers_networks:
    UNCHANGED: null
    NEVER_USED: null
    open_transformers: source published processor tensors * classifies
  scanshift.models.weights:
    DESCRIPTION: null
    IMAGENET: null
    WEIGHTS: null
    blaming: null
    fetch: encoder patch_size folder
    from_timm: null
    load_backbone: folder scaling
    read_tensors: null
    save_tensors: null
    vision_part: null
    with_overrides: null
    save_backbone: backbone folder
    restore_backbone: description folder scaling
    weights_digest: folder
    require_same: reloaded expected patch_size
    warn_if_assumed: name description
    load_for_training: folder scaling
  scanshift.monitoring: {}
  scanshift.monitoring.controls:
    MIN_DAYS: null
    POOLED_WEIGHT: null
    LEAST_NOISE: null
    CONFIDENCE: null
    EXCLUDED: null
    Repeats: null
    Repeats.of: scans until
    Repeats.usual: numbers
    Repeats.departures: numbers
    control_signals: controls until baseline classes are_features
    second_opinion: signal changed controls until last
  scanshift.monitoring.grouping:
    PERIODS: null
    EVIDENCE: null
    MIN_PERIODS: null
    MAX_SPLIT: null
    MAX_COMPARED: null
    UNSTEADY: null
    grouped: scans baseline
    step_within: values days blocks
  scanshift.monitoring.reading:
    Dated: null
    read_dated: source * score columns positive aggregate missing date_order
  scanshift.monitoring.scans:
    Scans: null
    Scans.tie_breakers: null
    Scans.count_until: day
    Scans.between: first last
    parted: scans until
    day_number: day
    date_text: day
  scanshift.monitoring.signals:
    SHORTEST: null
    LEVEL_SHARE: null
    COMPONENTS: null
    MAX_FITTED: null
    RECENT: null
    Measure: null
    View: null
    Signal: null
    score_signals: cases blocks n classes
    standard_deviations: values
    feature_signals: cases blocks n
  scanshift.monitoring.watching:
    MIN_CASES: null
    MIN_BLOCKS: null
    CONTROLS_SHARE: null
    LONGEST: null
    CALM: null
    COARSE: null
    BLIND: null
    FINDINGS: null
    PLURALS: null
    Promise: null
    Promise.limit: signal share
    Watched: null
    watch: scans until promise * classes are_features
  scanshift.monitoring_terms:
    State: null
    Controls: null
    Grouping: null
  scanshift.network_notes:
    GIVEN: null
    PUBLISHED: null
    ASSUMED: null
    COLUMNS: null
    feeding: description
    assumption: name fed
  scanshift.palette:
    COLOURS: null
    UNLABELLED: null
    class_colour: code
  scanshift.planning: {}
  scanshift.planning.acceptance:
    PICTURED: null
    PICTURED_WITHOUT_REFERENCE: null
    scans_of: study scanner
    Matched: null
    matched_between: study root source target
    Accept: null
    Accept.each: study
    Accept.of: study root source target
    JOBS: null
  scanshift.planning.calibration:
    CLASSIFIER_WEIGHTS: null
    TrainArm: null
    TrainArm.each: study
    TrainArm.of: study root arm scanner
    AttachFilter: null
    AttachFilter.each: study
    AttachFilter.of: study root arm scanner
    ScoreArms: null
    ScoreArms.each: study
    ScoreArms.of: study root target
    EvaluateArms: null
    EvaluateArms.each: study
    EvaluateArms.of: study root target
    AuditArms: null
    AuditArms.each: study
    AuditArms.of: study target
    InspectArms: null
    InspectArms.each: study
    InspectArms.of: study target
    JOBS: null
  scanshift.planning.causes:
    FindCauses: null
    FindCauses.each: study
    FindCauses.of: study root source target
    JOBS: null
  scanshift.planning.correction:
    Translator: null
    Correct: null
    Correct.each: study
    Correct.of: study root source target
    JOBS: null
  scanshift.planning.encoding:
    ENCODING_CODE: null
    Encode: null
    Encode.encoder_names: study
    Encode.each: study
    Encode.of: study scanner shard
    EncodeTissue: null
    EncodeTissue.encoder_names: study
    Encoded: null
    tissue_features: study encoder scanner
    each_encoding: study
    Features: null
    Features.each: study
    Features.of: study encoder scanner
    EncodeSample: null
    EncodeSample.each: study
    EncodeSample.of: study encoder scanner
    JOBS: null
  scanshift.planning.explain:
    each_matched_pair: study
    matched_store: first second
    MeasureAppearance: null
    MeasureAppearance.each: study
    MeasureAppearance.of: study scanner
    CompareAppearance: null
    CompareAppearance.each: study
    CompareAppearance.of: study
    Match: null
    Match.each: study
    Match.of: study source target
    PairSource: null
    pairs_of: study first second * stored
    MatchPixels: null
    MatchPixels.each: study
    MatchPixels.of: study source target
    ScoreMatched: null
    ScoreMatched.each: study
    ScoreMatched.of: study root source target
    RankEncoder: null
    RankEncoder.each: study
    RankEncoder.of: study encoder
    Project: null
    Project.of: study
    JOBS: null
  scanshift.planning.job:
    Names: null
    Job: null
    Job.each: study
    Job.of: study
    Job.wildcards: ''
    Job.for_each_seed: ''
    Job.wanted: study root
    Job.beside: folder suffix
    Job.log: ''
    Job.path: pattern
    Job.output: name
    Job.all_outputs: ''
    Job.inputs: ''
    Job.predecessors: ''
    NetworkJob: null
    Store: null
    seed_of: study root
  scanshift.planning.models:
    Trained: null
    trained_on: study root source
    each_cell: study
    features_by_scanner: study encoder
    Training: null
    Train: null
    Train.each: study
    Train.of: study root model scanner
    TrainPooled: null
    TrainPooled.each: study
    TrainPooled.of: study root
    EncodePooled: null
    EncodePooled.each: study
    EncodePooled.of: study root
    EncodePooled.features: scanner
    EncodePooled.all_outputs: ''
    Predict: null
    Predict.each: study
    Predict.of: study root source target
    JOBS: null
  scanshift.planning.patches:
    each_scanner: study
    store_of: scanner
    PatchSource: null
    patches_of: study scanner
    Tile: null
    Tile.each: study
    Tile.of: study scanner
    TileTissue: null
    TileTissue.each: study
    TileTissue.of: study scanner
    Pixels: null
    Pixels.each: study
    Pixels.of: study scanner
    JOBS: null
  scanshift.planning.paths:
    RESULTS: null
    Input: null
    After: null
    Pattern: null
    Pattern.wildcards: null
    Pattern.at: root
    WEIGHTS: null
    INDEX: null
    TILING: null
    PIXELS: null
    PIXEL_DIGEST: null
    TISSUE_INDEX: null
    TISSUE_TILING: null
    SHARD: null
    TISSUE_SHARD: null
    FEATURES: null
    FEATURE_LAYERS: null
    ENCODING: null
    RECOLOURED: null
    MODEL: null
    POOLED_MODEL: null
    POOLED_FEATURES: null
    POOLED_ENCODING: null
    LOGITS: null
    MODEL_LAYERS: null
    PREDICTION: null
    SLIDE_LOGITS: null
    SLIDE_PREDICTION: null
    SLIDE_JUDGEMENT: null
    ATTENTION: null
    BBSD: null
    MMD: null
    PAD: null
    APPEARANCE_VALUES: null
    APPEARANCE: null
    APPEARANCE_TESTS: null
    MATCHED_INDEX: null
    MATCHED_PIXELS: null
    REGISTRATION: null
    AGREEMENT: null
    MATCHED_LOGITS: null
    ACCEPTANCE: null
    CORRECTIONS: null
    CORRECTION_TRIALS: null
    MODEL_CAUSES: null
    RANKING: null
    PROJECTIONS: null
    CALIBRATION_INDEX: null
    CALIBRATION_TILING: null
    CALIBRATION_PIXELS: null
    CALIBRATION_DIGEST: null
    TRANSLATOR: null
    TRANSLATOR_FIT: null
    CHECKPOINTS: null
    TRANSLATED: null
    NORMALISED: null
    TRAINED_ARM: null
    ARM_MODEL: null
    ARM_LOGITS: null
    ARM_PATIENTS: null
    ARM_SCORING: null
    ARM_EVALUATION: null
    ARM_INSPECTION: null
    ARM_AUDIT: null
    PRECISION: null
    DESIGN: null
    TABLE: null
    PICTURES: null
    DEVICES: null
    SPREAD: null
    PROVENANCE: null
    REPORT: null
    OUTDATED_REPORT: null
    VERDICTS: null
    FIGURES: null
    encoder_weights: encoder
  scanshift.planning.planner:
    State: null
    Planner: null
    Planner.__init__: study scripts request
    Planner.job: kind names
    Planner.job_at: kind wildcards
    Planner.jobs: kinds
    Planner.possible_jobs: kinds
    Planner.outputs: kinds
    Planner.fingerprint: job
    Planner.state: job
  scanshift.planning.report:
    ReviewDesign: null
    ReviewDesign.of: study
    ANALYSES: null
    outputs_of: study kind name root
    table_names: study
    tables_under: study root
    Aggregate: null
    Aggregate.of: study root
    Aggregate.all_outputs: ''
    SummariseSeeds: null
    SummariseSeeds.each: study
    SummariseSeeds.of: study
    RecordProvenance: null
    RecordProvenance.of: study
    RenderReport: null
    RenderReport.of: study
    UP_TO_TABLES: null
    ALL_JOBS: null
  scanshift.planning.resources:
    MAX_READERS: null
    MB_A_READER: null
    GAN_STEPS_A_MINUTE: null
    SECONDS_A_PATCH: null
    SECONDS_A_PATCH_AND_MB: null
    TRAINING_COST: null
    CPU_COST: null
    PATCH_BYTES: null
    LEAST_COMPRESSED_PATCH: null
    Wildcards: null
    Files: null
    growing: base per_gb most
    reader_memory: wildcards threads attempt
    megabytes: paths
    Needs: null
    Needs.__init__: study
    Needs.minutes: base per_gb
    Needs.growing_with_slides: base per_gb
    Needs.readers: wildcards
    Needs.encoding_minutes: job attempt
    Needs.encoding_memory: job attempt
    Needs.gathering_memory: job attempt
    Needs.training_minutes: job attempt
    Needs.training_memory: job attempt
    Needs.translator_minutes: wildcards attempt
  scanshift.planning.scale:
    settled: study patches
  scanshift.planning.shift:
    Mmd: null
    Mmd.each: study
    Mmd.of: study encoder source target
    Bbsd: null
    Bbsd.each: study
    Bbsd.of: study root source target
    Pad: null
    Pad.each: study
    Pad.of: study root extractor
    JOBS: null
  scanshift.planning.slide_level:
    BagSource: null
    bag_source: study encoder scanner
    SlideModelAt: null
    slide_models: study root source
    bags_by_encoder: study source scanner
    each_slide_cell: study
    MakeSlideModel: null
    TrainSlideModel: null
    TrainSlideModel.each: study
    TrainSlideModel.of: study root model scanner
    ImportSlideModel: null
    ImportSlideModel.each: study
    ImportSlideModel.of: study root model scanner
    PredictSlides: null
    PredictSlides.each: study
    PredictSlides.of: study root source target
    JudgeSlides: null
    JudgeSlides.each: study
    JudgeSlides.of: study root source target
    MapAttention: null
    MapAttention.each: study
    MapAttention.of: study source target
    JOBS: null
  scanshift.planning.sources:
    study_files: study slides
    files_to_download: study slides
    files_to_come: study slides
    network_files: network
    network_settings: study model
    GenerateCohort: null
    GenerateCohort.each: study
    GenerateCohort.of: study
    GenerateCohort.wildcards: ''
    GenerateCohort.all_outputs: ''
    DownloadWeights: null
    DownloadWeights.each: study
    DownloadWeights.of: study kind network
    ImportModel: null
    ImportModel.each: study
    ImportModel.of: study root model scanner
    JOBS: null
  scanshift.planning.stored_features:
    WIDEST_PATCH: null
    ReadFeatures: null
    ReadFeatures.each: study
    ReadFeatures.of: study encoder scanner
    reading_memory: job attempt
    JOBS: null
  scanshift.planning.translation:
    calibration_of: study
    each_arm: study
    calibration_store: role scanner
    source_store: study
    template_pixels: arm target
    arm_store: study root arm target
    each_store: study
    TileCalibration: null
    TileCalibration.each: study
    TileCalibration.of: study scanner role
    PixelsCalibration: null
    PixelsCalibration.each: study
    PixelsCalibration.of: study scanner role
    FitTranslator: null
    FitTranslator.each: study
    FitTranslator.of: study root arm target
    Translate: null
    Translate.each: study
    Translate.of: study root arm target
    Normalise: null
    Normalise.each: study
    Normalise.of: study arm target
    JOBS: null
  scanshift.preflight: {}
  scanshift.preflight.attaching:
    Attached: null
    attach: found slides probes memo
  scanshift.preflight.check:
    FEATURE_BYTES: null
    NETWORK_BYTES: null
    check: study * before_a_run
    describe: null
    design: null
    disk_bytes: null
    review: study
  scanshift.preflight.description:
    FEATURE_BYTES: null
    NETWORK_BYTES: null
    design: facts
    disk_bytes: facts
    SECTIONS: null
    describe: facts
  scanshift.preflight.drafting:
    USUAL_SIZE: null
    CUT_SIZES: null
    NORMAL: null
    Draft: null
    may_be_cut: size
    class_names: shown
    patch_settings: by_scanner
    resamples_for: scanners
  scanshift.preflight.errors:
    CHECKS: null
    find_errors: facts
  scanshift.preflight.facts:
    Facts: null
    Facts.__init__: study memo
    Facts.patches: null
    Facts.most_patches: slide patches
    Facts.mpp: scanner
    Facts.class_shares: slide
    Facts.class_counts: slides
  scanshift.preflight.feature_folders:
    CLAM: null
    TRIDENT: null
    TRIDENT_SLIDE_VECTORS: null
    STAMP: null
    Located: null
    locate: relative
    chosen_files: files wanted
  scanshift.preflight.feature_init:
    COLUMNS: null
    PREVIEW_SUFFIXES: null
    has_features: found pattern
    has_only_features: found pattern
    init_from_features: found out pattern * wanted reference model
  scanshift.preflight.init:
    COLUMNS: null
    FIELDS: null
    SHEET: null
    SLIDE_SUFFIX: null
    STUDY: null
    init: folder out pattern * reference model features
  scanshift.preflight.inventory:
    READ: null
    SLIDE_SUFFIX: null
    ANNOTATION_SUFFIXES: null
    UNWRITABLE: null
    Reason: null
    Inventory: null
    Inventory.leave_out: path reason detail
    Inventory.name: path
    Inventory.account: ''
    take_inventory: folder
  scanshift.preflight.labelling:
    SAME_SIZE: null
    SAME_SCALE: null
    are_alike: sizes
    fits_stated_size: probe
    taken_from_another: facts
    misshapen_masks: facts
    shared: facts
    unmatched: facts
    empty: facts
    drawn_on_another_image: facts
    class_order: facts
    CHECKS: null
  scanshift.preflight.memo:
    Memo: null
    Memo.__init__: name module
    Memo.key: files
    Memo.get: key
    Memo.put: key value
    Memo.save: ''
  scanshift.preflight.naming:
    FIELDS: null
    compiled: pattern
    identify: relative pattern specimen
    reconcile: rows
  scanshift.preflight.previews:
    MASKS: null
    RESULTS: null
    THUMBNAILS: null
    LAST_WORDS: null
    PLAIN_SUFFIX: null
    MAX_PREVIEW_PIXELS: null
    MAX_PREVIEW_SHARE: null
    MAX_MASK_VALUES: null
    LOOKED_AT: null
    words: text
    non_slides: probes folder meant
  scanshift.preflight.probes:
    THREADS: null
    NAME_SEPARATOR: null
    SAMPLED: null
    DECODED_SIDE: null
    Size: null
    Probe: null
    probe_pixels: slides memo is_cut icc
    with_shapes: probe slide coco memo
    probe_study: study coco memo
  scanshift.preflight.purpose:
    ALPHA: null
    WIDTH: null
    fewest_patients: margin looks
    errors: facts
    warnings: facts
    reach: facts
  scanshift.preflight.reading:
    SAMPLED: null
    MAX_DETAIL_GAP: null
    MAX_COLOUR_DETAIL_GAP: null
    MAX_OFFSET: null
    MIN_LIKENESS: null
    MAX_SHARE_GAP: null
    ENLARGED: null
    DARK: null
    REMEDY: null
    pyramids: facts
    interpolation: facts
    enlargement: facts
    stock_scales: facts
    profiles: facts
    kinds_of_image: facts
    CHECKS: null
  scanshift.preflight.slide_level:
    FeatureFacts: null
    probe_feature_files: study
    feature_errors: study files
    model_errors: study
    model_warnings: study
  scanshift.preflight.trials:
    Trials: null
    Trials.lines: ''
    try_networks: facts
  scanshift.preflight.warnings:
    CLASS_MIX: null
    FIELD_OF_VIEW: null
    OTHER_SCALE: null
    CHECKS: null
    CHECKS_OF_FILES: null
    find_warnings: facts
  scanshift.preflight.writing:
    STUDY: null
    SHEET: null
    LEFT_OUT: null
    LEFT_OUT_HEADER: null
    refuse_to_overwrite: out
    render: template
    write_study: out text columns rows
    write_left_out: out found
  scanshift.provenance:
    PACKAGES: null
    describe_weights: folder
    describe_store: digest_file
    describe_streamed: index slides
    record: config
  scanshift.report: {}
  scanshift.report.acceptance_words:
    Row: null
    WORST_FIRST: null
    PLURALS: null
    SHARES: null
    MAX_NAMED: null
    MAX_DIGITS: null
    CRITERIA: null
    STEPS: null
    MANY_PATIENTS: null
    SO_MANY: null
    TOPPING_UP: null
    CONSECUTIVE: null
    SECOND_LOOK: null
    LATER_LOOK: null
    moves: acceptance
    rows_of: table move
    title: move
    counted: count one many
    of_call: call
    criterion_name: criterion
    rounded_percent: share outwards digits
    amounts: criterion
    reason: move criteria
    advice: move
  scanshift.report.agreement:
    MAX_LISTED: null
    MAX_OPEN: null
    MEASURES: null
    LOSSES: null
    agreement: results
  scanshift.report.answer:
    COUNTED: null
    answer: results
    each_verdict: results
    scores: results
    signed_record: results
  scanshift.report.attention:
    MAX_MOVES: null
    GAP: null
    PANEL_WIDTH: null
    attention: results
  scanshift.report.blocks:
    MAX_ROWS: null
    MISSING: null
    Row: null
    Results: null
    Results.config: null
    Results.by_slide: null
    Results.cases: null
    Results.pictured: kind
    Plot: null
    Table: null
    Code: null
    Warnings: null
    Bar: null
    Verdict: null
    Tile: null
    Overview: null
    Facts: null
    Signatures: null
    Block: null
    Section: null
    Folded: null
    shown: value
    interval: column digits
    table: caption frame * folded
  scanshift.report.calibration:
    MEAN: null
    verdicts: results
    calibration: results
  scanshift.report.causes:
    UNDONE: null
    cause_sentence: results model source target
    model_causes: results
  scanshift.report.correction:
    SIGN_OFF: null
    UNHELPED: null
    VERDICTS: null
    finding: row
    next_step: row
    sentence: row
    effect: results model source target
    commands: row config
    headline: results
    summary: results
    candidates: results
    corrections: results
  scanshift.report.decision:
    LIMITS: null
    MAX_MARGINS: null
    bars_of: criteria
    verdict_of: results move * next_step
    decision: results
    cautions: results
  scanshift.report.drawing:
    MAX_LABELLED_CELLS: null
    MAX_PANELS: null
    STYLE: null
    WIDTH: null
    Draw: null
    bars: frame x y hue by
    curves: frame x y hue by * style diagonal
    decoded: jpeg
    heat_maps: null
    legend: figure names title
    pictures: frame by width
    violins: frame x by
    Y_AXIS: null
    X_AXIS: null
    GAP: null
    LEGEND_LINE: null
    DENSE: null
    VIOLIN_STEPS: null
  scanshift.report.encoding:
    CSS_DPI: null
    Encoded: null
    save_figure: figure path
  scanshift.report.explanation:
    MAPS_A_MODEL: null
    MAX_OVERLAYS: null
    causes: results
    matched: results
    encoders: results
  scanshift.report.fonts:
    FAMILIES: null
  scanshift.report.matrices:
    MAX_LABELLED_CELLS: null
    CELL_WIDTH: null
    CELL_HEIGHT: null
    NO_VALUE: null
    SCALE_STEPS: null
    heat_maps: frame value by * rows columns limits colours digits marked
  scanshift.report.monitoring:
    ALARM: null
    DAY: null
    BASELINE: null
    DATE_TICKS: null
    DATE_AXIS: null
    TONES: null
    CHART: null
    states: results
    charts: results
    details: results
    SECTIONS: null
  scanshift.report.monitoring_words:
    Row: null
    RESCAN: null
    CONTROLS: null
    scanners_in: monitored alarms
    reason: row alarms
    next_step: row alarms
  scanshift.report.outcomes:
    MOVE: null
    HARMFUL: null
    LEFT_TO_ACCEPTANCE: null
    Outcome: null
    Outcome.harmful: null
    worst_first: summary
    of_worst_sources: results
    has_own_cause: results move
    outcomes: results
  scanshift.report.page:
    PICTURE_COLUMNS: null
    SECTIONS: null
    write_report: tables pictures provenance path figures * sections title
  scanshift.report.panels:
    WIDTH: null
    MAX_PANELS: null
    MAX_NAME: null
    TICK: null
    TILT: null
    TITLE: null
    TITLE_LINE: null
    Draw: null
    names_in: values
    in_order: frame column
    spaced: column
    shortened: name most
    groups_of: frame by
    panels: frame by draw size indent
    padded: values
    Panel: null
    Panel.x: values
    Panel.y: values
    Panel.spines: ''
    Panel.x_axis: label * whole_numbers
    Panel.y_axis: label
    Panel.x_names: names label
    is_crowded: names width
    names_height: names width
    names_overhang: names width
  scanshift.report.performance:
    CELL: null
    MAX_OPEN_ROWS: null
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
  scanshift.report.rendering:
    picture_frame: pictures
    write_page: results sections title path figures
  scanshift.report.scanners:
    MAX_NAMED: null
    differences: results
  scanshift.report.score_plots:
    KEPT: null
    CHANGED: null
    GUIDE: null
    UNPAIRED: null
    MOVE: null
    DENSE: null
    MAX_AXIS_NAME: null
    score_plots: results * brief
  scanshift.report.sheet:
    DPI: null
    POINT: null
    TEXT: null
    CAP_HEIGHT: null
    INK: null
    NUMERALS: null
    text_width: text size
    Box: null
    Box.width: null
    Box.height: null
    Box.inset: left top right bottom
    Sheet: null
    Sheet.__init__: width height
    Sheet.area: x y colour
    Sheet.rectangle: box colour
    Sheet.line: x y colour width
    Sheet.points: x y colour diameter
    Sheet.text: x y text * align size tilt colour
    Sheet.image: image box
    Sheet.figure: ''
  scanshift.report.shift:
    STAR: null
    looks: results
    features: results
    outputs: results
  scanshift.report.signing:
    ROLES: null
    TO_FILL_IN: null
    NOT_A_STANDARD: null
    validation_record: results
  scanshift.report.terminal:
    MAX_IN_FULL: null
    verdicts_text: tables provenance
  scanshift.report.wording:
    MEASURED: null
    TERMINAL_WIDTH: null
    LARGE_UNSURE: null
    NO_MODEL: null
    NEXT_STEPS: null
    next_step_text: step count
    losses_text: row class_measure cases
    brief_loss: row
    note_lines: notes
    wrapped: text indent
  scanshift.rows:
    ShiftTables: null
    Findings: null
  scanshift.rows.acceptance:
    Call: null
    ReferenceScore: null
    NewScore: null
    Move: null
    Acceptance: null
    AcceptanceCriterion: null
    AcceptanceMeasure: null
    AcceptanceScore: null
    ChangedCall: null
    LeftOutSpecimen: null
    AcceptanceTables: null
  scanshift.rows.appearance:
    Metric: null
    Wasserstein: null
    Difference: null
    Moments: null
    Value: null
    Contrast: null
    Appearance: null
    AppearancePatch: null
    AppearanceTest: null
    CauseEvidence: null
    AppearanceTables: null
  scanshift.rows.attachments:
    PictureAbout: null
    Picture: null
    Job: null
    Attachments: null
  scanshift.rows.calibration:
    Arm: null
    Target: null
    Level: null
    ImageSet: null
    Converged: null
    Reconstruction: null
    ArmAuc: null
    Delong: null
    Gain: null
    PatientScore: null
    Filtered: null
    TrainingStep: null
    Translator: null
    ShiftLeft: null
    SetColour: null
    SetValue: null
    SetDistance: null
    TemplateCheck: null
    Leakage: null
    Tsne: null
    CalibrationTables: null
  scanshift.rows.causes:
    ModelCause: null
    CauseTables: null
  scanshift.rows.cohort:
    SlideFacts: null
    Damaged: null
    Quality: null
    Design: null
    Note: null
    CohortTables: null
  scanshift.rows.common:
    Low: null
    High: null
    Model: null
    Encoder: null
    Scanner: null
    Source: null
    Target: null
    First: null
    Second: null
    Specimen: null
    SlidePath: null
    Label: null
    Patches: null
    Units: null
    PatchP: null
    SpecimenP: null
    OfClass: null
    Cell: null
    Pair: null
    EncoderPair: null
    Tested: null
    NullQuantile: null
    ShiftTest: null
  scanshift.rows.correction:
    Outcome: null
    Tried: null
    CorrectionTried: null
    CorrectionChoice: null
    CorrectionCriterion: null
    CorrectionTables: null
  scanshift.rows.features:
    Extractor: null
    NetworkKind: null
    Network: null
    FeatureTest: null
    Mmd: null
    Pad: null
    PadScanner: null
    Layer: null
    Projection: null
    Ranking: null
    FeatureTables: null
  scanshift.rows.matched:
    ScoreChange: null
    Registration: null
    Agreement: null
    AgreementCurve: null
    Disagreement: null
    Retrieval: null
    MatchedTables: null
  scanshift.rows.monitoring:
    Signal: null
    Alarm: null
    Monitored: null
    ChartPoint: null
    MonitoringTables: null
  scanshift.rows.outputs:
    Summary: null
    Performance: null
    ClassLoss: null
    Confusion: null
    PredictedShare: null
    Roc: null
    OutputTest: null
    Bbsd: null
    BbsdClass: null
    ScoreQuantile: null
    Estimate: null
    ShiftMeasure: null
    Matrix: null
    Centric: null
    Correlation: null
    Published: null
    OutputTables: null
  scanshift.rows.reference:
    INTRODUCTION: null
    TYPES: null
    page: ''
  scanshift.rows.seeds:
    Spread: null
    SeedTables: null
  scanshift.rows.slide_level:
    SlideScore: null
    SlideLevelTables: null
  scanshift.sampling:
    SAMPLED_SPECIMENS: null
    cap_per_specimen: index cap
    sample_specimens: index count
    subset: rows cap rng
    with_splits: index splits
  scanshift.slide_cache:
    FOLDER: null
    FORMAT: null
    Entry: null
    entry_name: kind
    SlideCache: null
    SlideCache.__init__: folder
    SlideCache.get: name
    SlideCache.has: name
    SlideCache.need: name
    SlideCache.put: name entry
    SlideCache.keep: name compute
    SlideCache.link: name file
    NO_CACHE: null
    STUDY_CACHE: null
  scanshift.slide_level: {}
  scanshift.slide_level.accepting:
    MAX_THREADS: null
    ScoredSheet: null
    ScoredSheet.__init__: sheet reading model factory output classes
    ScoredSheet.usual_cutoff: null
    ScoredSheet.table: ''
    ScoredSheet.score: ''
    ScoredSheet.warnings: cutoffs
    ScoredSheet.findings: ''
    ScoredSheet.settings: ''
    ScoredSheet.inputs: ''
    ScoredSheet.pictures: changed_calls
  scanshift.slide_level.bags:
    PLACE: null
    Bag: null
    Reader: null
    bag_of: file path
    read_feature_file: slide
    joined: parts
    by_specimen: slides
    specimen_label: slides classes
    Bags: null
    Bags.__init__: slides read classes
    Bags.scanner: null
    Bags.row_of: specimen
    open_bags: source
  scanshift.slide_level.findings:
    rows_of_model: predictions model
    score_rows: slides scores classes
    compare_slides: home away model judged * draws n_resamples seed
    accept_slides: home away model judged margins scanned
  scanshift.slide_level.from_files:
    INDEX_COLUMNS: null
    sample_features: cohort classes max_per_slide
  scanshift.slide_level.models:
    OWN: null
    Reading: null
    SlideModel: null
    SlideModel.of: classifier name
    SlideModel.classes: null
    SlideModel.read: features device slide
    SlideModel.as_logits: values
    SlideModel.as_scores: values
    SlideModel.scores: bags device
    open_model: source n_features * factory output
    open_own_model: model study_classes n_features
    import_slide_model: model study_classes n_features folder
    width_of: source
    about_features: encoder patches scaling folder
    is_slide_model: folder
    load_slide_model: folder
  scanshift.slide_level.outputs:
    SUM_TOLERANCE: null
    SMALLEST_PROBABILITY: null
    Output: null
    are_probabilities: values
    as_logits: values output
    as_scores: values output
    caution_about: model output cutoffs
  scanshift.slide_level.pictures:
    STRONGEST: null
    LOW: null
    EVEN: null
    HIGH: null
    OPACITY: null
    MAX_IMAGES: null
    MAX_PICTURED: null
    GAP: null
    colours: attention
    attention_map: slides cells attention patches side
    attention_pictures: name model specimens scans patches device
  scanshift.slide_level.prediction:
    predict_slides: models bags device * at_home
  scanshift.slide_level.programs:
    MAX_OUTPUTS: null
    TRIAL_SIZES: null
    TRIAL_LEVELS: null
    EXPORT_ADVICE: null
    Layout: null
    OwnNetwork: null
    OwnNetwork.__init__: program layout
    OwnNetwork.read: features
    adapt: program n_features name
    trial_values: network n_features
    apparent_output: values
  scanshift.slide_level.sheets:
    ABOUT_A_SCAN: null
    SheetScorer: null
    SheetScorer.scores: rows transform device
    SheetScorer.table: scores
    in_this_folder: factory
    open_sheet: sheet model * factory output classes
  scanshift.slide_level.training:
    KEPT_BYTES: null
    HeldBags: null
    HeldBags.__init__: bags rows
    HeldBags.centre_and_spread: numbers
    ByNumber: null
    ByNumber.__init__: network held bag_size seed
    ByNumber.forward: numbers
    train_attention: bags classes settings device seed what
  scanshift.slides: {}
  scanshift.slides.annotations:
    MAX_COORDINATE: null
    MAX_VERTICES: null
    SUFFIXES: null
    UNNAMED: null
    Annotations: null
    Shape: null
    annotations_of: slide coco origin
    coco_images: path
    read_annotations: path slide_file origin
    XML_SUFFIXES: null
    FORMATS: null
    UNREAD: null
  scanshift.slides.aperio:
    JPEG_2000: null
    MAX_ROUNDING: null
    AperioBackend: null
    AperioBackend.__init__: path
    AperioBackend.decoder: ''
    AperioBackend.interpolates: level
    AperioBackend.read: level x y width height
    AperioBackend.close: ''
  scanshift.slides.appearance:
    COLOUR: null
    METRICS: null
    MAX_MEASURED: null
    REFERENCE_MEAN: null
    GREEN_FIRST: null
    REFERENCE_FACTOR: null
    NOISE: null
    MOMENT_REDUCTION: null
    grey: patch
    sharpness: image
    measure: patch
    measure_all: batches
    measure_slides: index pixels cache
    colour_moments: batches
    match_moments: batch mean covariance
  scanshift.slides.arrays:
    READ_BYTES: null
    write_header: stream shape
    array_file: path shape
    write_array: path shape batches
    PixelStore: null
    PixelStore.__init__: ''
    PixelStore.batches: rows
    PixelStore.chunks: rows
  scanshift.slides.artefacts:
    pen_share: patch
    artefact: patch limits
    read_mask: path slide_size
  scanshift.slides.as_scanned:
    as_scanned: index moving patches
    held_out_as_scanned: pairs index
  scanshift.slides.backends:
    MAX_FLAT_PIXELS: null
    Image: null
    FLUORESCENCE: null
    Backend: null
    Backend.decoder: ''
    Backend.interpolates: level
    Backend.read: level x y width height
    Backend.close: ''
    refuse_flat: width height
    OpenSlideBackend: null
    OpenSlideBackend.__init__: path
    OpenSlideBackend.decoder: ''
    OpenSlideBackend.interpolates: level
    OpenSlideBackend.read: level x y width height
    OpenSlideBackend.close: ''
    PillowBackend: null
    PillowBackend.__init__: path
    PillowBackend.decoder: ''
    PillowBackend.read: level x y width height
    PillowBackend.close: ''
  scanshift.slides.changes:
    KIND: null
    MAX_SPECIMENS: null
    PATCHES_SHOWN: null
    THUMBNAIL: null
    changed_patches: findings index pairs scanners most
    changed_slides: changes slides patches most
  scanshift.slides.channels:
    MICRONS_IN: null
    PRIMARIES: null
    FLUORESCENT: null
    BRIGHTFIELD: null
    Channel: null
    Stated: null
    stated: file series
    refuse_fluorescence: channels * stored_as_rgb
    rgb_order: channels
  scanshift.slides.colour:
    to_8_bit: pixels bits
    refuse_unused_range: brightest bits
    srgb_transform: profile
    on_white: pixels transform
  scanshift.slides.dicom:
    PREAMBLE: null
    SHARED_GROUPS: null
    Instance: null
    is_dicom: path
    instance: path
    DicomBackend: null
    DicomBackend.__init__: path
  scanshift.slides.fidelity:
    SPOTS: null
    SIDES: null
    MAX_EXTENT: null
    SEARCHED: null
    SEARCH_SIDE: null
    MIN_CONTRAST: null
    Fidelity: null
    fidelity: path downsample
  scanshift.slides.formats:
    BY_BIOFORMATS: null
    BY_VIPS: null
    FROM_ZARR: null
    FROM_ISYNTAX: null
    UNREAD: null
    PARTLY_READ: null
    UnreadFormat: null
    UnreadFormat.__init__: cause command
    advice: path command
    is_zarr: path
    refuse_unread: path
  scanshift.slides.grid:
    MAX_CELLS: null
    SCALE_SAMPLE: null
    Header: null
    Tiling: null
    Tiling.kept: ''
    Tiling.cells: classes
    positions: length extent
    grid: length extent
    is_precut: slide patches
    extent_of: slide patches
    patch_extent: reader patches
    with_scale: patches slides
  scanshift.slides.json_shapes:
    NOT_ANNOTATIONS: null
    ROOTS: null
    coco: entries
    geojson: content
    archive_documents: content
    archive: documents
  scanshift.slides.labels:
    NO_LABEL: null
    SLIVER: null
    class_regions: shapes classes
    covered_shares: region xs ys extent
    label_grid: regions xs ys extent min_share
  scanshift.slides.levels:
    Size: null
    STATED_SLACK: null
    level_scale: full size tile stated finer
    without_padding: full size scale
  scanshift.slides.masks:
    MAX_STRETCH: null
    ROUNDING: null
    MAX_SPILL: null
    Mask: null
    coverable: path slide_size scanned
    placed_mask: path slide_size scanned
  scanshift.slides.matched_pixels:
    AFFINE: null
    MAP_COLUMNS: null
    MatchedPixels: null
    MatchedPixels.__init__: index fixed moving patches stored
    MatchedPixels.describe: path rows
    MatchedPixels.decode: path rows
    open_pairs: source
  scanshift.slides.matching:
    PROBES: null
    OVERLAYS: null
    MAPS: null
    SHOWN_PAIRS: null
    REGISTERED: null
    partners: fixed moving
    register: readers slides coco cells patches limit
    overlay: readers affine
    register_cohorts: index fixed moving patches settings * skip_damaged cache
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
  scanshift.slides.orientation:
    LAYOUTS: null
    Upright: null
    Upright.__init__: stored
    Upright.decoder: ''
    Upright.read: level x y width height
    Upright.close: ''
    upright: backend
  scanshift.slides.pictures:
    SIDE: null
    SHOWN: null
    MAX_DRAWN_CELLS: null
    picture: kind image
    fitted: pixels side
    mosaic: rows side gap
    tiling_pictures: tiling
    overview: null
    heat_map: thumbnail shown cells logits
    gallery: index pixels
  scanshift.slides.pixels:
    READ_BYTES: null
    PixelStore: null
    SlidePixels: null
    array_file: null
    open_patches: source
    pixel_settings: patches
    read_patches: reader cells size
    turned: patch turn
    write_array: null
    write_header: null
    write_pixels: path index cohort patches threads
    MAX_RUN_PIXELS: null
    SlidePixels.__init__: index cohort patches stored
    SlidePixels.describe: path rows
    SlidePixels.decode: path rows
  scanshift.slides.reader:
    LEVEL_SLACK: null
    MAX_ANISOTROPY: null
    BLOCK: null
    LANCZOS_RADIUS: null
    TIFF_MAGIC: null
    VENDORS: null
    level_for: downsamples downsample
    SlideReader: null
    SlideReader.__init__: path patches mpp
    SlideReader.level_for: downsample
    SlideReader.decoder: null
    SlideReader.interpolates: downsample
    SlideReader.read_row: xs y extent size
    SlideReader.thumbnail: downsample area
    SlideReader.overview: side
  scanshift.slides.recutting:
    MIN_TURN: null
    MIN_ZOOM: null
    Frame: null
    Recut: null
    Geometry: null
    Geometry.effective: frame
    geometry_of: affine extents patches
    stored_pairs: pairs rows
    recut: index pairs cohorts registrations patches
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
    from_features: fixed moving tissue_threshold
    cut: reader affine cell size
    offset: patch other
    refine: method affine cells patches moving
  scanshift.slides.scanning:
    MIN_USABLE: null
    Scan: null
    Scan.score: slides networks
  scanshift.slides.shapes:
    MAX_VERTICES: null
    MAX_COORDINATE: null
    UNNAMED: null
    ELLIPSE_VERTICES: null
    Shape: null
    Annotations: null
    Annotations.outline: points
    Annotations.area: points holes
    Annotations.add: names parts
    enclosed: ring
    rectangle: centre size radians
    ellipse: centre size radians
  scanshift.slides.stores:
    write_store: path pixels cache * threads
  scanshift.slides.streaming:
    T: null
    Part: null
    Stream: null
    Stream.__init__: index shape stored
    Stream.describe: path rows
    Stream.decode: path rows
    Stream.key: rows
    Stream.parts: rows
    Stream.apply: parts work what threads
  scanshift.slides.strokes:
    NEARLY_CLOSED: null
    REACH: null
    Stroke: null
    Stroke.steps: null
    Stroke.gap: null
    Stroke.is_open: null
    joined: strokes
  scanshift.slides.tiff:
    CACHE_BYTES: null
    JPEG: null
    MICRONS_IN: null
    MICRONS_IN_TIFF_UNIT: null
    TiffBackend: null
    TiffBackend.__init__: path
    TiffBackend.decoder: ''
    TiffBackend.read: level x y width height
    TiffBackend.close: ''
  scanshift.slides.tiff_layout:
    PREVIEW_NAME: null
    MAX_PREVIEW_PIXELS: null
    MAX_PREVIEW_SHARE: null
    MAX_COMPARED_SCALE: null
    COMPARED_SIDE: null
    MAX_COPY_DIFFERENCE: null
    with_scales: levels
    slide_levels: file
  scanshift.slides.tiff_tiles:
    JPEG: null
    KNOWN_COLOURS: null
    Tiles: null
    Tiles.__init__: pages order
    Tiles.refuse_unreadable: ''
    Tiles.decode: index
    Tiles.in_8_bits: index bits
    Tiles.region: x y width height tile
  scanshift.slides.tiling:
    BOX: null
    REASONS: null
    THUMBNAIL_PIXELS_A_PATCH: null
    THUMBNAIL_SIDES: null
    CLOSED_GAP: null
    OVERVIEWS: null
    tile_slide: reader patches classes annotations label * all_tissue
    tile_cohort: cohort patches classes * all_tissue threads skip_damaged cache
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
  scanshift.slides.xml_shapes:
    POLYGON: null
    RECTANGLE: null
    ELLIPSE: null
    ANALYSIS_LAYER: null
    DESCRIPTION: null
    DESCRIPTION_ID: null
    STOCK_LAYER_NAME: null
    STOCK_ASAP_NAME: null
    asap: root
    layers: root
  scanshift.slurm_watch:
    STATUS_FORMAT: null
    install: folder
    submit: jobs command
    list_states: jobs command
    main: jobs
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
    aligned: rows
  scanshift.stats:
    AcceptanceResult: null
    DeLongResult: null
    Decision: null
    PermutationResult: null
    acceptance_test: null
    chi2_test: null
    delong_test: null
    holm: null
    ks_test: null
    mmd_test: null
    plan_labelled: null
    plan_rescans: null
    rank_sum_test: null
  scanshift.stats.acceptance:
    MAX_MORE: null
    PROBABLY: null
    Criterion: null
    Criterion.verdict: null
    AcceptanceResult: null
    cohort_of: scores groups labels rules * patches
    judged: counts alpha n_criteria
    repeats_share: reference repeat rules
    acceptance_test: reference new * cutoff tolerance groups labels repeat paired new_groups new_labels patches max_changed
      max_changed_per_call max_loss beyond_repeats looks
  scanshift.stats.calls:
    ALPHA: null
    FAILED: null
    MAX_CHANGED: null
    MAX_CHANGED_PER_CALL: null
    MAX_LOSS: null
    MAX_LOOKS: null
    MAX_CUTOFFS: null
    Cutoff: null
    cutoffs_of: cutoff
    Rules: null
    Rules.cutoffs: null
    Rules.alpha: null
    as_scores: scores
    count_calls: scores cutoff
    calls_of: scores cutoff
    moved: reference new tolerance
    changed_calls: reference new rules
  scanshift.stats.charts:
    MIN_WITHIN: null
    LOOKS_TOGETHER: null
    FIRST_LOOK: null
    normal_scores: reference values
    means_by: values groups
    Days: null
    Days.joined: parts
    Noise: null
    Noise.of: values days blocks least
    Noise.days: values days blocks
    scan: days longest shortest
    control_limit: false_alarm horizon freedom shortest
  scanshift.stats.classification:
    CALIBRATION_BINS: null
    FEW_BLOCKS: null
    RANKED_TOGETHER: null
    log_odds: logits
    confusions: truth predicted n_classes blocks weights
    confusion: truth predicted n_classes
    balanced_scores: matrices
    Scored: null
    aucs: scores truth k blocks weights * balanced
    roc_curve: scores truth k points
    calibration_error: logits truth
  scanshift.stats.concordance:
    TAIL: null
    NORMAL_95: null
    Side: null
    Figure: null
    describe: reference new repeat rules * paired
  scanshift.stats.criteria:
    UNLABELLED: null
    Counts: null
    Cohort: null
    Cohort.n_units: null
    Cohort.everything: null
    Cohort.share: hits among
    Cohort.difference: first second among
    changes: reference new rules
    excesses: reference new repeat rules
    net_changes: reference new rules
    errors: cohort kind call
    losses: reference new rules * paired
  scanshift.stats.delong:
    DeLongResult: null
    delong_test: positive scores_a scores_b
  scanshift.stats.design:
    Rng: null
    BATCH_ELEMENTS: null
    DRAWN_TOGETHER: null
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
    TAIL: null
    resample_units: units rng
    with_observed: weights
    estimate: values n_units bounds
    mean_estimate: values units rng bounds
    share_estimate: hits units rng
    columns: name values
  scanshift.stats.limits:
    Beta: null
    Beta.variance: null
    Beta.cdf: x
    Beta.nodes: ''
    Share: null
    Share.estimate: null
    Share.upper: alpha
    Share.within: margin alpha
    Share.lower: alpha
    Share.grown: more z
    Difference: null
    Difference.estimate: null
    Difference.n: null
    Difference.negated: ''
    Difference.grown: more z
    PairedDifference: null
    PairedDifference.estimate: null
    PairedDifference.negated: ''
    PairedDifference.grown: more z
    Tally: null
  scanshift.stats.mmd:
    KernelWidth: null
    TILE: null
    MEDIAN_POINTS: null
    MAX_SUMMED_BLOCKS: null
    principal_components: points n_components rows
    Kernel: null
    Kernel.__init__: x y * n_components kernel_width
    Kernel.of_rows: values x y * n_components kernel_width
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
    unchanged: design x y n_resamples
    as_samples: x y * least
  scanshift.stats.planning:
    POWER: null
    MAX_PATIENTS: null
    LOOK_BACK: null
    RescanPlan: null
    LabelledPlan: null
    allowed_changes: n margin alpha
    rescan_power: n positive_share in_positives in_negatives rules
    loss_power: n rate expected_loss rules
    plan_rescans: expected_changed positive_share * expected_changed_positive power max_changed max_changed_per_call looks
    plan_labelled: sensitivity specificity positive_share * expected_loss power max_loss looks
  scanshift.stats.univariate:
    STEP_ELEMENTS: null
    WALK_ELEMENTS: null
    STRIP: null
    Walk: null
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
    whole: path
    write_json: path content
    read_json: path
    by_table: findings
    merge: parts
    tagged: findings
    write_findings: path findings
    read_findings: path
    note: text * warning
    write_frame: path frame
    read_frame: path columns
  scanshift.study: {}
  scanshift.study.acceptance:
    Margin: null
    Acceptance: null
    Acceptance.rules: cutoff
    Judged: null
    Scan: null
  scanshift.study.arms:
    Images: null
    ArmRecord: null
    ArmRecord.open_to_leakage: null
    ArmRecord.shared_by_targets: null
    NONE: null
    CROSS_ORGAN: null
    SAME_ORGAN: null
    NO_RECONSTRUCTION: null
    REINHARD: null
    MACENKO: null
    CEILING: null
    ARMS: null
    arms_made_by: images
  scanshift.study.calibration:
    Weight: null
    GAN_ARMS: null
    BASELINES: null
    LOSSES: null
    Gan: null
    Classifier: null
    Filter: null
    Calibration: null
    Calibration.gan_of: arm
  scanshift.study.coco:
    MAX_ANNOTATION_BYTES: null
    Coco: null
    load_json: path
    stated_sizes: content
    by_image: content path
    image_digests: path
    shared_parts: name file
    ImageNames: null
    ImageNames.__init__: names
    ImageNames.find: file
  scanshift.study.cohort:
    Cohort: null
    Cohort.slide_at: path
    Cohort.pixels_of: path
    Cohort.refuse_if_replaced: path
    ReplacedSlide: null
    pixel_files: slide
    slide_files: slide
    slide_stamps: slide
    image_identity: slide
    slide_identity: slide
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
  scanshift.study.correction:
    Correction: null
  scanshift.study.networks:
    HUB_ID: null
    INSTALLED: null
    Origin: null
    Origin.is_remote: null
    PROGRAMS: null
    origin_of: encoder
    split_factory: factory
    module_file: module folder
    factory_files: factory
    source_of: network
    is_local: network
    networks_of: study
    local_files: network
  scanshift.study.plan:
    MIN_PAD_UNITS: null
    MAX_SLIDES_A_SPECIMEN: null
    Study: null
    Study.__init__: config sheet
    Study.trains_nothing: null
    Study.makes_files: null
    Study.count_absent_slides: ''
    Study.cohort: scanner slides
    Study.shards: scanner
    Study.stores_pixels: scanner
    Study.labelled: slides
    Study.megabytes: scanner
    Study.diagnoses: slides
    Study.units: scanner split
    Study.classes: null
    Study.trainable: null
    Study.slide_trainable: null
    Study.models_of: source
    Study.slide_models_of: source
    Study.slide_sources: null
    Study.slide_cells: null
    Study.slide_encoders: null
    Study.sources: null
    Study.cells: null
    Study.pooled_model: null
    Study.too_few_for_pad: null
    Study.extractors: null
    Study.matched_pairs: null
    Study.calibration_slides: role scanner
    Study.calibration_cohort: role scanner
    Study.calibrates_a_model: null
    Study.arms: target
    load_study: files overrides
  scanshift.study.presets:
    Rgb: null
    HUB_PREFIXES: null
    Pooling: null
    Colours: null
    Preset: null
    Preset.scales: null
    IMAGENET: null
    HALF: null
    BIOPTIMUS: null
    HIBOU: null
    LUNIT: null
    FOUR_SCALES: null
    LAYER_SCALE: null
    SWIGLU: null
    UNI2: null
    VIRCHOW: null
    BASE: null
    LARGE: null
    GIANT: null
    HIBOU_LAYOUT: null
    PRESETS: null
    without_hub_prefix: name
    find_preset: name
    known_preset: name
  scanshift.study.reference:
    SCHEMA: null
    README: null
    TABLES: null
    MARK: null
    generated: root
  scanshift.study.settings:
    Count: null
    Positive: null
    Share: null
    Name: null
    EXPONENT: null
    FACTORY: null
    PROGRAM_SUFFIXES: null
    CHECKPOINT_SUFFIXES: null
    is_program: path
    OneOrMore: null
    Names: null
    Classes: null
    Factory: null
    ABMIL: null
    ABMIL_DEFAULTS: null
    Settings: null
    Patches: null
    Loading: null
    Encoder: null
    Encoder.recipe: null
    Training: null
    Trainable: null
    Trainable.backbone: null
    Model: null
    Model.exported: null
    Model.imported: null
    Model.trained: null
  scanshift.study.sheet:
    REQUIRED: null
    FILE_COLUMNS: null
    OPTIONAL: null
    MAX_SHEET_BYTES: null
    MAX_SCANNERS: null
    PLAUSIBLE_MPP: null
    NO_PATIENT: null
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
    balanced_splits: traits seed
  scanshift.study.stored_features:
    HDF5_SUFFIXES: null
    SUFFIXES: null
    UNNAMED: null
    STORED: null
    is_feature_file: path
    reads_features: model
    with_stored_features: config
  scanshift.subcommands: {}
  scanshift.subcommands.accept:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.apply:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.cache:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.check:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.compare:
    HELP: null
    GATE_IS_NOT_SAFETY: null
    declare: parser
    act: args
  scanshift.subcommands.correct:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.example:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.init:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.monitor:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.options:
    NUMBER: null
    TABLE_OPTIONS: null
    MODEL_OPTIONS: null
    RULE_OPTIONS: null
    numbers: text
    add_score_table: parser
    add_slide_model: parser
    add_margins: group
    add_rules: parser
    given: args
    table_options: args
    model_options: args
    rules_of: args
  scanshift.subcommands.plan:
    HELP: null
    RESCANS: null
    OTHER_CASES: null
    declare: parser
    act: args
  scanshift.subcommands.predict:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.presets:
    HELP: null
    declare: parser
    act: args
  scanshift.subcommands.run:
    HELP: null
    workflow_root: ''
    snakemake_arguments: study given
    declare: parser
    act: args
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
  scanshift.terms:
    Verdict: null
    Cause: null
    joined_causes: causes
    split_causes: cell
    Harm: null
    NextStep: null
  scanshift.versions:
    PACKAGE: null
    SHAPE_NO_RESULT: null
    STAGES: null
    module_fingerprint: name
    code_fingerprint: script
  scanshift.warm: {}
  scanshift.warm.launch:
    ADDRESSES: null
    ACCEPTED: null
    GRACE_SECONDS: null
    KILLED: null
    ask: address arguments
    main: command
  scanshift.warm.server:
    NETWORK_PACKAGE: null
    LIBRARIES: null
    Order: null
    Fork: null
    imports_of: script
    preload: modules
    cuda_has_started: ''
    die_with: launcher
    run_script: order launcher listener imported
    Server: null
    Server.__init__: listener modules * networks
    Server.serve: ''
    Server.take_order: ''
    Server.start: order launcher
    Server.finish: fork
    main: ''
  scanshift.warm.servers:
    LAUNCHER: null
    MAX_SOCKET_PATH: null
    ENVIRONMENT: null
    job_servers: modules
