"""Make up a study of 150 patients at three hospitals. Nothing in it is real.

Writes clinical.csv and, in features/, a file for each slide with 64 patches of 16 features. Each slide has a focus
of four patches. The hazard of death rises with the grade of that focus and with age, and with nothing else.
Three further patients, whose outcome is not given, go to new.csv and new/.
"""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
stains = {site: rng.normal(0, 0.5, 16) for site in ["north", "south", "west"]}
row, column = np.divmod(np.arange(64), 8)

patients = []
for number in range(153):
    site = list(stains)[number % 3]
    age, grade = round(rng.normal(62, 10)), rng.uniform(0, 1)

    features = rng.normal(size=(64, 16)) + stains[site]
    top, left = rng.integers(7, size=2)
    focus = np.isin(row, [top, top + 1]) & np.isin(column, [left, left + 1])
    features[focus, :4] += 4 * grade
    folder = Path("features" if number < 150 else "new")
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / f"slide{number}.h5", "w") as file:
        file["features"] = features.astype(np.float32)
        file["coords"] = 256 * np.column_stack([column, row])
    if number >= 150:
        print(f"slide{number}: age {age}, grade {grade:.2f}, focus in patches {np.flatnonzero(focus).tolist()}")

    death = rng.exponential(40 / np.exp(3 * (grade - 0.5) + 0.04 * (age - 62)))
    end_of_follow_up = rng.uniform(20, 100)
    patients.append(
        {
            "slide_id": f"slide{number}",
            "hospital": site,
            "age": age,
            "sex": rng.choice(["female", "male"]),
            "months": round(min(death, end_of_follow_up), 1),
            "died": int(death <= end_of_follow_up),
        }
    )

table = pd.DataFrame(patients)
table[:150].to_csv("clinical.csv", index=False)
table[150:].drop(columns=["months", "died"]).to_csv("new.csv", index=False)
