"""Choose a reader study's methods and cases."""

from dataclasses import replace
from itertools import islice

from foveal.errors import FovealError, raise_all, suggest
from foveal.rating.cases import Case, Pool, drawn_in_turn, with_mistakes
from foveal.rating.phases import PHASES
from foveal.rating.records import PRACTICE, SUPPLEMENTARY, Design
from foveal.rating.request import CreateOptions
from foveal.rating.screened import Screened
from foveal.spelling import spelled_like
from foveal.stats.obuchowski_rockette import LEAST_CASES, LEAST_READERS
from foveal.stats.reader_case import LEAST

_MORE_MAPS = (
    " Only a sample of the tested images has these maps. For all, run the study again with "
    'heatmaps.sample = "all".'
)


def choose_methods(pool: Pool, options: CreateOptions) -> list[str]:
    phase, known = PHASES[options.phase], pool.methods + pool.controls
    named = [*options.methods, *options.controls]
    raise_all([f"There are no maps of '{m}'. {suggest(m, known)}" for m in named if m not in known])
    if len(set(named)) < len(named):
        raise FovealError("A method or control is named twice. Name each once.")
    methods = list(options.methods) or [m for m in pool.methods if m not in options.controls]
    if options.preselect and not (methods := [m for m in methods if m in pool.trusted]):
        raise FovealError(
            "The results confirm none of these methods. Leave out --preselect, and use --methods."
        )
    if not options.methods:
        methods = phase.default_methods(pool, methods, options.top)
    phase.check_maps(len(methods) + len(options.controls))
    return methods


def choose_cases(
    pool: Pool, options: CreateOptions, maps: list[str], screened: Screened
) -> dict[str, list[Case]]:
    """Return the cases of each form, in the order in which raters meet the forms."""
    wanted = _wanted(pool, options)
    cases = [case for case in wanted if set(maps) <= set(case.maps)]
    more = _MORE_MAPS if pool.is_sample or (pool.model and len(cases) < len(wanted)) else ""
    drawn = drawn_in_turn(unused := screened.other_patients(cases), options.seed)
    phase, extra = PHASES[options.phase], options.practice + options.supplementary
    if screened.patients:  # open no more pictures than the study needs
        unseen = (case for case in drawn if not screened.showed(case))
        drawn = list(islice(unseen, (options.cases or phase.usual_cases) + extra))
    usual, spare = phase.usual_cases, phase.spare_patients(len(drawn))
    count = options.cases or max(1, min(usual, len(drawn) - extra - spare))
    if count + extra + spare <= len(drawn):  # the first ones, since only they have every class
        drawn = drawn[spare:] + drawn[:spare]
    if count + extra > len(drawn):
        fresh = " that the screening did not use" if screened.patients else ""
        raise FovealError(
            f"The study needs {count + extra} cases, one for each patient, and there are only "
            f"{len(drawn)} patients{fresh} with all these maps. Ask for fewer cases.{more}"
        )
    if not options.cases and count < usual:
        took = f"Took {count} cases, not {usual}: there are {len(drawn)} patients."
        pool.warnings.append(took + more)
    items = count * phase.items_per_case(len(maps))
    if options.repeats > items // 2:
        raise FovealError(f"At most {items // 2} items, half of them, can be repeated.")
    if options.mistakes is not None:
        unused = [case for case in unused if not screened.showed(case)]
        try:
            drawn = with_mistakes(unused, count, options.mistakes, options.seed)
        except FovealError as error:
            raise FovealError(f"{error}{more}") from None
    drawn = drawn[: count + extra]
    if absent := sorted({c.label_group for c in cases} - {c.label_group for c in drawn[:count]}):
        pool.warnings.append(f"No case of {', '.join(absent)} is among those to be rated.")
    phase.check_cases(pool, drawn)
    drawn = [replace(case, diagnosis=case.diagnosis or case.label) for case in drawn]
    return {
        PRACTICE: drawn[count + options.supplementary :],
        phase.main_form: sorted(drawn[:count], key=phase.stratum),
        SUPPLEMENTARY: drawn[count : count + options.supplementary],
    }


def untestable(design: Design, raters: int, cases: list[Case]) -> list[str]:
    """Say what the analysis will not be able to test, before anyone spends time on the study."""
    warnings = []
    least_raters, least_cases = (LEAST_READERS, LEAST_CASES) if design.decisions else (LEAST, LEAST)
    if raters < least_raters or len(cases) < least_cases:
        warnings.append(
            f"The analysis can only describe this study: a test needs {least_raters} raters and "
            f"{least_cases} cases, and it has {raters} and {len(cases)}."
        )
    if not design.decisions:
        return warnings
    if (wrong := sum(not case.correct for case in cases)) < LEAST_CASES:
        warnings.append(
            "The study cannot show whether readers follow wrong advice: that test needs "
            f"{LEAST_CASES} cases with wrong advice, and it has {wrong}. Raise --mistakes or "
            "--cases."
        )
    if positive := design.decisions.positive:
        ill = sum(case.label == positive for case in cases)
        for measure, count in ("sensitivity", ill), ("specificity", len(cases) - ill):
            if count < LEAST_CASES <= len(cases):
                warnings.append(
                    f"The study cannot test the {measure}: that needs {LEAST_CASES} cases of its "
                    f"class, and it has {count}."
                )
    return warnings


def _wanted(pool: Pool, options: CreateOptions) -> list[Case]:
    cases = [c for c in pool.cases if not options.correct_only or c.correct]
    if pool.cases and not cases:
        raise FovealError(
            "No prediction counts as correct: that needs labels, and a predicted number is never "
            "just right or wrong. Leave out --correct-only."
        )
    for field, names in (("dataset", options.datasets), ("label_group", options.classes)):
        known = sorted({getattr(case, field) for case in pool.cases})
        names = tuple(spelled_like(names, known))
        raise_all([f"No case has '{n}'. {suggest(n, known)}" for n in names if n not in known])
        cases = [case for case in cases if not names or getattr(case, field) in names]
    return cases
