"""Which journal a SQLite file may use. WAL is the fastest, but it corrupts a file that two machines share."""

from pathlib import Path
from typing import Literal

import psutil

SLURM_FOLDER = ".slurm"
"""The folder in which a store keeps its SLURM jobs."""
_LOCAL_DISKS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"),
    *("apfs", "hfs"),
}


def journal_mode(database: Path) -> Literal["WAL", "DELETE"]:
    """Return WAL for a file on a local disk, and otherwise the rollback journal, which needs only file locks.

    A store with SLURM jobs counts as shared even on the machine whose disk it is on.
    """
    folder = database.resolve().parent
    if (folder / SLURM_FOLDER).exists():
        return "DELETE"
    disks = {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}
    kind = next((disks[place] for place in (folder, *folder.parents) if place in disks), None)
    return "WAL" if kind in _LOCAL_DISKS else "DELETE"
