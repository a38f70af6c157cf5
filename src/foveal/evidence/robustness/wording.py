"""Each change in a clinician's words."""

#: Its name in a table, and words that can follow "pictures that are".
_WORDS = {
    "blur": ("Blurred", "slightly blurred"),
    "dark": ("Darker", "darker"),
    "bright": ("Brighter", "brighter"),
    "color": ("Color cast", "tinted blue"),
    "haze": ("Haze", "hazy"),
    "jpeg": ("JPEG", "compressed"),
    "dust": ("Dust", "flecked with dust"),
    "turn": ("Turned", "slightly turned"),
    "mirror": ("Mirrored", "mirrored"),
    "speckle": ("Speckle", "noisier"),
    "tilt": ("Tilted", "tilted"),
    "shift": ("Shifted", "shifted"),
}
TITLES = {edit: title for edit, (title, _) in _WORDS.items()}
ADJECTIVES = {edit: adjective for edit, (_, adjective) in _WORDS.items()}
