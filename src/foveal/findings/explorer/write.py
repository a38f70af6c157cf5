"""Put the explorer into the report, or write it for all cases as a folder of its own."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from foveal import __version__
from foveal.errors import FovealError
from foveal.evidence.stored import StoredStudy
from foveal.findings.explorer.cases import ExplainedCases
from foveal.findings.explorer.pack import described, packed
from foveal.findings.explorer.shown import shown_case, shown_description
from foveal.findings.mailing.study import MailedStudy
from foveal.progress import Reporter
from foveal.report.html import package_text, render
from foveal.store.folder import claim

#: A report stays under this many bytes.
REPORT_BYTES = 14_900_000
_PACKAGE, _STORED = "foveal.findings.explorer", "cases.json"
SCRIPT = "".join(
    package_text(_PACKAGE, f"{name}.js") for name in ("state", "draw", "signs", "explorer")
)
STYLE = Markup(package_text(_PACKAGE, "explorer.css"))


def store_for_report(cases: ExplainedCases, folder: Path, linked: Collection[str] = ()) -> None:
    """Fill `gallery/`, so that a report can be rebuilt without the images and the maps.

    The cases that the summary has `linked` to are the last to be left out.
    """
    (folder / _STORED).write_text(json.dumps(_first_cases(cases, linked)), encoding="utf-8")


def explorer_section(study: MailedStudy, room: int) -> Markup:
    """Return as many cases as fit into `room` bytes, or nothing if the folder has no maps."""
    if (path := study.root / "gallery" / _STORED).exists():
        stored = json.loads(path.read_bytes())
    else:
        try:
            stored = _first_cases(ExplainedCases(study.stored, study.run))
        except FovealError:
            return Markup()
    data = shown_description(study, stored["described"])
    data |= {"cases": [], "blobs": {}}
    room -= len(_section(study, data))
    for one in stored["packed"]:
        entry, blobs = shown_case(study, data["columns"], one)
        if (room := room - len(_as_json([entry, blobs]))) < 1000:
            break
        data["cases"].append(entry)
        data["blobs"] |= blobs
    data["cases"].sort(key=lambda case: case.get("place", 0))
    return _section(study, data)


def write_explorer(root: Path, out: Path, reporter: Reporter, *, show_names: bool = False) -> int:
    """Write a page that loads each case when it shows it, and return the number of cases."""
    study = MailedStudy(StoredStudy.open(root), show_names=show_names)
    cases = ExplainedCases(study.stored, study.run)
    data = shown_description(study, described(cases))
    data |= {"cases": [], "folder": "cases/"}
    if not study.key.path.exists():
        study.save_key()
    with claim(out, "explorer") as folder:
        with folder.stage("cases", "") as draft, reporter.task("Writing", len(cases.table)) as show:
            for one in packed(cases):
                entry, blobs = shown_case(study, data["columns"], one)
                data["cases"].append(entry)
                show(len(data["cases"]))
                # Scripts, because a browser lets a page on the disk read no other kind of file.
                for name, blob in blobs.items():
                    (draft / f"{name}.js").write_text(f'fovealBlob("{name}","{blob}");', "ascii")
        values = {"results": study, "section": _section(study, data), "style": STYLE}
        page = render(package_text(_PACKAGE, "page.html"), (), script=SCRIPT, **values)
        folder.write_text("index.html", page)
        folder.write_run({"complete": True, "versions": {"foveal": __version__}})
    return len(data["cases"])


def _first_cases(cases: ExplainedCases, linked: Collection[str] = ()) -> dict[str, Any]:
    kept, room = [], REPORT_BYTES
    for one in packed(cases, linked) if len(cases.table) else ():
        if (room := room - len(json.dumps(one))) < 0:
            break
        kept.append(one)
    return {"described": described(cases), "packed": kept}


def _section(study: StoredStudy, data: dict[str, Any]) -> Markup:
    kept = {"cases": len(data["cases"]), "mistakes": sum(case["mistake"] for case in data["cases"])}
    values = {"results": study, "total": data["total"], "kept": kept, "data": _as_json(data)}
    return Markup(render(package_text(_PACKAGE, "explorer.html"), (), **values))


def _as_json(value: object) -> Markup:
    return htmlsafe_json_dumps(value, separators=(",", ":"), allow_nan=False)
