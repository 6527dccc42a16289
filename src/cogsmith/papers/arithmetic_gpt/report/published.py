"""Figures from the two papers. They are shown only beside results on the published human data."""

_DATASETS = ("choices13k", "cpc18", "gershman20", "agrawal23", "choices13k_all")


def _by_dataset(rows: dict[str, tuple[float | None, ...]]) -> dict[tuple[str, str], float]:
    return {
        (row, dataset): value
        for row, values in rows.items()
        for dataset, value in zip(_DATASETS, values, strict=False)
        if value is not None
    }


# R² in percent. The LLM rows are Llama-3-70B-Instruct's.
CROSS_VALIDATED = _by_dataset(  # Table A1
    {
        "uniform": (56.4, 46.3, 56.7, 81.5),
        "uniform_ablated": (38.5, 21.9, 51.1, 54.0),
        "ecological": (57.7, 51.7, 57.1, 83.7),
        "ecological_ablated": (38.5, 33.6, 55.3, 68.3),
        "untrained": (33.1, 23.5, 15.3, 50.4),
        "text embeddings": (54.0, 35.0, 52.7, 89.9),
        "arithmetic embeddings": (38.6, 20.8, 54.9, 87.6),
        "mlp": (62.3, 50.3, 58.7, 84.9),
    }
)
IN_SAMPLE = _by_dataset(  # Table 3, then Table A2
    {
        "uniform": (69.3, 63.2, 64.0, 96.1, 64.0),
        "uniform_ablated": (57.5, 37.9, 59.8, 81.1, 49.2),
        "ecological": (70.8, 65.5, 67.8, 95.5, 64.3),
        "ecological_ablated": (61.4, 33.8, 60.7, 80.1, 52.1),
        "untrained": (21.0, 28.4, 10.8, 21.1),
        "text choices": (14.2, 8.3, 4.0, 3.0, 14.6),
        "text embeddings": (66.2, 55.7, 66.5, 98.0, 65.6),
        "arithmetic embeddings": (63.6, 34.8, 69.3, 96.0, 60.6),
        "prospect": (51.5, 54.2, None, None, 45.6),
        "hyperbolic": (None, None, 53.4, 36.1),
        "expected_value": (31.6, 43.9, 41.7, 26.1, 40.2),
        "mlp": (82.7, 97.8, 60.6, 94.0, 73.8),
    }
)
ARITHMETIC = {  # Table A5, by model and test set
    ("uniform", "uniform"): 0.8261,
    ("uniform", "ecological"): 0.9336,
    ("ecological", "uniform"): 0.9388,
    ("ecological", "ecological"): 0.9780,
    ("llm", "uniform"): 0.2097,
    ("llm", "ecological"): 0.3879,
}
IMPLICIT = [  # Figure 2 and section 5.2
    dict(zip(("model", "gamma", "alpha", "beta", "lambda", "k"), row, strict=True))
    for row in (
        ("published: ecological", "0.58", "0.42", "0.45", "1.4", "0.08"),
        ("published: people", "0.61-0.7", "0.5-0.9", "0.5-0.9", "2.25", "0.01-0.1"),
    )
]


def _by_levels(
    rows: tuple[float, ...], columns: tuple[float, ...], values: list[list[float]]
) -> dict[tuple[float, float], float]:
    return {(r, c): values[i][j] for i, r in enumerate(rows) for j, c in enumerate(columns)}


_A3, _A4 = ((10**4, 10**5, 10**6), (16, 104, 320)), ((0, -0.945, -2), (0.27, 1, 2))
SWEEPS = {  # Tables A3 and A4, by their factors and the dataset
    ("count", "hidden", "choices13k"): _by_levels(
        *_A3, [[29.1, 50.0, 57.7], [31.4, 55.5, 57.2], [30.6, 54.7, 57.7]]
    ),
    ("count", "hidden", "agrawal23"): _by_levels(
        *_A3, [[63.0, 84.1, 83.6], [63.4, 81.6, 83.6], [56.8, 83.4, 83.7]]
    ),
    ("value_exponent", "probability_shape", "choices13k"): _by_levels(
        *_A4, [[56.5, 56.4, 56.0], [57.7, 56.7, 56.5], [55.7, 56.3, 55.5]]
    ),
    ("value_exponent", "probability_shape", "agrawal23"): _by_levels(
        *_A4, [[82.5, 81.5, 77.5], [83.7, 78.4, 77.6], [85.9, 82.6, 82.2]]
    ),
}
