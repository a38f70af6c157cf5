"""Save figures in the house style, and put screen-sized copies into a page."""

import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup
from PIL import Image

from foveal.digests import fingerprint
from foveal.report.html import data_address
from foveal.report.style import house_style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Figures, each with the words that make up its file's name.
Figures = Iterator[tuple[tuple[str, ...], "Figure"]]
_PAGE_BYTES = 3_000_000
_PAGE_WIDTH = 1600
_PRINT_DPI = 300
#: For photographs, this packs as tightly as the default, in a third of the time.
_QUICK_PNG = {"compress_type": zlib.Z_RLE}


def figure_name(*parts: str) -> str:
    """Return a file name that is safe, and still distinct where users' names had to be changed."""
    plain = "_".join(parts)
    safe = re.sub(r"[^\w.+-]", "-", plain)[:150]
    return f"{safe}.png" if safe == plain else f"{safe}-{fingerprint(parts)[:6]}.png"


def save_figures(
    figures: Iterable[tuple[tuple[str, ...], "Figure"]],
    folder: Path,
    *,
    synthetic: bool,
    for_print: bool = False,
) -> None:
    """Give a generator, so that each figure is drawn in the style.

    For print, each is a PNG of 300 dpi and a PDF. Otherwise it is the PNG that the page shows.
    """
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    # Packing a picture frees Python's lock, so the next figure is drawn meanwhile.
    with house_style(), ThreadPoolExecutor(1) as packer:
        packed = []
        for parts, figure in figures:
            if synthetic:
                figure.suptitle("Synthetic data", x=0.01, ha="left", size=8)
            is_truetype = _give_fonts(figure)
            path = folder / figure_name(*parts)
            on_page = min(_PRINT_DPI, _PAGE_WIDTH / figure.get_figwidth())
            figure.set_dpi(_PRINT_DPI if for_print else on_page)
            # Unlike `savefig`, this draws the figure only once.
            canvas = FigureCanvasAgg(figure)
            if not for_print:
                pixels, size = canvas.print_to_buffer()
                packed.append(
                    packer.submit(_save_for_page, Image.frombytes("RGBA", size, pixels), path)
                )
            else:
                canvas.print_png(path, pil_kwargs=dict(_QUICK_PNG))
                figure.set_layout_engine("none")  # laying out is most of the time, and is done
                # Type 42 is for TrueType fonts only.
                with rc_context({} if is_truetype else {"pdf.fonttype": 3}):
                    figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
        for one in packed:
            one.result()


def _save_for_page(image: Image.Image, file: Path | io.BytesIO) -> None:
    """Save a PNG with a palette, no wider than the page."""
    image = image.convert("RGB")
    image.thumbnail((_PAGE_WIDTH, 4 * _PAGE_WIDTH), Image.Resampling.LANCZOS)
    small = image.quantize(method=Image.Quantize.FASTOCTREE)
    palette = small.getpalette() or []  # quantizing tints the white ground
    small.putpalette([255 if level > 248 else level for level in palette])
    small.save(file, "png")


def _give_fonts(figure: "Figure") -> bool:
    """Let every letter be drawn. Returns whether all fonts are TrueType."""
    from matplotlib import font_manager
    from matplotlib.axis import Axis
    from matplotlib.text import Text

    from foveal.render.fonts import drawable, other_fonts

    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    files = other_fonts("".join(text.get_text() for text in texts))
    for file in set(files) - {entry.fname for entry in font_manager.fontManager.ttflist}:
        font_manager.fontManager.addfont(file)
    fonts = [font_manager.get_font(file) for file in files]
    for axis in figure.findobj(Axis):  # its labels are set anew when it is drawn
        labels = [label.get_text() for label in axis.get_majorticklabels()]
        if (drawn := list(map(drawable, labels))) != labels:
            axis.set_ticks(axis.get_majorticklocs(), drawn)
    for text in texts:
        text.set_text(drawable(text.get_text()))
        text.set_fontfamily(["DejaVu Sans", *(font.family_name for font in fonts)])
    return all(font.get_sfnt_table("maxp")["version"] == (1, 0) for font in fonts)  # type: ignore[index]


class PageFigures:
    """Gives a figure as a data address while the page has room, and after that its path."""

    def __init__(self, folder: Path, *, only_named: bool = False) -> None:
        self.folder, self.room = folder, 0 if only_named else _PAGE_BYTES

    def __call__(self, *parts: str) -> str:
        if not (path := self.folder / figure_name(*parts)).exists():
            return ""
        if self.room <= 0:
            return f"figures/{path.name}"
        with Image.open(path) as image:
            if image.mode == "P":
                (file := io.BytesIO()).write(path.read_bytes())
            else:
                _save_for_page(image, file := io.BytesIO())
        self.room -= file.tell()
        return data_address("image/png", file.getvalue())


def write_captions(folder: Path, page: Callable[[PageFigures], str]) -> None:
    """Write the page's captions beside the figures. Without room for a figure, it names both."""
    text = page(PageFigures(folder, only_named=True))
    found = dict(re.findall(r'"figure-file">figures/(.+?)</code>: <span>(.*?)</span>', text))
    captions = (Markup(f"{file}\n{caption}\n").unescape() for file, caption in found.items())
    (folder / "captions.txt").write_text("\n".join(captions), "utf-8")
