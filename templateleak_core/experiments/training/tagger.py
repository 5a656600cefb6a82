"""A Hugging Face token classifier over pages of any length. Only a job's process may make one."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from templateleak_core._runtime.arrays import Floats, Ints
from templateleak_core._runtime.compiled import cores
from templateleak_core._runtime.messages import InputError, listed
from templateleak_core.experiments.models.runtime import import_transformers, torch_device
from templateleak_core.experiments.training.examples import (
    Example,
    decode_answers,
    example,
    windows,
)
from templateleak_core.scoring.extraction.schema import EntitySchema
from templateleak_core.scoring.extraction.words import is_tag, tag_names
from templateleak_core.scoring.predictions.raw import PageExtraction

_MAX_TOKENS, _GRID, _IGNORED = 512, 1000, -100
"""Tokens in a window; the scale of LayoutLM's boxes; the label that torch's loss skips."""
_PADDED_TO = 16
"""Lengths are padded to a multiple of this, since the CPU compiles kernels for each shape."""
_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch of one page's tokens that fits the model."""

    page: int
    ids: Ints
    words: Ints
    """Each token's word."""
    first: Ints
    """The indices of the tokens that begin a word. Only those are tagged."""

    def __len__(self) -> int:
        return len(self.ids)


class Tagger:
    def __init__(
        self, encoder: str, schema: EntitySchema, device: str, fast_mode: bool, commit: str | None
    ) -> None:
        self._transformers = transformers = import_transformers()
        import torch

        torch.set_num_threads(cores())
        self.schema, self.device = schema, torch_device(device)
        self._encoder, self._fast_mode, self._commit = encoder, fast_mode, commit
        self._config = self._from_pretrained(transformers.AutoConfig.from_pretrained)
        self._tokenizer = self._from_pretrained(transformers.AutoTokenizer.from_pretrained)
        self._word_tokenizer = self._plain_tokenizer()
        # RoBERTa and its heirs keep two positions for padding.
        positions = getattr(self._config, "max_position_embeddings", _MAX_TOKENS)
        spare = 0 if self._config.model_type in ("bert", "albert", "layoutlm") else 2
        self._size = min(_MAX_TOKENS, positions - spare)
        self.example: Callable[[int], Example] = cache(partial(example, schema))
        self.windows: Callable[[int], list[Window]] = cache(self._windows)
        self.without_image: set[int] = set()
        self.model: Any = None

    @property
    def reads_pictures(self) -> bool:
        models = self._transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING
        model = models.get(type(self._config), None)
        inputs = inspect.signature(model.forward).parameters if model else {}
        return "pixel_values" in inputs or "image" in inputs

    def load(self, *, fresh: bool) -> None:
        """Load the model: if `fresh`, to be trained on the schema's labels; else as fine-tuned."""
        names, changes = tag_names(self.schema.labels), dict[str, Any]()
        if fresh:
            changes = {"id2label": dict(enumerate(names)), "ignore_mismatched_sizes": True}
            changes["label2id"] = {name: index for index, name in enumerate(names)}
            changes |= {k: 0.0 for k in _DROPOUTS if self._fast_mode and hasattr(self._config, k)}
        elif not all(map(is_tag, self._config.id2label.values())):
            raise InputError(
                f"{self._encoder}: has not been fine-tuned to give tags such as B-DATE. Train it."
            )
        if self.device == "cpu":
            changes["attn_implementation"] = "eager"  # Quicker there than the fused kernel.
        loader = self._transformers.AutoModelForTokenClassification.from_pretrained
        model, loading = self._from_pretrained(
            partial(loader, dtype="float32", output_loading_info=True, **changes)
        )
        # transformers would put random numbers in their place, and carry on.
        missing = set(loading["missing_keys"]) & dict(model.named_parameters()).keys()
        if lost := sorted(n for n in missing if not (fresh and n.startswith("classifier."))):
            raise InputError(f"{self._encoder}: its checkpoint lacks {listed(lost)}.")
        self.model = model.to(self.device)
        self.names = [name for _, name in sorted(self.model.config.id2label.items())]
        self.inputs = inspect.signature(self.model.forward).parameters

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def loss(self, batch: Sequence[Window]) -> Any:
        import torch

        logits = self._logits(batch)
        labels = np.full(logits.shape[:2], _IGNORED)
        for row, window in zip(labels, batch, strict=True):
            tags = self.example(window.page).tags
            row[1 + window.first] = [self.names.index(tags[w]) for w in window.words[window.first]]
        wanted = torch.from_numpy(labels).to(self.device).flatten()
        total = torch.nn.functional.cross_entropy(logits.flatten(0, 1), wanted, reduction="sum")
        return total / max(int((labels != _IGNORED).sum()), 1)

    def predict(self, pages: Sequence[int]) -> Iterator[PageExtraction]:
        self.model.eval()
        self.schema.read_ahead(pages)
        for page in pages:
            words = self.example(page).words
            yield decode_answers(self.schema, words, self._log_probabilities(page), self.names)

    def _log_probabilities(self, page: int) -> Floats:
        """Return (words, tags). A word in two windows is scored where it is further from an end."""
        import torch

        count = len(self.example(page).words)
        found, best_margin = np.zeros((count, len(self.names))), np.full(count, -1)
        for window in self.windows(page):
            with torch.inference_mode():
                scores = self._logits([window])[0].log_softmax(-1).cpu().numpy()[1 + window.first]
            words = window.words[window.first]
            margin = np.minimum(window.first, len(window) - window.first)
            better = margin > best_margin[words]
            found[words[better]], best_margin[words[better]] = scores[better], margin[better]
        return found

    def _windows(self, page: int) -> list[Window]:
        # The space makes each word begin as it would in a sentence, for byte-level tokenizers.
        texts = [f" {text}" for text in self.example(page).words.texts]
        encoded = self._word_tokenizer.encode_batch(texts, add_special_tokens=False)
        pieces = [word.ids or [self._tokenizer.unk_token_id or 0] for word in encoded]
        ids = np.array([token for word in pieces for token in word], np.int64)
        words = np.repeat(np.arange(len(pieces)), [len(word) for word in pieces])
        begins = np.diff(words, prepend=-1) > 0
        return [
            Window(page, ids[part], words[part], np.flatnonzero(begins[part]))
            for part in windows(len(ids), self._size - 2)
        ]

    def _logits(self, batch: Sequence[Window]) -> Any:
        import torch

        tokenizer, longest = self._tokenizer, max(map(len, batch)) + 2
        shape = len(batch), min(-(-longest // _PADDED_TO) * _PADDED_TO, self._size)
        ids, mask = np.full(shape, tokenizer.pad_token_id), np.zeros(shape, np.int64)
        boxes = np.zeros((*shape, 4), np.int64)
        for row, window in enumerate(batch):
            tokens = [tokenizer.cls_token_id, *window.ids, tokenizer.sep_token_id]
            ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
            corners = self.example(window.page).words.corners[window.words].reshape(-1, 2, 2)
            boxes[row, 1 : len(window) + 1] = np.sort(corners, axis=1).reshape(-1, 4) * _GRID
        arrays: dict[str, Any] = {"input_ids": ids, "attention_mask": mask, "bbox": boxes}
        if "pixel_values" in self.inputs:  # LayoutLMv3: RGB from -1 to 1.
            arrays["pixel_values"] = self._pictures(batch) / 127.5 - 1
        elif "image" in self.inputs:  # LayoutLMv2 and LayoutXLM: BGR from 0 to 255.
            arrays["image"] = self._pictures(batch)[:, ::-1].copy()
        given = {
            k: torch.from_numpy(v).to(self.device) for k, v in arrays.items() if k in self.inputs
        }
        with torch.autocast(self.device.partition(":")[0], torch.bfloat16, self._in_bfloat16()):
            return self.model(**given).logits[:, : shape[1]].float()

    def _in_bfloat16(self) -> bool:
        """Only training may be, since a model's answers must not depend on the device."""
        import torch

        if not (self._fast_mode and self.model.training):
            return False
        if self.device == "cpu":
            return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
        return self.device != "mps" and torch.cuda.is_bf16_supported(False)

    def _pictures(self, batch: Sequence[Window]) -> np.ndarray:
        side = getattr(self._config, "input_size", 224)
        pictures = np.full((len(batch), side, side, 3), 255, np.float32)
        for picture, window in zip(pictures, batch, strict=True):
            if image := self.schema.dataset.page_image(window.page, 4 * side):
                picture[:] = np.asarray(image.convert("RGB").resize((side, side)))
            else:
                self.without_image.add(window.page)
        return np.ascontiguousarray(pictures.transpose(0, 3, 1, 2))

    def _plain_tokenizer(self) -> Any:
        """Return the inner tokenizer, which needs no boxes, with truncation and padding off."""
        tokenizer = self._tokenizer
        special = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id
        if not hasattr(tokenizer, "backend_tokenizer") or None in special:
            raise InputError(
                f"{self._encoder}: is not an encoder such as BERT, with a tokenizer.json."
            )
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"{self._encoder}: has no tokenizer. Save one beside the model.")
        inner = tokenizer.backend_tokenizer
        inner.no_truncation()
        inner.no_padding()
        inner.encode_special_tokens = True  # A page that says [SEP] means the letters.
        return inner

    def _from_pretrained(self, load: Callable[..., Any]) -> Any:
        try:
            return load(self._encoder, revision=self._commit, trust_remote_code=False)
        except Exception as error:  # A download, or a folder that is no model, fails in any way.
            cause = " ".join(str(error).split()).split(". ")[0].rstrip(".")[:300]
            what = (
                "cannot be loaded as an extractor"
                if Path(self._encoder).is_dir()
                else "is not a folder, and cannot be loaded from Hugging Face"
            )
            raise InputError(f"{self._encoder}: {what}: {cause}.") from error
