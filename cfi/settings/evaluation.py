"""Settings of `cfi evaluate`."""

from typing import Annotated, Literal

from pydantic import Field

from cfi.settings.section import Count, Natural, Positive, Rate, section

JpegQuality = Annotated[int, Field(ge=1, le=100)]
Crf = Annotated[int, Field(ge=0, le=51)]


@section
class EvaluateSettings:
    # Move each run's threshold to this rate. None keeps the run's own.
    false_alarm_rate: Rate | None = None
    # The threshold for a scores.csv, which carries none.
    csv_threshold: float = 0.5
    # Bootstrap draws behind each 95% interval.
    resamples: Annotated[int, Field(ge=100)] = 1000

    # Send both classes through one size, frame rate and codec before scoring.
    reencode: bool = False
    reencode_crf: Crf = 23

    # Score a seeded sample again under each of these degradations.
    robustness: bool = False
    robustness_videos: Count = 200
    blur_sigmas: tuple[Positive, ...] = (0.5, 1.0, 1.5, 2.0)
    jpeg_qualities: tuple[JpegQuality, ...] = (90, 80, 70, 60)
    h264_crfs: tuple[Crf, ...] = (23, 30, 37)
    h265_crfs: tuple[Crf, ...] = (23, 30, 37)
    twice_crfs: tuple[Crf, ...] = (28,)
    denoise_radii: tuple[Annotated[int, Field(ge=1, le=5)], ...] = (1,)
    scales: tuple[Positive, ...] = (0.75, 0.5, 0.25)
    frame_rates: tuple[Positive, ...] = (12.0, 6.0, 3.0)

    # The most videos that the shortcut audit, and t-SNE with the velocity diagnostics, look at.
    audit_videos: Count = 2000
    analysis_videos: Count = 500
    # How many of the most confident mistakes of each kind are shown. 0 keeps frames off the page.
    mistakes: Natural = 6
    plot_format: Literal["pdf", "svg"] = "pdf"
