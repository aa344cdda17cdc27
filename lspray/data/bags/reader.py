"""From located files to examples."""

import numpy as np

from lspray.data.raw import RawData, Request, running_total
from lspray.data.readers.listing import Listing


def read_bags(listing: Listing, request: Request) -> RawData:
    bags = {}
    for i, found in listing.found():
        with found.file.opened_as("NumPy") as stream:
            bags[i] = np.load(stream).astype(np.float32)
    examples, order = listing.sound()
    examples.rows = np.concatenate([bags[i] for i in order])
    examples.offsets = running_total([len(bags[i]) for i in order])[examples.offsets]
    return examples
