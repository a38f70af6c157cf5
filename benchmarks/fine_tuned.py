"""Fine-tune the networks that the timed audits use, with a plain loop and without Foveal.

python benchmarks/fine_tuned.py DATA MODELS

Each learns from other images than the 100 that `held_out` gives for its audit.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import timm
import torch
from PIL import Image
from torchvision.transforms import v2

BACKBONES = {"resnet": "resnet18.a1_in1k", "vit": "deit_tiny_patch16_224.fb_in1k"}
CLASSES = {
    "photographs": ["normal", "diabetic retinopathy"],
    "scans": ["CNV", "DME", "DRUSEN", "NORMAL"],
}
INPUT = {"size": 224, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
AUDITED, STEPS, BATCH = 100, 80, 16

prepared = v2.Compose(
    [
        v2.Resize((INPUT["size"], INPUT["size"])),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(INPUT["mean"], INPUT["std"]),
    ]
)


def listed(data: Path, kind: str) -> pd.DataFrame:
    """Return the images, labels and patients, with the audited images first."""
    folder = data / {"photographs": "idrid", "scans": "oct-kermany"}[kind]
    rows = pd.read_csv(folder / "manifest.csv")
    if kind == "photographs":
        rows["label"] = [CLASSES[kind][grade > 0] for grade in rows.label]
        rows["patient"] = rows.index
    rows["image"] = [folder / file for file in rows.image]
    patients = rows.patient.drop_duplicates().sample(frac=1, random_state=0)
    return rows.set_index("patient").loc[patients].reset_index()


def held_out(data: Path, kind: str) -> pd.DataFrame:
    return listed(data, kind).head(AUDITED)


def copied(files: pd.Series, folder: Path) -> list[Path]:
    """Copy the images out of the publisher's folders, whose names call some of them training."""
    folder.mkdir(exist_ok=True)
    return [shutil.copyfile(file, folder / f"{n}{file.suffix}") for n, file in enumerate(files)]


def loaded(models: Path, network: str, kind: str) -> torch.nn.Module:
    model = timm.create_model(BACKBONES[network], num_classes=len(CLASSES[kind]))
    model.load_state_dict(torch.load(models / f"{network}-{kind}.pt"))
    return model.eval()


def audit(data: str, models: str, network: str, kind: str, settings: dict, out: str) -> None:
    import foveal

    rows = held_out(Path(data), kind)
    foveal.audit(
        loaded(Path(models), network, kind),
        copied(rows.image, Path(models) / kind),
        list(rows.label),
        classes=CLASSES[kind],
        patients=list(rows.patient),
        settings=settings,
        out=out,
        **INPUT,
    )


def fine_tuned(data: Path, network: str, kind: str) -> torch.nn.Module:
    rows = listed(data, kind)
    rows = rows[~rows.patient.isin(held_out(data, kind).patient)]
    images = torch.stack([prepared(Image.open(file).convert("RGB")) for file in rows.image])
    labels = torch.tensor([CLASSES[kind].index(label) for label in rows.label])
    balanced = 1 / labels.bincount()[labels]
    torch.manual_seed(0)
    model = timm.create_model(BACKBONES[network], pretrained=True, num_classes=len(CLASSES[kind]))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters())
    highest = {"resnet": 1e-3, "vit": 1e-4}[network]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, highest, total_steps=STEPS)
    for _ in range(STEPS):
        drawn = torch.multinomial(balanced, BATCH, replacement=True)
        batch = torch.stack([v2.RandomHorizontalFlip()(image) for image in images[drawn]])
        with torch.autocast("cpu", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(batch), labels[drawn])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.to(memory_format=torch.contiguous_format)


if __name__ == "__main__":
    data, models = map(Path, sys.argv[1:])
    models.mkdir(parents=True, exist_ok=True)
    for network in BACKBONES:
        for kind in CLASSES:
            weights = fine_tuned(data, network, kind).state_dict()
            torch.save(weights, models / f"{network}-{kind}.pt")
