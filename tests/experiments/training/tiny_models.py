"""Tiny untrained models of each family, from their real configuration and tokenizer classes.

This runs as a process of its own, to keep torch out of pytest's.
"""

import gc
import json
import string
import sys
from pathlib import Path

from tests.scoring.extraction.cases import SHOPS

FAMILIES = ["bert", "roberta", "albert", "layoutlm", "lilt", "layoutlmv3"]
_SIZES = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
_FAMILY_SIZES = {
    "albert": {"embedding_size": 16},
    "layoutlmv3": {"coordinate_size": 8, "shape_size": 8, "input_size": 32},
}
_WORDS = [*SHOPS, "stores", "date", "total", "thank", "you"]
_LETTERS = string.ascii_lowercase + string.digits + ":./"


def tokenizer_of(family, transformers):
    from tokenizers.pre_tokenizers import ByteLevel

    def numbered(tokens):
        return {token: number for number, token in enumerate(tokens)}

    if family == "albert":
        pieces = ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]", "▁", *_LETTERS]
        pieces += [f"▁{word}" for word in (*_WORDS, *_LETTERS)]
        return transformers.AlbertTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    if family in ("bert", "layoutlm"):
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS, *_LETTERS]
        return transformers.BertTokenizer(vocab=numbered(pieces + [f"##{c}" for c in _LETTERS]))
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    pieces += [f"Ġ{letter}" for letter in _LETTERS]  # Ġ is a space.
    kind = (
        transformers.RobertaTokenizer if family == "roberta" else transformers.LayoutLMv3Tokenizer
    )
    return kind(vocab=numbered(pieces), merges=[("Ġ", letter) for letter in _LETTERS])


def build(folder):
    import transformers

    transformers.set_seed(0)
    for family in FAMILIES:
        tokenizer = tokenizer_of(family, transformers)
        config = transformers.AutoConfig.for_model(
            family,
            vocab_size=len(tokenizer),
            pad_token_id=tokenizer.pad_token_id,
            intermediate_size=48,
            max_position_embeddings=34,
            **_SIZES | _FAMILY_SIZES.get(family, {}),
        )
        transformers.AutoModel.from_config(config).save_pretrained(folder / family)
        tokenizer.save_pretrained(folder / family)


def train_each(folder, data):
    """Prints each family's tags for the test split: just trained, and after saving and loading."""
    from templateleak_core import load
    from templateleak_core.experiments.training.config import training_config
    from templateleak_core.experiments.training.extraction_job import training_runs
    from templateleak_core.experiments.training.extractor import ExtractorTrainer
    from templateleak_core.leakage.roles import SplitRoles

    dataset, found = load(data), {}
    (run,) = training_runs(dataset, SplitRoles("train", "test"), 1, 0)
    for family in FAMILIES:
        (out := data.parent / family).mkdir()
        config = training_config(str(folder / family), epochs=4, rate=1e-2, device="cpu")
        trainer = ExtractorTrainer(config, dataset)
        trainer.fit(run, out, lambda *_: None)
        trainer.tagger.save(out)
        again = ExtractorTrainer(training_config(str(out), device="cpu"), dataset)
        again.tagger.load(fresh=False)
        tags = [[page.tags for page in model.predict(run.test).pages] for model in (trainer, again)]
        windows = len(trainer.tagger.windows(run.test[0]))
        found[family] = {"tags": tags, "windows": windows, "inputs": sorted(trainer.tagger.inputs)}
    print(json.dumps(found))


if __name__ == "__main__":
    gc.disable()
    {"build": build, "train": train_each}[sys.argv[1]](*map(Path, sys.argv[2:]))
    gc.freeze()
