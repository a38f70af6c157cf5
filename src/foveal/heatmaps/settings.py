"""The `[heatmaps]` section of a study file. It can be read without torch."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from foveal.errors import FovealError
from foveal.options import Options

#: A name that becomes a folder's name.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=80)]
#: The same for a method, whose name may end in its layer.
Key = Annotated[str, Field(pattern=r"^\w[\w.+@:-]*$", max_length=160)]
#: Stands for a layer before the default one, whose maps show more detail.
FINER = "finer"
#: With `sample = "auto"`, the images of each data set that get maps. No test takes more by default.
AUTO_SAMPLE = 200
#: The same for the control `untrained`, which costs three times as much as all methods together.
AUTO_UNTRAINED = 24


class Sample(NamedTuple):
    #: The most images of each data set, or None for all.
    size: int | None
    #: Whether as many with each of the user's masks are added, and all that were rated.
    is_auto: bool = False


def split_layer(name: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """`grad-cam@layer3` is Grad-CAM at that layer, and keeps the whole name as its key."""
    method, _, layer = name.partition("@")
    if not layer:
        return name, options
    if options.get("layer", layer) != layer:
        raise FovealError(
            f"'{name}' names a layer after the @, and also has the option layer = "
            f"'{options['layer']}'. Remove one of the two."
        )
    return method, {"layer": layer, "key": name} | options


class MethodEntry(BaseModel):
    """A method's name, or a table of its name and options."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str
    key: Key | None = None
    sample: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        entry = {"name": value} if isinstance(value, str) else value
        if isinstance(entry, dict) and isinstance(entry.get("name"), str):
            name, entry = split_layer(entry["name"], entry)
            entry = entry | {"name": name}
        return entry


DEFAULT_CONTROLS = tuple(
    MethodEntry(name=name) for name in ("center", "brightness", "edges", "random", "untrained")
)


class HeatmapSettings(Options):
    methods: tuple[MethodEntry, ...]
    controls: tuple[MethodEntry, ...] = DEFAULT_CONTROLS
    layer: str | None = None
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    #: "predicted", "label", "positive", or the name of a class, a grade or a finding.
    target: Annotated[str, Field(coerce_numbers_to_str=True)] = "predicted"
    sample: PositiveInt | Literal["auto", "all"] | None = "auto"
    sample_seed: int | None = Field(None, ge=0)

    @property
    def explained(self) -> Sample:
        if self.sample == "auto":
            return Sample(AUTO_SAMPLE, is_auto=True)
        return Sample(None if self.sample == "all" else self.sample)

    def sample_of(self, entry: MethodEntry) -> Sample:
        if entry.sample:
            return Sample(entry.sample)
        if self.sample == "auto" and entry.name == "untrained":
            return Sample(AUTO_UNTRAINED, is_auto=True)
        return self.explained

    @property
    def asks_for_finer(self) -> bool:
        return any(entry.key == f"{entry.name}@{FINER}" for entry in self.methods)

    def with_finer(self, layer: str | None) -> Self:
        """Rename `hires-cam@finer` after the model's finer layer, or drop it if there is none."""
        methods = []
        for entry in self.methods:
            if entry.key != f"{entry.name}@{FINER}":
                methods.append(entry)
            elif layer:
                named = {"layer": layer, "key": f"{entry.name}@{layer}"}
                methods.append(MethodEntry.model_validate(entry.model_dump() | named))
        return self.model_copy(update={"methods": tuple(methods)})
