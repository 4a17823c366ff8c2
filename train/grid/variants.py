"""The rows of a grid."""

from cfi.base.errors import CfiError
from cfi.presets import override
from cfi.settings import Settings

_ABLATION = {
    "plain": ("train.counterfactuals=false", "head=single"),
    "+ counterfactuals": ("train.counterfactuals=true", "head=single"),
    "+ dual head": ("train.counterfactuals=true", "head=dual"),
}


def variants_of(settings: Settings) -> dict[str, Settings]:
    grid = settings.grid
    changes: dict[str, tuple[str, ...]] = dict(_ABLATION) if "ablation" in grid.studies else {}
    if "readouts" in grid.studies:
        changes |= {
            f"{readout}, {adaptation}": (f"readout={readout}", f"adaptation={adaptation}")
            for adaptation in grid.adaptations
            for readout in grid.readouts
        }
    if not (changes := changes | grid.variants):
        raise CfiError("The grid is empty. Set grid.studies or grid.variants.")
    return {name: override(settings, overrides) for name, overrides in changes.items()}
