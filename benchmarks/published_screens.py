"""Two published screens as tables of wells, from their authors' files."""

import pandas as pd

from screen.plates.wells import spell_well


def read_kcviab(folder):
    """Boutros et al., Science 2004, as cellHTS2 ships it, and their scores: high for low viability."""
    listed = pd.read_csv(folder / "Platelist.txt", sep="\t")
    wells = pd.concat(
        pd.read_csv(folder / name, sep="\t", names=["plate", "well", "viability"]).assign(Plate=layout)
        for name, layout in zip(listed["Filename"], listed["Plate"], strict=True)
    )
    scores = pd.read_csv(folder / "Analysis2003.txt", sep="\t").rename(columns={"Well": "well"})
    wells = wells.merge(scores[["Plate", "well", "Score"]], "left", ["Plate", "well"])
    roles = {"A01": "empty", "A02": "empty", "B01": "negative", "B02": "positive"}
    role = wells["well"].map(roles).fillna("sample")
    names = (wells["Plate"].astype(str) + " " + wells["well"]).where(role == "sample", role)
    table = wells[["plate", "well", "viability"]].assign(perturbation=names, role=role)
    return table, wells["Score"].groupby(names).first().dropna()


def read_idr0028(folder):
    """Pascual-Vargas et al., Sci Data 2017: plates 1A and 1B, with the commonest shape phenotype and mock.

    The authors' own counts of cells in each shape class are left out, since the phenotypes come from them.
    """

    def read(name):
        table = pd.read_csv(folder / name, sep="\t", encoding="latin-1").copy().query("Plate.str[-2] == '1'")
        return table.assign(plate=table["Plate"].str[-2:], well=table["Well"].map(spell_well))

    features, calls = read("LM2_siGENOME_features.txt"), read("idr0028-screenA-processed.txt")
    shape = calls[calls["plate"] == "1A"][[f"Phenotype {n}" for n in range(1, 6)]].count().idxmax()
    wells = features.merge(
        calls[["plate", "well", shape]].dropna().drop_duplicates(), "left", ["plate", "well"]
    )
    mock = wells["Genes"] == "Cells"
    columns = {
        "perturbation": wells["Genes"],
        "role": mock.map({True: "negative", False: "sample"}),
        "class": wells[shape].mask(mock, "mock"),
        "n_cells": wells["Number of Cells selected"],
    }
    return pd.concat(
        [wells[["plate", "well"]], pd.DataFrame(columns), wells.filter(like="Mean per Well")], axis=1
    )
