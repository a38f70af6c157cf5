"""Treat the ways of writing one name as one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

#: Soft hyphens, spaces without width, marks of direction, byte order marks, and NUL.
INVISIBLE = "\x00\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
# Word processors change hyphens and apostrophes while one types.
_AS_TYPED = str.maketrans("\u2010\u2013\u2014\u2212\u2018\u2019", "----''", INVISIBLE)
# Three zeros stay, since 1.000 can be a thousand.
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,](?:0|00|0{4,})")


@lru_cache(maxsize=4096)  # most columns repeat a few values
def spelling_key(text: str) -> str:
    """Return the text without letter case, Unicode form, extra spaces, and the ".0" of "1.0"."""
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    plain = " ".join(plain.translate(_AS_TYPED).split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(plain)) else plain


def usual_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Texts with one key take their most frequent spelling. "1" always outranks "1.0"."""
    counts = Counter(texts)
    keys = {text: spelling_key(text) for text in counts}
    ranked = sorted(counts, key=lambda t: (bool(_WHOLE_NUMBER.fullmatch(t)), -counts[t], t))
    usual = {keys[text]: text for text in reversed(ranked)}
    return {text: usual[key] for text, key in keys.items()}


def spelled_like(texts: Iterable[str], known: Sequence[str]) -> list[str]:
    """Return each text as `known` spells it. A text that is none of them stays as it is."""
    exact, by_key = set(known), {spelling_key(name): name for name in known}
    return [text if text in exact else by_key.get(spelling_key(text), text) for text in texts]
