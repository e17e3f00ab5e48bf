"""Finding duplicates, with us and with Splink, on the same blocks.

usage: python -m benchmarks.linkers NAME TASK FILE OUTPUT
"""

import sys

import pandas as pd

FEBRL = [
    "given_name",
    "surname",
    "street_number",
    "address_1",
    "address_2",
    "suburb",
    "postcode",
    "state",
    "date_of_birth",
    "soc_sec_id",
]
TIERS = {
    "febrl": {
        "similar": FEBRL,
        "block_on": [["given_name"], ["surname"], ["postcode"], ["date_of_birth"], ["soc_sec_id"], ["address_1"]],
        "threshold": 0.57,
    },
    "people": {
        "similar": ["given_name", "surname", "street", "postcode", "birth_date"],
        "block_on": [["postcode"], ["surname", "birth_date"], ["given_name", "birth_date"], ["street", "surname"]],
        "threshold": 0.8,
    },
}
TRAINING = {"febrl": [["date_of_birth"], ["soc_sec_id"]], "people": [["surname", "birth_date"], ["postcode", "street"]]}


def with_merge(task: str, rows: pd.DataFrame, tier: dict[str, object] | None = None) -> pd.Series:
    import merge_pipeline

    clusters = merge_pipeline.merge({"merge": {"match_on": [tier or TIERS[task]]}}, {"rows": rows}).arrow("clusters")
    return clusters["golden_id"].to_pandas()


def with_learning(task: str, rows: pd.DataFrame) -> pd.Series:
    """No blocks and no threshold."""
    return with_merge(task, rows, {"similar": TIERS[task]["similar"]})


def with_splink(task: str, rows: pd.DataFrame) -> pd.Series:
    """Trained without labels, by expectation maximisation."""
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on
    from splink.comparison_library import LevenshteinAtThresholds

    settings = SettingsCreator(
        "dedupe_only",
        comparisons=[LevenshteinAtThresholds(field, [1, 2]) for field in TIERS[task]["similar"]],
        blocking_rules_to_generate_predictions=[block_on(*fields) for fields in TIERS[task]["block_on"]],
        retain_matching_columns=False,
    )
    linker = Linker(DuckDBAPI().register(rows), settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match([block_on(*TRAINING[task][1])], recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for fields in TRAINING[task]:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(*fields))
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.5)
    return clusters.as_duckdbpyrelation().order("unique_id").select("cluster_id").df()["cluster_id"]


if __name__ == "__main__":
    name, task, file, output = sys.argv[1:]
    globals()[f"with_{name}"](task, pd.read_parquet(file).drop(columns="entity")).to_frame("cluster").to_parquet(output)
