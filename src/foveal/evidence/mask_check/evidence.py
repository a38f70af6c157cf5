"""Do the user's masks fit their pictures? Every test of anatomy takes them on trust."""

from collections.abc import Iterator
from dataclasses import asdict

from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.base import Evidence
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.mask_check.measure import LEAST_FIT, checked
from foveal.evidence.stored import StoredStudy
from foveal.report.view import View, counts, percents, words
from foveal.segmentation.names import lacking, standard_name
from foveal.store.columns import share, text
from foveal.store.common_columns import DATASET, MODEL, N_IMAGES, STRUCTURE
from foveal.store.tables import Table, Tables

MASK_CHECKS = Table(
    "mask_checks",
    "model, data set and structure that you outlined",
    *(MODEL, DATASET, STRUCTURE, N_IMAGES),
    share("fit", "How often a mask covers more contrast than if moved, mirrored or exchanged"),
    share("agreement", "How many masks lie where Foveal finds the structure, if `fit` is low"),
    text("verdict", f"`fits` if either reaches {LEAST_FIT}, else `doubted` or `unchecked`"),
)


class MaskCheck(Evidence):
    name, title, tables = "mask-check", "Your masks", (MASK_CHECKS,)
    question, purpose = "anatomy", "Do the masks that you gave fit their pictures?"

    def why_left_out(self, model: StudiedModel) -> str:
        return ""

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model = results.model
        anatomy = model.options(AnatomySettings)
        shuffled = model.tested.sample(frac=1, random_state=model.seed)
        for evaluation in model.evaluations:
            rows = list(evaluation.of(shuffled).index)
            for name in model.structures:
                if name in anatomy.join or not lacking([standard_name(name)], anatomy.checked):
                    continue
                if (check := checked(results.prepared, rows, name)).n:
                    row = asdict(check) | {"structure": name, "verdict": check.verdict}
                    tables.add(MASK_CHECKS, [row], **evaluation.keys)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(MASK_CHECKS, model=model, dataset=dataset)
        columns = [
            words("Structure", rows.structure),
            counts("Images", rows.n),
            percents("Stands out", rows.fit),
            percents("Where Foveal finds it", rows.agreement),
            words("Check", rows.verdict),
        ]
        remark = f"Masks fit if either share reaches {LEAST_FIT:.0%}."
        yield View("Whether the masks fit their pictures", columns, remark=remark, in_paper=False)
