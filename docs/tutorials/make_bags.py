"""Deal scikit-learn's handwritten digits into bags of ten, and label each bag by whether it holds a four.

Writes bags.csv (150 labelled bags) and new_bags.csv (4 more, with no labels) in the current folder.
No digit is used twice.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

rng = np.random.default_rng(0)
pixels, digits = load_digits(return_X_y=True)
fours = list(rng.permutation(np.flatnonzero(digits == 4)))
others = list(rng.permutation(np.flatnonzero(digits != 4)))

bags = []
for number in range(154):
    has_four = number % 2 == 0
    members = [others.pop() for _ in range(10)]
    if has_four:
        members[rng.integers(10)] = fours.pop()
    bag = pd.DataFrame(pixels[members].astype(int), columns=[f"pixel{i}" for i in range(64)])
    bag.insert(0, "bag", f"bag{number}")
    bag.insert(1, "has_four", "yes" if has_four else "no")
    bag.insert(2, "is_four", (digits[members] == 4).astype(int))
    bags.append(bag)

pd.concat(bags[:150]).to_csv("bags.csv", index=False)
pd.concat(bags[150:]).drop(columns=["has_four", "is_four"]).to_csv("new_bags.csv", index=False)
for bag in bags[150:]:
    print(bag["bag"][0], "has a four at", np.flatnonzero(bag["is_four"]).tolist())
