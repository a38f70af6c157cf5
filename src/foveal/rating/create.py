"""`foveal rate create`: draw the pictures, and freeze who sees what."""

import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import cpu_count
from pathlib import Path

import numpy as np

from foveal.errors import FovealError
from foveal.private import with_names
from foveal.rating.cases import Case, Pool
from foveal.rating.database import Database
from foveal.rating.ordering import items_for
from foveal.rating.own_maps import pool_from_own_maps
from foveal.rating.phases import PHASES
from foveal.rating.pictures import OPENING_SIDE, CasePictures, draw_case
from foveal.rating.promotion import promote
from foveal.rating.raters import read_raters, write_links
from foveal.rating.records import Design, Rater
from foveal.rating.request import CreateOptions
from foveal.rating.screened import Screened
from foveal.rating.selection import choose_cases, choose_methods, untestable
from foveal.rating.texts import TEXTS_FILE, default_texts, read_texts
from foveal.report.wording import listed
from foveal.store.folder import read_run
from foveal.store.migrate import refuse_burned_in_text

Say = Callable[[str], None]


def create_reader_study(
    source: Path,
    raters_file: Path,
    out: Path,
    options: CreateOptions,
    pool_from_results: Callable[[Path, str | None], Pool],
    texts: Path | None = None,
    *,
    address: str | None = None,
    say: Say = lambda _: None,
) -> None:
    """The folder appears whole or not at all, and only its owner can read it.

    `pool_from_results` gives the cases of a results folder, for a model's name or None.
    """
    if not (phase := PHASES.get(options.phase)):
        raise FovealError(
            f"phase should be {listed(map(repr, PHASES), 'or')}, not '{options.phase}'."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FovealError(f"{out} exists. A study is never overwritten, so choose a new folder.")
    raters = read_raters(raters_file)
    if texts:
        read_texts(texts)
    options, screened, screening = _promoted(options, say)
    if not read_run(source):
        pool = pool_from_own_maps(source, options)
    elif flags := options.given("crop", "pixel_range"):
        raise FovealError(
            f"Raters see what the model saw. Run the study again with {listed(flags)}, and leave "
            "that out here."
        )
    else:
        if not options.allow_burned_in_text:
            refuse_burned_in_text(source)
        pool = pool_from_results(source, options.model)
    pool = phase.prepared(pool, options)
    methods = choose_methods(pool, options)
    forms = choose_cases(pool, options, [*methods, *options.controls], screened)
    design = _design(source, pool, options, methods, screening)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".foveal-", dir=out.parent) as aside:
        (draft := Path(aside) / "study").mkdir(mode=0o700)
        (draft / "images").mkdir()
        (draft / TEXTS_FILE).write_bytes(texts.read_bytes() if texts else default_texts().encode())
        cases = [case for own in forms.values() for case in own]
        draw = partial(draw_case, methods=[*methods, *design.controls], folder=draft / "images")
        with ThreadPoolExecutor(min(8, cpu_count() or 1)) as threads:
            drawn = list(threads.map(draw, cases))
        with Database(draft, new=design) as database:
            with database.transaction():
                _store_cases(database, cases, drawn)
                _store_raters(database, raters, forms, options)
                database.log("created", options.model_dump(mode="json"))
            write_links(database, address)
        if out.exists():
            out.rmdir()
        shutil.move(draft, out)
    too_small = untestable(design, len(raters), forms[phase.main_form])
    for warning in pool.warnings + too_small + _picture_warnings(drawn):
        say(f"Warning: {with_names(warning)}")
    for form, own in forms.items():
        if own:
            sizes = sorted(Counter(case.label_group for case in own).items())
            counts = ", ".join(
                f"{n} with '{group}'" if group[:1] in set("-0123456789") else f"{n} {group}"
                for group, n in sizes
            )
            say(f"{form.capitalize()}: {len(own)} cases ({counts.strip()})")
    for line in phase.summary(design, pool, forms[phase.main_form]):
        say(line)
    say(f"{len(raters)} raters, and maps of {', '.join(methods)}")


def _promoted(options: CreateOptions, say: Say) -> tuple[CreateOptions, Screened, str]:
    """Return the options with a screening's best methods, what it showed, and its id."""
    if not options.promote:
        return options, Screened(), ""
    if not PHASES[options.phase].takes_promoted:
        raise FovealError("--promote is for a comparison or a study of decisions.")
    promotion = promote(options.promote)
    for line in promotion.ranking:
        say(line)
    if not set(options.methods) <= set(best := promotion.methods):
        raise FovealError(f"--methods can only narrow the promoted: {', '.join(best)}.")
    model = options.model or promotion.model or None
    changes = {
        "methods": options.methods or best[: PHASES[options.phase].most_promoted],
        "model": model,
    }
    return options.model_copy(update=changes), promotion.screened, promotion.screening


def _design(
    source: Path, pool: Pool, options: CreateOptions, methods: list[str], screening: str
) -> Design:
    lot = np.random.default_rng([options.seed, 3]).permutation(sorted(methods))
    return Design(
        id=secrets.token_hex(8),
        source=str(source.resolve()),
        model=pool.model,
        synthetic=pool.synthetic,
        methods=tuple(methods),
        lot=tuple(map(str, lot)),
        promoted_from=screening,
        decisions=PHASES[options.phase].decisions(pool, options),
        **options.model_dump(include={"phase", "seed", "controls", "top", "ties"}),
    )


def _store_cases(database: Database, cases: list[Case], drawn: list[CasePictures]) -> None:
    distinct = len({case.image for case in cases}) == len(cases)
    for number, (case, pictures) in enumerate(zip(cases, drawn, strict=True)):
        name = case.image if distinct else f"{case.dataset}/{case.image}"
        database.add_case(number, name, case, pictures)


def _store_raters(
    database: Database, raters: list[Rater], forms: dict[str, list[Case]], options: CreateOptions
) -> None:
    numbers = iter(range(sum(map(len, forms.values()))))
    numbered = {form: [next(numbers) for _ in own] for form, own in forms.items() if own}
    maps = [*database.design.methods, *database.design.controls]
    phase, repeats, seed = database.phase, options.repeats, options.seed
    for number, rater in enumerate(raters):
        items = items_for(number, numbered, maps, phase=phase, repeats=repeats, seed=seed)
        database.add_rater(number, rater, phase.arranged(database.design, number, items))


def _picture_warnings(drawn: list[CasePictures]) -> list[str]:
    layered = sorted(set().union(*(pictures.layered for pictures in drawn)))
    empty = Counter(method for pictures in drawn for method in pictures.empty)
    revealed = f"Two-layer maps reveal themselves by their colors: {', '.join(layered)}."
    warnings = [revealed] if layered else []
    warnings += [
        f"{n} maps of {method} are empty, and are shown so." for method, n in empty.items()
    ]
    warnings += [
        f"The maps of {second} are those of {first} in {n} of the {len(drawn)} cases, so raters "
        "see them twice. --methods can leave one out."
        for (first, second), n in sorted(Counter(p for one in drawn for p in one.alike).items())
    ]
    if reduced := sorted(set().union(*(pictures.reduced for pictures in drawn))):
        warnings.append(
            f"Raters see the maps of {', '.join(reduced)} at {OPENING_SIDE:,} pixels, which is "
            "less than their own size. The originals keep all their pixels."
        )
    return warnings
