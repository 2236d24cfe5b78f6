"""A model's record of its training, in words."""

from collections.abc import Iterator
from typing import Any


def describe_record(record: dict[str, Any], criterion: str) -> Iterator[str]:
    """A line for each part that the record has. `criterion` is what chose the best estimator."""
    shares = record["stacking_weights"]
    if len(shares) > 1:
        yield "Stacking weights: " + ", ".join(f"{name} {x:.0%}" for name, x in shares.items())
        yield f"Single best estimator by {criterion}: {record['best_estimator']}"
    if classes := record.get("classes"):
        counts = ", ".join(f"{count:,} {name}" for name, count in classes["counts"].items())
        yield f"Classes learnt from {counts}: log loss {classes['log_loss']:.3f} out of fold"
    if record.get("groups", 1) > 1:
        yield f"Validated across {record['groups']:,} groups or fields"
    if record["weighted"]:
        yield (
            f"Weighted to the target: effective size {record['effective_size']:,.0f}, "
            f"{record['uncovered']:.1%} of the target uncovered"
        )
    if distances := record.get("distillation"):
        yield (
            "From the full model, on rows not learnt from: PDFs {divergence:.4f} nats, zbest "
            "{zbest:.4f} (1 + z), zspread {zspread:.0%}".format(**distances)
        )
