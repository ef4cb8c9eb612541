"""The columns of the tables that the analysis writes."""

from screen.column import Column


def _text(name: str, meaning: str) -> Column:
    return Column(name, "string", "", meaning)


def _number(name: str, meaning: str) -> Column:
    return Column(name, "float64", "", meaning)


def _count(name: str, meaning: str) -> Column:
    return Column(name, "int32", "", meaning)


_PLATE = _text("plate", "The plate's name, as given.")
_PERTURBATION = _text("perturbation", "As in the plate map.")
_DOSE = _number("dose", "As in the plate map. Each dose is scored apart.")
_REAGENT = _text("reagent", "As in the plate map.")
_ROLE = _text("role", "`sample`, `negative`, `positive` or `empty`.")
_RESULT = (
    _text("readout", "The column that was scored."),
    _number("score", "Standard errors from the reference; negative below it."),
    _number("p_value", "Two-sided. Null for a negative control, and where `note` says why."),
    _number("q_value", "Benjamini and Hochberg's, among the samples or among the positive controls."),
    Column("hit", "bool", "", "`q_value` is at most the setting `fdr`."),
    _text(
        "verdict",
        "For a hit: `slower`, `faster` or `toxic`; `lower` or `higher` for a readout that is not of the "
        "wound. Also `toxic` where no well kept enough cells to be scored.",
    ),
    _ROLE,
    _count("n_wells", "Wells that were scored."),
    _number("value", "The median raw readout."),
    _number("effect", "The median corrected difference from the reference, in the readout's unit."),
    _number("cell_ratio", "The lesser of the cell count and its growth, as a share of the reference's."),
    _text("note", "Why there is no score, which well or reagent disagrees, or that a hit rests on one well."),
)

TABLES: dict[str, tuple[Column, ...]] = {
    "plates": (
        _PLATE,
        _number("z_prime", "1 − 3 (sum of the controls' deviations) / |difference of their means|."),
        _number("robust_z_prime", "The same, with medians and scaled MADs."),
        _number("ssmd", "(Positive − negative mean) / √(sum of their variances)."),
        *(
            column
            for role in ("negative", "positive")
            for column in (
                _count(f"n_{role}", f"Usable {role} controls."),
                _number(f"{role}_mean", "Their mean raw readout."),
                _number(f"{role}_sd", "Their standard deviation."),
            )
        ),
        _number("replicate_r", "Pearson's r of each sample well with the mean of its replicates."),
        _number("edge_effect", "Median outer − inner reference well, before correction, in `spread`s."),
        _text("reference", "What the plate was normalised by: `samples` or `negatives`."),
        _text("rule", "Why that reference was chosen."),
        _number("centre", "The reference's raw readout."),
        _number("spread", "The noise of a well after correction, in the readout's unit."),
        _count("n_wells", "Wells in the data or in the plate map."),
        _count("n_scored", "Those that were scored."),
        _text("set_aside", "Why the plate was not scored."),
        _text("warning", "What is doubtful about it."),
        _text("note", "Why Z' or SSMD is null."),
    ),
    "hits": (
        _PERTURBATION,
        _DOSE,
        *_RESULT,
        _count("n_reagents", "Reagents that were pooled."),
        _count("n_reagent_hits", "Those that are hits by themselves."),
    ),
    "reagents": (_PERTURBATION, _REAGENT, _DOSE, *_RESULT),
    "scores": (
        _PLATE,
        _text("well", "Every well of the data or of the plate map has a row."),
        _PERTURBATION,
        _REAGENT,
        _DOSE,
        _ROLE,
        _text("class", "As in the plate map."),
        _number("value", "The raw readout."),
        _number(
            "normalised", "Its corrected difference from the plate's reference, in the plate's `spread`s."
        ),
        _text("set_aside", "Why the well was not scored."),
        Column("disagrees", "bool", "", "It is far from its replicates, so they were tested without it."),
        _number("pc1", "The first principal component of the well's profile."),
        _number("pc2", "The second."),
    ),
    "classes": (
        _PERTURBATION,
        _text("predicted_class", "A class of the plate map, `negative control`, or `unlike any`."),
        _number("probability", "Of that class, calibrated on held-out plates. Null where it cannot be."),
        _text("nearest_class", "The most likely class, however far away."),
        _text("known_class", "The plate map's. Such a perturbation is predicted from other plates alone."),
    ),
    "validation": (
        _text("classes", "`all`, or the pair of classes to be told apart."),
        _text("held_out", "`all` for each plate in turn, or the plates that this row tests."),
        _count("n_wells", "Wells tested."),
        _number("accuracy", "Balanced accuracy from the whole profile."),
        _number("readout_and_count", "The same, from the readout and the cell counts alone."),
        _number("position_alone", "The same, from the well's position alone."),
        _number("shuffled", "Its mean when labels are shuffled within each plate."),
        _number("chance", "1 / the number of classes."),
        _number("p_value", "The share of shuffles that did as well."),
    ),
    "neighbours": (
        _PERTURBATION,
        _DOSE,
        _count("rank", "1 for the nearest."),
        _text("neighbour", "Another perturbation."),
        _number("neighbour_dose", "Its dose."),
        _number("similarity", "The cosine between their mean profiles."),
    ),
}
"""`hits` and `scores` also carry the plate map's other columns, as text."""
_TIME = _number("time_h", "When the specimens were imaged.")
SCAFFOLD_TABLES: dict[str, tuple[Column, ...]] = {
    "scaffolds": (
        _PERTURBATION,
        _DOSE,
        _TIME,
        _count("n_specimens", "The wells measured at that time."),
        _number("mean_nuclei", "Their mean count."),
        _number("mean_low", "The start of its 95% interval. Null for one specimen."),
        _number("mean_high", "Its end."),
        _number("adhesion", "`mean_nuclei` at the condition's first time."),
        _number("fold_change", "The mean count per imaged area, over that at the first time."),
        _number("fold_low", "The start of its 95% interval. Null at the first time, or with one specimen."),
        _number("fold_high", "Its end."),
        _number("mean_diameter", "The mean of the specimens' `diameter_mean`."),
        _count("n_fading", "The specimens whose signal fades with depth."),
    ),
    "specimens": (_text("plate", "The plate."), _text("well", "The well."), _TIME, _PERTURBATION, _DOSE),
}
ALL_TABLES = TABLES | SCAFFOLD_TABLES
