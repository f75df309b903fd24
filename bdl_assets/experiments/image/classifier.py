"""A pretrained classifier from the Hugging Face hub, or from a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import torch
from PIL import Image, ImageOps

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError, needs_extra


@contextmanager
def single_threaded_torch() -> Iterator[None]:
    """Torch's threads spin while they wait for one another, which stalls it on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Classifier:
    model: Any
    processor: Any  # it resizes a photograph, and shows the model the middle of it

    @classmethod
    def load(cls, name: str) -> Self:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        try:
            import transformers
        except ImportError as error:
            raise InputError(f"An image attack {needs_extra('vision')}") from error
        transformers.logging.disable_progress_bar()
        try:
            model = transformers.AutoModelForImageClassification.from_pretrained(
                name, use_safetensors=True
            )
            processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        except (OSError, ValueError) as error:
            raise InputError(
                f"The weights of {name} could not be loaded ({str(error).splitlines()[0][:200]})."
                f" With a network, `hf download {name}` fetches them; or give a folder that holds"
                " them as image.model."
            ) from error
        if not getattr(processor, "crop_pct", None) or processor.size.shortest_edge >= 384:
            raise InputError(f"{name} does not crop images as microsoft/resnet-50 does.")
        return cls(model.eval().requires_grad_(False), processor)

    @property
    def class_names(self) -> list[str]:
        return [self.model.config.id2label[i] for i in range(self.model.config.num_labels)]

    def class_index(self, name: str) -> int:
        """Finds a class by its full name, or else by one of its comma-separated synonyms."""
        full_names = [full_name.lower() for full_name in self.class_names]
        indices: dict[str, int] = {}
        for index, full_name in enumerate(full_names):
            indices.setdefault(full_name.strip(), index)
        for index, full_name in enumerate(full_names):
            for synonym in full_name.split(","):
                indices.setdefault(synonym.strip(), index)
        wanted = name.strip().lower()
        if wanted not in indices:
            close = get_close_matches(wanted, indices, 3)
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise InputError(f"The classifier has no class {name!r}.{hint}")
        return indices[wanted]

    def square(self, photograph: Image.Image) -> Array:
        """Crops to a size that the processor does not resample, which would blur an attack."""
        side = int(self.processor.size.shortest_edge / self.processor.crop_pct)
        return np.array(ImageOps.fit(photograph, (side, side), Image.Resampling.BICUBIC))

    def probabilities(self, pixels: Array) -> Array:
        """Uses the model's processor, so anyone who opens the saved file gets the same values."""
        inputs = self.processor(Image.fromarray(pixels), return_tensors="pt")
        return self.model(**inputs).logits[0].softmax(dim=0).numpy()

    def gradient(self, pixels: Array, target: int) -> tuple[float, Array]:
        """The target's probability for a square, and the gradient of its logarithm."""
        x, crop = torch.tensor(pixels, dtype=torch.float32), self.processor.size.shortest_edge
        border = (len(pixels) - crop) // 2
        middle = slice(border, border + crop)
        mean, std = map(torch.tensor, (self.processor.image_mean, self.processor.image_std))
        inputs = (x.requires_grad_()[middle, middle] / 255 - mean) / std
        logits = self.model(inputs.permute(2, 0, 1)[None]).logits[0]
        log_probability = logits.log_softmax(dim=0)[target]
        return log_probability.exp().item(), torch.autograd.grad(log_probability, x)[0].numpy()
