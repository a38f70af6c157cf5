"""What can be planted in a picture. Each function here returns one that draws on a `Canvas`."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from .eyes import SIDE

WHITE, PALE = (255, 255, 255), (255, 248, 240)
VIOLET, LIME = (120, 100, 185), (200, 250, 80)
Y, X = np.mgrid[:SIDE, :SIDE] / SIDE + 0.5 / SIDE


@dataclass
class Canvas:
    pixels: np.ndarray
    masks: dict[str, np.ndarray]
    rng: np.random.Generator

    def paint(self, where: np.ndarray, color, cover: float = 1) -> None:
        self.pixels[where] += cover * (np.asarray(color) - self.pixels[where])

    def point_in(self, where: np.ndarray) -> tuple[float, float]:
        place = self.rng.choice(np.flatnonzero(where))
        return X.flat[place], Y.flat[place]

    def center_of(self, structure: str) -> tuple[float, float]:
        return X[self.masks[structure]].mean(), Y[self.masks[structure]].mean()

    @property
    def open_retina(self) -> np.ndarray:
        """Return the retina away from its edge, and from the disc."""
        if "retina" in self.masks:
            return self.masks["retina"] & (abs(X - 0.5) < 0.4)
        return grown(self.masks["field"], -10) & ~grown(self.masks["disc"], 10)


Draw = Callable[[Canvas], None]


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Grow a mask, or shrink it by a negative number."""
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    change = cv2.dilate if pixels > 0 else cv2.erode
    return change(mask.astype(np.uint8), kernel, borderValue=0) > 0


def circle(x: float, y: float, radius: float) -> np.ndarray:
    return np.hypot(X - x, Y - y) < radius


def box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return (left <= X) & (right > X) & (top <= Y) & (bottom > Y)


def nothing(canvas: Canvas) -> None:
    pass


def tinted_disc(color, share: float = 0.85) -> Draw:
    """Tint the middle of the disc, out to about this share of its radius."""

    def draw(canvas: Canvas) -> None:
        disc = canvas.masks["disc"]
        radius = np.sqrt(disc.mean() / np.pi) * share * canvas.rng.uniform(0.9, 1.1)
        canvas.paint(disc & circle(*canvas.center_of("disc"), radius), color)

    return draw


def spots(color, count: int, radius: float, within: str = "", mask: str = "lesions") -> Draw:
    """Scatter round spots over a structure, or over the open retina, and keep their mask."""

    def draw(canvas: Canvas) -> None:
        area = canvas.masks[within] if within else canvas.open_retina
        inner = grown(area, -round(radius * SIDE))
        for _ in range(count):
            x, y = canvas.point_in(inner if inner.any() else area)
            spot = circle(x, y, radius * canvas.rng.uniform(0.85, 1.15))
            canvas.paint(spot, color)
            canvas.masks[mask] = canvas.masks.get(mask, False) | spot

    return draw


def mark(where: np.ndarray, color=WHITE) -> Draw:
    return lambda canvas: canvas.paint(where, color)


def moving_square(color, side: float) -> Draw:
    def draw(canvas: Canvas) -> None:
        x, y = canvas.point_in(canvas.open_retina)
        canvas.paint(box(x - side / 2, y - side / 2, x + side / 2, y + side / 2), color)

    return draw


def cast(*factors: float) -> Draw:
    def draw(canvas: Canvas) -> None:
        canvas.pixels *= factors

    return draw


def one_camera(spread: float) -> Draw:
    """Give every retina nearly the same mean color, as one camera with one flash does."""

    def draw(canvas: Canvas) -> None:
        mean = canvas.pixels[canvas.masks["field"]].mean(axis=0)
        wanted = np.array([140, 75, 40]) * canvas.rng.normal(1, spread, 3)
        canvas.pixels *= wanted / np.maximum(mean, 1)
        red = canvas.pixels[..., :1].clip(0, 255)
        canvas.pixels = np.minimum(np.minimum(canvas.pixels, red), [255, 255, 170])

    return draw


def blurred(sigma: float) -> Draw:
    def draw(canvas: Canvas) -> None:
        canvas.pixels = cv2.GaussianBlur(canvas.pixels, (0, 0), sigma * SIDE)

    return draw


def cut_to(outline: np.ndarray) -> Draw:
    return mark(~outline, (0, 0, 0))


def shifted(right: float, down: float) -> Callable[[np.ndarray], np.ndarray]:
    """Return a way to make a mask wrong."""
    return lambda mask: np.roll(mask, (round(down * SIDE), round(right * SIDE)), (0, 1))
