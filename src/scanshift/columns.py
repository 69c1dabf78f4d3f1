"""Every table under `results/tables`, and its columns. Names and columns are public: add, but never remove."""


def _limits(*names: str) -> str:
    return " ".join(f"{name}_low {name}_high" for name in names)


def _estimates(*names: str) -> str:
    return " ".join(f"{name} {_limits(name)}" for name in names)


_CELL = "model source target"
_PAIR = "encoder source target"
_TEST = "distance p_patch p_specimen verdict p_adjusted p_floor statistic null_q95 n_paired n_source_only n_target_only"
_DROPS = ("accuracy_drop", "f1_drop", "auc_drop", "plain_accuracy_drop")

_SHIFT = {
    "summary": f"{_CELL} verdict {_estimates('loss')} loss_kind harmed cause next_step",
    "performance": f"{_CELL} accuracy f1 auc {_limits('accuracy', 'f1', 'auc')} "
    f"{_estimates('plain_accuracy', *_DROPS)} calibration_error invertible n_patches n_units",
    "confusion": f"{_CELL} true predicted patches share",
    "predicted_shares": f"{_CELL} class share",
    "roc": f"{_CELL} class fpr tpr",
    "bbsd": f"{_CELL} {_TEST} class unfit",
    "bbsd_classes": f"{_CELL} class distance p_patch",
    "score_quantiles": f"{_CELL} class quantile score",
    "bbsd_hard": f"{_CELL} {_TEST}",
    "bbsd_equal_mix": f"{_CELL} {_TEST}",
    "mmd": f"{_PAIR} {_TEST} {_limits('distance')}",
    "mmd_equal_mix": f"{_PAIR} {_TEST}",
    "pad": f"extractor kind source target {_estimates('pad')} error macro_f1 fnr_sd n_patches n_units",
    "pad_scanners": "extractor scanner fnr fdr f1",
    "source_centric": "metric model scanner mean cv",
    "target_centric": "metric model scanner mean cv",
    "correlations": "metric source model_a model_b pearson spearman",
    "published": f"metric {_CELL} published ours",
    "appearance": "scanner class metric mean sd",
    "appearance_patches": "scanner class metric value",
    "appearance_tests": "source target class metric wasserstein difference p_patch p_specimen",
    "layers": "kind network source target depth layer distance relative",
    "projections": "kind network source scanner label x y",
    "causes": f"{_PAIR} cause left_after_colour left_at_equal_mix class_mix_distance colour_distance sharpness_ratio "
    "orientation_difference",
    "registration": "source target specimen source_path target_path method status residual rotation scale mirrored "
    "patches a b c d e f",
    "agreement": f"{_CELL} {_estimates('agreement', 'score_change')} accuracy_bound n_patches n_units",
    "agreement_curve": f"{_CELL} confidence drop",
    "disagreement": f"{_CELL} specimen path x y extent agrees score_change",
    "retrieval": f"{_PAIR} {_estimates('cosine', 'top1', 'top10')} candidates n_patches n_units",
    "estimates": f"{_CELL} method estimate estimated_drop truth error",
    "shift_measures": "measure spearman spearman_f1 cells",
    "ranking": f"encoder {_estimates('robustness_index', 'worst_f1', 'mmd', 'pad', 'top1')} worst_source worst_target",
    "slides": "scanner path specimen unit split width height mpp icc annotated skipped_shapes kept background "
    "unlabelled over_cap",
    "quality": "scanner path flag",
    "design": "scanner slides specimens units shared_units train val test mpp icc",
    "notes": "level text",
}
_CALIBRATION = {
    "calibration": f"arm tested_on level class auc {_limits('auc')} target n_units open_to_leakage",
    "calibration_delong": "target class arm reference auc auc_reference p p_adjusted",
    "calibration_gain": f"target arm level {_estimates('gain')} recovered",
    "calibration_patients": "target arm unit label predicted class score",
    "calibration_filter": "target path patches kept blurred pen masked",
    "calibration_training": "target arm step reconstruction cycle identity adversarial discriminator converged",
    "calibration_translators": "target arm steps converged reconstruction seam glass_darkening",
    "calibration_shift": "target arm method network distance p_patch p_specimen verdict p_adjusted p_floor null_q95",
    "calibration_colour": "target set class metric mean sd",
    "calibration_values": "target set metric value",
    "calibration_distances": "target set_a set_b class metric wasserstein difference p_patch p_specimen",
    "template_check": "target source_distance template_distance nearer",
    "leakage": "target set_a set_b metric wasserstein relative difference p_patch p_specimen segmentation",
    "calibration_tsne": "target network set label x y",
}

SHIFT_TABLES = {name: columns.split() for name, columns in _SHIFT.items()}
CALIBRATION_TABLES = {name: columns.split() for name, columns in _CALIBRATION.items()}
_SPREAD = "table network source target detail metric mean sd min max seeds"
TABLES = SHIFT_TABLES | CALIBRATION_TABLES | {"spread": _SPREAD.split()}

# Read as text, so that an id such as 007 or NA survives.
_TEXT = (
    "model encoder extractor network source target scanner class true predicted label path specimen unit split verdict "
    "loss_kind cause next_step kind metric model_a model_b layer source_path target_path method status measure "
    "worst_source worst_target flag level text arm tested_on reference set set_a set_b segmentation table detail"
)
TEXT_COLUMNS = frozenset(_TEXT.split())
