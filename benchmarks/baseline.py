"""The plain way, as research code does it.

pytorchvideo decodes, fusion is in polar form, and diffusers, transformers and peft run as they
come: in float32 on a CPU, and under bfloat16 autocast on a GPU. The readout, the head and the loss
are cfi's, so that both sides have one model.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch
from diffusers import AutoencoderKL
from peft import LoraConfig, PeftModel, get_peft_model
from pytorchvideo.data.encoded_video import EncodedVideo
from torch import Tensor
from torchvision.transforms.v2 import functional as vision
from transformers import Dinov2Model

from cfi.base.parallel import decoding_workers, prefetch
from cfi.models.backbones import load_backbone
from cfi.models.detector import Classifier, Encoded
from cfi.models.heads import Output
from cfi.models.readouts import layer_statistics, neuron_statistics
from cfi.models.weights import local_weights
from cfi.settings import Settings
from cfi.train.fitting.losses import detection_loss

VAE, BACKBONE = "stabilityai/sd-vae-ft-mse", "facebook/dinov2-small"

# With these, cfi does nothing that the baseline does not.
ALIKE = ("fusion.high_fraction=0.3", "fusion.blend=0.2", "augment.enabled=false")
ALIKE += ("train.degrade=0", "train.frozen_epochs=0", "shards.native=false", "train.chunk=null")
TEN_EPOCHS = ("readout=vpvp", "train.epochs=10", "score.out_of_fold=false")


def fit(frames: Tensor) -> Tensor:
    resized = vision.resize(frames, [224], vision.InterpolationMode.BICUBIC)
    return (vision.center_crop(resized, [224]) / 255).clamp(0, 1)


def read_clip(path: Path, start: float = 0.0) -> Tensor:
    video = EncodedVideo.from_path(str(path), decode_audio=False, decoder="pyav")
    frames = video.get_clip(start, start + 2)["video"].transpose(0, 1)
    video.close()
    return fit(frames[[i * len(frames) // 8 for i in range(8)]])


def batches(paths: Sequence[Path], size: int, device: torch.device) -> Iterator[Tensor]:
    """Threads stand for a loader's workers, as many as cfi has at most."""
    clips = prefetch(read_clip, paths, workers=decoding_workers(None))
    while batch := list(islice(clips, size)):
        yield torch.stack(batch).to(device)


def fuse(real: Tensor, reconstruction: Tensor, *, high_fraction: float, blend: float) -> Tensor:
    _, t, _, h, w = real.shape
    ft, fh = (torch.fft.fftfreq(length, device=real.device) for length in (t, h))
    fw = torch.fft.rfftfreq(w, device=real.device)
    radius = (ft.view(-1, 1, 1, 1) ** 2 + fh.view(-1, 1) ** 2 + fw**2).sqrt()
    x, rec = (torch.fft.rfftn(clips, dim=(1, 3, 4)) for clips in (real, reconstruction))
    amplitude = torch.where(radius >= radius.quantile(1 - high_fraction), x.abs(), rec.abs())
    far = torch.fft.irfftn(torch.polar(amplitude, rec.angle()), s=(t, h, w), dim=(1, 3, 4))
    return (blend * real + (1 - blend) * far).clamp_(0, 1)


def _autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


class Counterfactuals:
    def __init__(self, device: torch.device) -> None:
        self._vae = AutoencoderKL.from_pretrained(local_weights(VAE) or VAE).to(device)

    @torch.no_grad()
    def __call__(self, real: Tensor) -> Tensor:
        with _autocast(real.device):
            latents = (self._vae.encode(2 * clip - 1).latent_dist.mode() for clip in real)
            other = torch.stack([self._vae.decode(each).sample for each in latents])
        return fuse(real, ((other.float() + 1) / 2).clamp(0, 1), high_fraction=0.3, blend=0.2)


class Detector(torch.nn.Module):
    """With `adapter`, a run's LoRA. Else a new one, on the last six blocks."""

    def __init__(self, classifier: Classifier, adapter: Path | None = None) -> None:
        super().__init__()
        model = Dinov2Model.from_pretrained(local_weights(BACKBONE) or BACKBONE)
        self.classifier, self._neurons = classifier, []
        for number in classifier.neurons:
            model.encoder.layer[number - 1].mlp.fc2.register_forward_pre_hook(
                lambda _, inputs: self._neurons.append(inputs[0])
            )
        lora = LoraConfig(r=8, lora_alpha=16, target_modules=r".*\.([6-9]|1[01])\..*[qv]_proj")
        self.model = (
            PeftModel.from_pretrained(model, adapter) if adapter else get_peft_model(model, lora)
        )

    def forward(self, clips: Tensor) -> Output:
        frames = vision.normalize(clips.flatten(0, 1), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        with _autocast(clips.device):
            states = self.model(pixel_values=frames, output_hidden_states=True).hidden_states
        if not self.classifier.layers:
            last = states[-1].unflatten(0, clips.shape[:2]).float()
            return self.classifier(Encoded(last[:, :, 0].mean(dim=1), last[:, :, 1:], None))
        read = [states[n].unflatten(0, clips.shape[:2]).float() for n in self.classifier.layers]
        neurons = [each.unflatten(0, clips.shape[:2])[:, :, 1:] for each in self._neurons]
        self._neurons = []
        patches, classes = [s[:, :, 1:] for s in read], [s[:, :, 0].mean(dim=1) for s in read]
        statistics = [layer_statistics(patches), *classes, neuron_statistics(neurons)]
        return self.classifier(Encoded(classes[-1], patches[-1], torch.cat(statistics, dim=1)))


class Trainer:
    """A new detector with the readout of `settings`, and its AdamW."""

    def __init__(self, settings: Settings, device: torch.device) -> None:
        shape = load_backbone(settings.backbone)
        classifier = Classifier(shape, settings.readout, settings.head, settings.probe.vote)
        self.detector, self._settings = Detector(classifier).to(device).train(), settings
        tuned = self.detector.model
        if settings.adaptation == "frozen":
            tuned.requires_grad_(False)
        rates = ((classifier, settings.train.lr), (tuned, settings.train.lora_lr))
        self.optimizer = torch.optim.AdamW(
            [{"params": part.parameters(), "lr": rate, "initial_lr": rate} for part, rate in rates]
        )

    def step(self, clips: Tensor, roles: Sequence[str], epoch: int = 1) -> None:
        detection_loss(self.detector(clips), roles, self._settings.loss, epoch=epoch).backward()
        torch.nn.utils.clip_grad_norm_(self.detector.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
