"""A sorting machine's settings. Each description becomes the setting's comment in the rig file."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from seedsight.errors import InputError
from seedsight.settings import ANY_CASE, Section
from seedsight.sorting.kinds import BY_APPEARANCE, BY_GLOW, Kinds

FORMAT_VERSION = 2
MAX_LANES = 64
SIMULATED = "simulated"
BRIGHT_BELT = 12
"""A belt this bright shows the light on it; a darker one is lost in rounding."""
Direction = Literal["right", "left", "down", "up"]
Rgb = tuple[float, float, float]
Range = tuple[float, float]
SortBy = Literal["glow", "appearance", "model"]
Numbers = tuple[float, ...]
MAX_NAME_LENGTH = 40


def _one_line(name: str) -> str:
    if not 1 <= len(name := " ".join(name.split())) <= MAX_NAME_LENGTH:
        raise ValueError(f"must have 1 to {MAX_NAME_LENGTH} characters, or be left out")
    return name


KindName = Annotated[str, AfterValidator(_one_line)]


class Camera(Section):
    """The camera. A setting left out stays as the camera has it."""

    address: str | None = Field(
        default=None,
        description='"basler:[SERIAL]", "genicam:FILE.cti[#SERIAL]", "/dev/video0", "rtsp://..." or '
        '"simulated". Leave it out to sort videos only.',
        examples=["basler:"],
    )
    bit_depth: int = Field(default=8, ge=8, le=16, description="Bits that the camera fills in each pixel.")
    exposure_us: float | None = Field(default=None, gt=0, examples=[3000.0])
    gain_db: float | None = Field(default=None, examples=[0.0])
    frame_rate_hz: float | None = Field(default=None, gt=0, examples=[30.0])
    line_rate_hz: float | None = Field(
        default=None,
        gt=0,
        description="Rows a second, if the camera or a folder gives line-scan strips. The view is one strip.",
        examples=[5000.0],
    )
    pixel_format: str | None = Field(default=None, examples=["Mono12"])
    size_px: tuple[int, int] | None = Field(default=None, examples=[[1920, 800]])
    delay_ms: float = Field(
        default=0.0,
        ge=0,
        description="From exposure to a frame's time stamp. Matters for USB and RTSP cameras.",
    )


class Belt(Section):
    """The belt, as the camera sees it."""

    lanes: int = Field(
        default=3, ge=1, le=MAX_LANES, description="Lane 1 is at the top, or left, of the picture."
    )
    lanes_px: tuple[tuple[int, int], ...] | None = Field(
        default=None,
        description="Where each lane starts and ends, in pixels across the belt. Leave it out to let "
        "calibration find the lanes. Calibrate again after changing it.",
        examples=[[[20, 140], [140, 260], [260, 380]]],
    )
    view_mm: float = Field(default=600.0, gt=0, description="Length of belt in the picture.")
    kernel_mm: float = Field(default=10.0, gt=0, description="Rough length of a kernel.")
    encoder_mm_per_count: float | None = Field(
        default=None,
        gt=0,
        description="Belt travel for one whole pulse of the encoder (four edges). Set it to follow the belt "
        "by the encoder, not the pictures.",
        examples=[1.0],
    )

    @model_validator(mode="after")
    def _lanes_agree(self) -> Self:
        if self.lanes_px is not None:
            if len(self.lanes_px) != self.lanes:
                raise ValueError(f"lanes_px gives {len(self.lanes_px)} lanes, but lanes is {self.lanes}")
            if not _in_order(self.lanes_px, math.inf):
                raise ValueError("lanes_px must rise from lane to lane, and lanes must not overlap")
        return self


def _in_order(lanes_px: tuple[tuple[int, int], ...], across_px: float) -> bool:
    edges = [0, *(edge for lane in lanes_px for edge in lane), across_px]
    return all(a <= b for a, b in pairwise(edges)) and all(start < end for start, end in lanes_px)


class GateSettings(Section):
    """One gate for each lane, resting at reject. Without this section, the verdict alone gives the bin."""

    address: str = Field(description='The agent, as "tcp://HOST:PORT", or "simulated".')
    kind: Annotated[Literal["paddle", "valve"], ANY_CASE] = Field(
        default="paddle", description='"paddle" or "valve". A valve blows the clean kernels.'
    )
    distance_mm: float = Field(
        default=400.0,
        gt=0,
        description="From the middle of the view to the gates: a guess or a tape measure, never a proof. "
        "Real gates sort only after `commission timing` has found where each of them really acts.",
    )
    travel_ms: float = Field(
        default=140.0,
        ge=0,
        description="The longest a gate takes to open or close, a servo's 20 ms frame included.",
    )
    zone_mm: float = Field(
        default=0.0, ge=0, description="Length of belt on which a gate acts, such as a jet's width."
    )
    slack_mm: float = Field(
        default=1.5, ge=0, description="How far a kernel may be from where it is expected."
    )
    lead_ms: float = Field(default=40.0, gt=0, description="How long before it is due a command is sent.")


class ProvenWindow(Section):
    lane: int = Field(ge=1)
    speed_mm_s: float = Field(gt=0)
    middle_mm: float
    width_mm: float = Field(gt=0)


class Timing(Section):
    """The proof of timing, measured with kernels. Do not edit it."""

    windows: tuple[ProvenWindow, ...] = Field(
        description="For each lane and speed: the offsets from gates.distance_mm at which a kernel lands in "
        "the clean bin."
    )
    lane_middles_px: tuple[float, ...] = Field(description="The proof lapses if these, or the rest, change.")
    barrel: float
    settings: dict[str, str]


class Sorting(Section):
    """What the clean bin must reach, and when to raise an alarm."""

    by: Annotated[SortBy, ANY_CASE] = Field(
        default="glow",
        description='"glow" rejects fluorescent kernels. "appearance" learns any difference between two '
        'kinds. "model" goes by the classes of a taught model. Calibrate again after changing it.',
    )
    keep_name: KindName | None = Field(
        default=None, description="What reports call the kernels to keep.", examples=["haploid"]
    )
    reject_name: KindName | None = Field(
        default=None, description="What they call the kernels to reject.", examples=["diploid"]
    )
    purity_target: float = Field(
        default=0.999, gt=0.5, lt=1, description="Calibrate again after changing it."
    )
    glowing_share: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="Expected share of kernels to reject: 0.5 for 1:1. Drift warns. By glow, none at all "
        "is an alarm.",
        examples=[0.5],
    )
    alone_lengths: float = Field(
        default=1.5, ge=1, description="Centres closer than this many kernel lengths make a double."
    )
    lamp_drop: float = Field(
        default=0.1, gt=0, le=0.5, description="Loss of light that raises the lamp alarm."
    )
    lamp_patch_px: tuple[int, int, int, int] | None = Field(
        default=None,
        description="Left, top, width and height of a fluorescent patch, which shows that the lamp works. "
        "Best is a strip over all the lanes, where the belt leaves the picture. Calibrate again after "
        "changing it.",
        examples=[[10, 10, 40, 20]],
    )
    frame_gap_ms: float = Field(
        default=250.0, gt=0, description="Frames this late, or this far apart, raise an alarm."
    )


class Simulation(Section):
    """The simulated machine and lot, used only when camera.address is "simulated"."""

    speed_mm_s: float = Field(default=150.0, gt=0, le=10_000)
    slip: float = Field(default=0.01, ge=0, le=0.5, description="The speed wanders by this share.")
    pitch_mm: float = Field(default=40.0, ge=5, description="From one drop to the next in a lane.")
    jitter_mm: float = Field(default=2.0, ge=0, description="Standard deviation of a drop's place.")
    doubles: float = Field(default=0.05, ge=0, le=1, description="Share of drops that are two kernels.")
    stacked: float = Field(
        default=0.1, ge=0, le=1, description="Share of doubles in which one lies on the other."
    )
    rolling: float = Field(default=0.005, ge=0, le=1)
    glowing: float = Field(
        default=0.5, ge=0, le=1, description="Share of fluorescent kernels, half of each marker."
    )
    dsred: float = Field(
        default=2.5, ge=1, description="DsRed's brightness over a plain kernel's. mCherry's is 8."
    )
    spread: float = Field(default=0.12, ge=0, le=1, description="Of brightness, from kernel to kernel.")
    face_down: float = Field(
        default=0.2, ge=0, le=1, description="Share whose glow faces the belt and shows less."
    )
    fill_share: float = Field(
        default=0.4, ge=0, le=1, description="Share of a plain kernel's brightness that a fill light gives."
    )
    drops: int = Field(default=600, ge=1, description="Length of the lot, over all lanes.")
    kernels: int | None = Field(default=None, ge=1, description="The feeder is empty after this many.")
    px_per_mm: float = Field(default=1.6, ge=1, le=6)
    lane_mm: float = Field(default=40.0, ge=15, le=200)
    seed: int = Field(default=0, ge=0)
    view_mm: float | None = Field(
        default=None, gt=0, le=10_000, description="The true belt.view_mm.", examples=[612.0]
    )
    distances_mm: tuple[PositiveFloat, ...] = Field(
        default=(), description="The true gates.distance_mm: one for all lanes, or one for each."
    )
    delay_ms: float | None = Field(
        default=None, ge=0, description="The true camera.delay_ms.", examples=[40.0]
    )
    travel_ms: float | None = Field(
        default=None, ge=0, description="The true gates.travel_ms.", examples=[150.0]
    )
    beams: bool = Field(default=True, description="A beam sensor counts each lane's clean kernels.")


class BeltView(Section):
    """Measured by `seedsight calibrate`: where things are in the picture."""

    size_px: tuple[int, int] = Field(description="Width and height.")
    direction: Annotated[Direction, ANY_CASE] = Field(description="Which way the belt runs in the picture.")
    speed_mm_s: float = Field(ge=0, description="Only a first guess: the speed is measured while sorting.")
    lanes_px: tuple[tuple[int, int], ...] = Field(
        description="Where each lane starts and ends, across the belt. The rest is ignored."
    )
    kernel_px: float = Field(ge=8, description="Length of a typical kernel.")
    longest_px: float = Field(gt=0, description="Anything longer is a double.")
    channel: int = Field(
        ge=0, le=2, description="Where plain kernels show best: 0 red or mono, 1 green, 2 blue."
    )
    widths_px: Range | None = Field(
        default=None, description="Mean width of a narrow whole kernel, and of a typical one."
    )
    barrel: float = Field(
        default=0.0,
        ge=-0.25,
        le=0.5,
        description="The lens's distortion at the ends of the view, as a share.",
    )


class Light(Section):
    """Measured by `seedsight calibrate`: brightness in camera units, above the dark level."""

    dark_level: float | Rgb
    shading: tuple[float, float, float, float] = Field(
        description="The flat field's logarithm: factors of x, x^2, y and y^2, with x along the belt."
    )
    belt_shading: tuple[float, float, float, float] = Field(description="The same for the bare belt.")
    belt_level: float
    kernel_level: float = Field(
        gt=0, description="The belt's level, plus the difference from it of a typical kernel to keep."
    )
    lamp_level: float = Field(description="Brightness of the lamp patch, or else the belt.")
    lamp_spread: float = Field(ge=0, description="Its relative spread from frame to frame.")
    belt_colour: Rgb | None = Field(default=None, description="Of the bare belt, if the camera sees colour.")
    faintest: float | None = Field(
        default=None,
        gt=0,
        description="Where some kernels are very faint: the least difference from the belt that can be one.",
    )
    lane_levels: tuple[float, ...] = Field(default=(), description="The bare belt's brightness in each lane.")
    patch_levels: tuple[float, ...] = Field(
        default=(), description="The lamp patch's brightness over each lane, or 0 where it does not reach."
    )
    lamp_share: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Share of a plain kernel's brightness shown to come from the lamp.",
    )
    shading_across: Numbers = Field(
        default=(), description="The rest of the flat field's logarithm, at even steps across the belt."
    )
    belt_profile: tuple[Numbers, ...] = Field(
        default=(),
        description="For sorting by appearance: the bare belt at even steps across it, in each channel.",
    )

    @model_validator(mode="after")
    def _kernels_show(self) -> Self:
        if self.kernel_level <= self.belt_level:
            raise ValueError("kernel_level must be above belt_level")
        if {len(colour) for colour in self.belt_profile} - {3 if self.belt_colour else 1}:
            raise ValueError("belt_profile must have the channels of belt_colour")
        return self


class Population(Section):
    glow: float = Field(gt=0)
    spread: float = Field(gt=0)
    count: float = Field(gt=0)

    def glow_at(self, spreads: float) -> float:
        """The glow that lies this many spreads above the median, or below it if negative."""
        return self.glow * math.exp(spreads * self.spread)


class GlowCalibration(Section):
    """Measured by `seedsight calibrate`: the glow of the reference kernels."""

    threshold: float = Field(ge=0, description="A kernel with more glow than this is rejected.")
    purity_target: float = Field(gt=0.5, lt=1, description="What the threshold was chosen for.")
    kept_share: float = Field(ge=0, le=1, description="Share of lone plain kernels expected below it.")
    plain: Population = Field(description="Median glow, spread of its logarithm, and number of references.")
    fluorescent: tuple[Population, ...] = Field(min_length=1, description="The same for each marker.")
    dim_share: float = Field(
        default=0.0, ge=0, le=1, description="Share of fluorescent references two spreads below every marker."
    )
    brightness: Population | None = Field(
        default=None, description="The same for the plain kernels' brightness, with their dim tail."
    )

    @property
    def plain_brightness(self) -> Population:
        return self.brightness or self.plain


class ColourCalibration(Section):
    """Measured by `seedsight calibrate`: how a kernel's colour gives its glow."""

    channel: int = Field(ge=0, le=2, description="Where the marker shows most: 0 red, 1 green, 2 blue.")
    floor: float = Field(gt=0, description="Added to a mean before its logarithm, to keep noise out of hues.")
    weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = Field(
        description="Of the logarithms of the brightest part and of the mean in that channel, and of that "
        "mean over each of the other two."
    )
    scale: float = Field(gt=0, description="Brings a plain kernel's glow to camera units.")
    plain_ranges: tuple[Range, Range, Range] = Field(
        description="Where plain kernels lie in the last three of those logarithms."
    )

    @property
    def by_hue(self) -> bool:
        return sum(self.weights[2:]) > sum(self.weights[:2])


class KindLook(Section):
    """How the kernels of one reference look."""

    usual: Numbers
    spreads: tuple[PositiveFloat, ...]
    """The mean and the spread of each feature."""
    reach: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    """In those spreads, how far off a kernel of this kind may be: see `score.distances`."""
    colour: Numbers
    colour_spreads: tuple[PositiveFloat, ...]
    """The logarithms of a kernel's brightness and hues, by which the light is watched."""


class AppearanceCalibration(Section):
    """Measured by `seedsight calibrate`: what tells the kernels to keep from those to reject."""

    threshold: float = Field(ge=0, description="A kernel with a higher score than this is rejected.")
    purity_target: float = Field(gt=0.5, lt=1, description="What the threshold was chosen for.")
    purity: float = Field(ge=0, le=1, description="What the references support.")
    kept_share: float = Field(ge=0, le=1, description="Share of lone kernels to keep that should be kept.")
    keep: Population = Field(description="Median score, spread of its logarithm, and distinct references.")
    reject: tuple[Population, ...] = Field(min_length=1, description="The same for each group of rejects.")
    model_sha256: str | None = Field(default=None, description="Of the model whose classes decide, if any.")
    keep_classes: tuple[str, ...] = Field(default=(), description="Its classes that are kept.")
    floor: float = Field(gt=0, description="Added to a level before its logarithm.")
    offset: float = Field(description="The logarithm of the score is this, plus the weighted features.")
    weights: Numbers = Field(description="Of each feature of shape, colour, pattern and texture.")
    looks: tuple[KindLook, KindLook] = Field(description="The usual features of both kinds.")
    lane_colours: tuple[Numbers, ...] = Field(
        default=(), description="By how much kernels' brightness and hues differ in each lane, as logarithms."
    )

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if any({len(look.usual), len(look.spreads)} != {len(self.weights)} for look in self.looks):
            raise ValueError("looks and weights differ in length; calibrate again")
        return self


class Rig(Section):
    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    model: str | None = Field(
        default=None,
        description="A taught model, relative to this file, in place of the shipped one.",
        examples=["my.onnx"],
    )
    camera: Camera = Camera()
    belt: Belt = Belt()
    gates: GateSettings | None = None
    sorting: Sorting = Sorting()
    simulation: Simulation | None = None
    view: BeltView | None = None
    light: Light | None = None
    glow: GlowCalibration | None = None
    colour: ColourCalibration | None = None
    appearance: AppearanceCalibration | None = None
    timing: Timing | None = None

    @property
    def simulated(self) -> bool:
        return self.camera.address == SIMULATED

    @property
    def calibrated(self) -> bool:
        return None not in (self.view, self.light, self.glow or self.appearance)

    @property
    def by_glow(self) -> bool:
        return self.sorting.by == "glow"

    @property
    def kinds(self) -> Kinds:
        usual = BY_GLOW if self.by_glow else BY_APPEARANCE
        return Kinds(
            self.sorting.keep_name or usual.keep, self.sorting.reject_name or usual.reject, self.by_glow
        )

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.gates and (self.gates.address == SIMULATED) != self.simulated:
            raise ValueError('camera.address and gates.address must both be "simulated", or neither')
        if self.gates and self.gates.distance_mm < self.belt.view_mm / 2:
            raise ValueError(
                "gates.distance_mm puts the gates inside the view; measure it from the view's middle"
            )
        if self.belt.encoder_mm_per_count and not self.gates:
            raise ValueError("an encoder is read by the agent, so it needs a [gates] section")
        if self.simulation and len(self.simulation.distances_mm) not in (0, 1, self.belt.lanes):
            raise ValueError("simulation.distances_mm needs one distance, or one for each of belt.lanes")
        if self.sorting.by == "model" and not self.model:
            raise ValueError('sorting.by is "model", but no model is named')
        if self.view:
            across_px = self.view.size_px[self.view.direction in ("left", "right")]
            if len(self.view.lanes_px) != self.belt.lanes:
                raise ValueError("view.lanes_px does not have belt.lanes lanes; calibrate again")
            if not _in_order(self.view.lanes_px, across_px):
                raise ValueError("view.lanes_px must rise from lane to lane, inside the picture")
        if light := self.light:
            if {len(light.lane_levels), len(light.patch_levels)} - {0, self.belt.lanes}:
                raise ValueError("[light] does not have a level for each of belt.lanes; calibrate again")
            if self.glow and (light.belt_colour is None) != (self.colour is None):
                raise ValueError("light.belt_colour and [colour] belong together; calibrate again")
            if self.appearance and len(self.appearance.lane_colours) != self.belt.lanes:
                raise ValueError(
                    "[appearance] does not have a colour for each of belt.lanes; calibrate again"
                )
            if bool(self.appearance) != bool(light.belt_profile):
                raise ValueError("light.belt_profile and [appearance] belong together; calibrate again")
        return self


MEASURED = ("view", "light", "glow", "colour", "appearance")
"""The sections that calibration writes."""


@dataclass(frozen=True)
class RigCalibration:
    view: BeltView
    light: Light
    glow: GlowCalibration
    """By appearance, the score stands in for the glow, and the two kinds for plain and fluorescent."""
    colour: ColourCalibration | None
    appearance: AppearanceCalibration | None
    kinds: Kinds


def calibration_of(rig: Rig) -> RigCalibration:
    """Refuse a rig whose calibration is missing, or was made for another target or without its lamp patch."""
    glow, measured_by = rig.glow, "glow"
    if learnt := rig.appearance:
        shared = learnt.model_dump(include={"threshold", "purity_target", "kept_share"})
        look = learnt.looks[0]
        brightness = Population(
            glow=math.exp(look.colour[0]), spread=look.colour_spreads[0], count=learnt.keep.count
        )
        glow = GlowCalibration(**shared, plain=learnt.keep, fluorescent=learnt.reject, brightness=brightness)
        measured_by = "model" if learnt.model_sha256 else "appearance"
    if not (rig.view and rig.light and glow):
        raise InputError("the rig is not calibrated", hint="Run `seedsight calibrate` first.")
    if measured_by != rig.sorting.by:
        raise InputError("sorting.by has changed since calibration; calibrate again")
    if glow.purity_target != rig.sorting.purity_target:
        raise InputError("sorting.purity_target has changed since calibration; calibrate again")
    if rig.belt.lanes_px not in (None, rig.view.lanes_px):
        raise InputError("belt.lanes_px has changed since calibration; calibrate again")
    # Held against the belt's level, a patch would never seem to dim.
    if rig.sorting.lamp_patch_px and rig.light.lamp_level <= rig.light.belt_level:
        raise InputError(
            "calibration saw no patch brighter than the belt; "
            "check sorting.lamp_patch_px, then calibrate again"
        )
    return RigCalibration(rig.view, rig.light, glow, rig.colour, rig.appearance, rig.kinds)
