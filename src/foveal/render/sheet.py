"""Many images on one picture: beside their overlays, or class by class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from foveal.render.fonts import drawable, other_fonts, usual_font
from foveal.render.overlay import COLORMAP, LAYER_COLORS, LAYER_MEANINGS, Color, overlay
from foveal.stats.arrays import Array

TILE, _GAP, _LINE, _MOST_ACROSS = 200, 8, 22, 7
_INK = (31, 41, 51)


@dataclass(frozen=True)
class Case:
    """A picture, and each method's (1 or 2, H, W) color layers."""

    caption: str
    picture: Array
    maps: Mapping[str, Array]


def sheet(cases: Sequence[Case]) -> Image.Image:
    """Draw each case beside its overlays. All cases have the same size and methods."""
    count = 1 + len(cases[0].maps)
    down = -(-count // _MOST_ACROSS)
    across = -(-count // down)
    height, width = cases[0].picture.shape[:2]
    tile = TILE, max(1, round(TILE * height / width))
    block = _LINE + down * (tile[1] + _LINE) + _GAP
    layered = any(len(layers) > 1 for layers in cases[0].maps.values())
    top = _GAP + _LINE * (3 if layered else 1)
    page = Image.new("RGB", (across * (TILE + _GAP) + _GAP, top + len(cases) * block), "white")
    pen = ImageDraw.Draw(page)
    _legend(page, layered=layered)
    for number, case in enumerate(cases):
        y = top + number * block
        _write(pen, (_GAP, y + 3), case.caption, weight="bold")
        tiles = {"image": case.picture} | {
            name if layers.any() else f"{name}, empty": overlay(case.picture, layers)
            for name, layers in case.maps.items()
        }
        for position, (title, pixels) in enumerate(tiles.items()):
            row, column = divmod(position, across)
            left, upper = _GAP + column * (TILE + _GAP), y + _LINE + row * (tile[1] + _LINE)
            page.paste(Image.fromarray(pixels).resize(tile), (left, upper))
            _write(pen, (left + TILE // 2, upper + tile[1] + 2), title, anchor="ma")
    return page


def contact_sheet(
    rows: Mapping[str, Sequence[tuple[str, Image.Image]]], outlines: Mapping[str, Color]
) -> Image.Image:
    """Draw a row of named square tiles under each title. A name may have several lines."""
    lines = max((name.count("\n") + 1 for tiles in rows.values() for name, _ in tiles), default=1)
    across, block = max([3, *map(len, rows.values())]), TILE + (1 + lines) * _LINE + _GAP
    top = _GAP + _LINE if outlines else _GAP
    page = Image.new("RGB", (across * (TILE + _GAP) + _GAP, top + len(rows) * block), "white")
    pen, left = ImageDraw.Draw(page), float(_GAP)
    for name, color in outlines.items():
        pen.rectangle((left, _GAP + 2, left + 12, _GAP + 14), color, _INK)
        _write(pen, (left + 18, _GAP), name)
        left += 36 + _font().getlength(name)
    for number, (title, tiles) in enumerate(rows.items()):
        y = top + number * block
        _write(pen, (_GAP, y + 3), title, weight="bold")
        for column, (name, tile) in enumerate(tiles):
            page.paste(tile, (x := _GAP + column * (TILE + _GAP), y + _LINE))
            for place, line in enumerate(name.split("\n"), start=1):
                while _font().getlength(line) > TILE:
                    line = "…" + line[2:]
                _write(pen, (x + TILE // 2, y + place * _LINE + TILE + 2), line, anchor="ma")
    return page


def _legend(page: Image.Image, *, layered: bool) -> None:
    pen = ImageDraw.Draw(page)
    ramp = colormaps[COLORMAP](np.tile(np.linspace(0, 1, 120), (13, 1)), bytes=True)
    page.paste(Image.fromarray(ramp), (_GAP + 30, _GAP + 2))
    pen.text((_GAP, _GAP), "low", _INK, _font())
    pen.text((_GAP + 157, _GAP), "high", _INK, _font())
    for line, (color, text) in enumerate(zip(LAYER_COLORS, LAYER_MEANINGS, strict=True), start=1):
        if layered:
            y = _GAP + line * _LINE
            pen.rectangle((_GAP, y + 2, _GAP + 12, y + 14), color)
            pen.text((_GAP + 20, y), text, _INK, _font())


def _write(
    pen: ImageDraw.ImageDraw,
    at: tuple[float, float],
    text: str,
    weight: str = "normal",
    anchor: str = "la",
) -> None:
    """Write the text, letter by letter if the usual font lacks one of them."""
    if not other_fonts(text := drawable(text)):
        pen.text(at, text, _INK, _font(weight), anchor=anchor)
        return
    fonts = [_font(weight, *other_fonts(letter)) for letter in text]
    widths = [font.getlength(letter) for font, letter in zip(fonts, text, strict=True)]
    left = at[0] - sum(widths) / 2 if anchor == "ma" else at[0]
    for letter, font, start in zip(text, fonts, np.cumsum([0, *widths]), strict=False):
        pen.text((left + start, at[1] + 13), letter, _INK, font, anchor="ls")


@cache
def _font(weight: str = "normal", file: str = "") -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file or usual_font(weight), 13)
