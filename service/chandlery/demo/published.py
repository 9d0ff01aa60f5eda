"""The demo's real data: a reproduction of the comparison of Blondin, Mandel & Kirshner (2011)."""

from importlib.resources import files

from chandlery.ranking.execution.file_comparison import evaluate_table
from chandlery.ranking.request import RunType
from chandlery.results.table import ResultTable

PAPER_RESULTS = {
    "x1+c": (0.204, None),
    "R_6630_4400": (0.189, -0.018),
    "x1+R_6630_4400": (0.201, -0.006),
    "c+Rc_6420_5290": (0.175, -0.032),
    "x1+c+Rc_5690_5360": (0.164, -0.044),
    "R_6630_4400+Rc_5160_5290": (0.162, -0.052),
    "c+Rc_6420_5290+Rc_5690_5550": (0.151, -0.063),
}
"""The WRMS and Δ that the paper gives for its best models, mag. Shown only for comparison."""


def reproduce_published_comparison() -> ResultTable:
    """Compute leave-one-out scores from the paper's Table 1, beside its ten-fold scores."""
    content = (files(__package__) / "blondin2011_table1.csv").read_bytes()
    comparison = evaluate_table(content, RunType.COMPARE, list(PAPER_RESULTS), {"folds": "loo"})
    scores_by_model = {row["model"]: row for row in comparison.to_records()}
    rows = []
    for model, (paper_wrms, paper_delta) in PAPER_RESULTS.items():
        scores = scores_by_model[model]
        rows.append(
            (model, scores["wrms"], paper_wrms, scores["delta"], scores["delta_err"], paper_delta)
        )
    return ResultTable(("model", "wrms", "paper_wrms", "delta", "delta_err", "paper_delta"), rows)
