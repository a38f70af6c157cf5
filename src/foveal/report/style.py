"""The look that all figures share."""

from contextlib import AbstractContextManager

INK, BLUE, GRAY, ORANGE, GREEN = "#1f2933", "#0b6cb0", "#7b8794", "#c95d00", "#00805e"
#: Okabe and Ito's colors, which color-blind readers can tell apart.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")


def house_style() -> AbstractContextManager[None]:
    from matplotlib import rc_context

    return rc_context(
        {
            "font.size": 9,
            "text.parse_math": False,  # a label with dollar signs is still text
            "text.color": INK,
            "axes.edgecolor": GRAY,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titleweight": "bold",
            "axes.titlesize": 10,
            "grid.color": "#e8ebee",
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
            "pdf.fonttype": 42,  # journals refuse the default, Type 3
        }
    )
