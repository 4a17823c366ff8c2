"""All that can be asked for by name."""

from cfi.models.autoencoders import AUTOENCODERS
from cfi.models.backbones import BACKBONES
from cfi.presets import PRESETS
from cfi.train.runs.published import PUBLISHED, REPO


def list_models() -> dict[str, list[dict[str, str]]]:
    """The VAEs, backbones, presets and published detectors, as rows of text."""
    models = {
        kind: [
            {"name": name, "weights": row.weights, "licence": row.licence, "checked": row.checked}
            for name, row in registry.items()
        ]
        for kind, registry in (("vaes", AUTOENCODERS), ("backbones", BACKBONES))
    }
    return models | {
        "presets": [{"name": name, "purpose": purpose} for name, purpose in PRESETS.items()],
        "detectors": [
            {"name": name, "weights": REPO, "published": f"mean AUC {p.mean_auc} on {p.benchmark}"}
            for name, p in PUBLISHED.items()
        ],
    }
