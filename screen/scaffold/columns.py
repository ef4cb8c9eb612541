"""The columns of the scaffold assay's tables."""

from screen.column import Column

TIME = Column("time_h", "float64", "h", "When the specimen was imaged.")
UNIT = Column("unit", "string", "", "What `L` is: `µm` or `px`.")
NUCLEI = (
    Column("label", "int32", "", "The nucleus's value in its image of labels."),
    Column("z", "float32", "planes", "Its centroid in the source image, from 0. Null in a flat image."),
    Column("y", "float32", "px", "As `z`."),
    Column("x", "float32", "px", "As `z`."),
    Column("volume", "float32", "L³", "Its voxels times a voxel's volume. In a flat image, its area."),
    Column("diameter", "float32", "L", "That of a sphere, or in a flat image a disc, of that volume."),
    Column("elongation", "float32", "", "Its longest axis over its shortest, by second moments."),
    Column("flatness", "float32", "", "Its middle axis over its shortest. Null in a flat image."),
    Column("nearest", "float32", "L", "The distance to the nearest other centroid."),
    Column("intensity", "float32", "", "Its mean brightness above the image's background."),
    Column("at_edge", "bool", "", "Whether the image's edge cuts it, so that its size is too small."),
    UNIT,
)
SPECIMENS = (
    TIME,
    Column("status", "string", "", "`ok`, `missing` or `failed`."),
    Column("n_cells", "int32", "", "The nuclei in all its fields, less fragments."),
    Column("wound_fraction", "float32", "", "Always null."),
    UNIT,
    Column("n_fragments", "int32", "", "The objects set aside as too small."),
    Column("area", "float64", "L²", "What its fields cover."),
    Column("density", "float64", "1/L³", "`n_cells` over the imaged volume."),
    Column("diameter_mean", "float32", "L", "Of the nuclei that no edge cuts."),
    *(Column(f"diameter_q{q}", "float32", "L", f"Their {q}% quantile.") for q in (10, 50, 90)),
    Column("nearest_mean", "float32", "L", "The mean of `nearest`."),
    Column(
        "clustering",
        "float32",
        "",
        "The mean `nearest` of random points, 0.554 / ∛`density`, over `nearest_mean`. Above 1 is clustered, "
        "on fibres or in colonies.",
    ),
    Column("depth_median", "float32", "L", "The nuclei's median distance from the first plane."),
    Column(
        "signal_kept",
        "float32",
        "",
        "The share of `intensity` kept from one end of the nuclei's depths (5% to 95%) to the other, by a "
        "line fitted to its log. Null under 20 nuclei.",
    ),
    Column(
        "fades",
        "bool",
        "",
        "Whether that is clearly under `scaffold.fades_below`. Nuclei may then be missed.",
    ),
)
DEPTHS = (
    TIME,
    Column("depth", "float32", "L", "Where the slab starts, from the first plane."),
    Column("n_cells", "int32", "", "The nuclei whose centroids lie in it."),
    Column("intensity", "float32", "", "Their median."),
)
