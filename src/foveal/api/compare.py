"""`foveal.compare`: which of two models is better, from their stored results. It needs no torch."""

from pathlib import Path

from foveal.api.results import Audit
from foveal.findings.comparison.result import Comparison, compare_folders


def compare(
    a: Audit | str | Path,
    b: Audit | str | Path | None = None,
    *,
    model_a: str | None = None,
    model_b: str | None = None,
    show_names: bool = False,
) -> Comparison:
    """Compare two models on the patients that both were tested on.

    Args:
        a: What `foveal.audit` returned, or a results folder.
        b: The same for the other model. Without it, two models of `a` are compared.
        model_a: The first model's name, where its folder holds several.
        model_b: The second model's.
        show_names: Also name the models and data sets that are called after a file.

    Example:
        >>> foveal.compare("results-old", "results-new").better
        'b'
    """
    second = None if b is None else _folder(b)
    return compare_folders(_folder(a), second, model_a, model_b, show_names=show_names)


def _folder(results: Audit | str | Path) -> Path:
    return results.folder if isinstance(results, Audit) else Path(results)
