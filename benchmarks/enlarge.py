"""Copy the first 200 images of a manifest, enlarged to 3,504 pixels, as input for `whole_run.py`.

python benchmarks/enlarge.py DATA/odir/manifest.csv NEW_FOLDER
"""

import sys
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

COUNT, SIDE = 200, 3504

if len(sys.argv) != 3:
    sys.exit(__doc__)
manifest, folder = map(Path, sys.argv[1:])
folder.mkdir(parents=True)
rows = pd.read_csv(manifest)[:COUNT]
names = [f"{number}.jpg" for number in rows.index]
for source, name in zip(rows.image, names, strict=True):
    large = ImageOps.contain(Image.open(manifest.parent / source), (SIDE, SIDE))
    large.save(folder / name, quality=92)
rows.assign(image=names).to_csv(folder / "manifest.csv", index=False)
