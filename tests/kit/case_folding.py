"""`python case_folding.py STORE MOUNT`: a disk that keeps case and ignores it, as a Mac's does."""

import os
import sys

from fuse import FUSE, Operations


class CaseFolding(Operations):
    use_ns = True

    def __init__(self, store):
        self.store = store

    def find(self, path):
        found = self.store
        for part in filter(None, path.split("/")):
            names = os.listdir(found)
            found += "/" + next((n for n in names if n.casefold() == part.casefold()), part)
        return found

    def __call__(self, operation, path, *args):
        if operation in ("chmod", "mkdir", "readlink", "rmdir", "truncate", "unlink"):
            return getattr(os, operation)(self.find(path), *args[:1])
        return super().__call__(operation, path, *args)

    def getattr(self, path, handle=None):
        status = os.lstat(self.find(path))
        plain = {f"st_{k}": getattr(status, f"st_{k}") for k in ("ino", "mode", "nlink", "size")}
        return plain | {f"st_{k}time": getattr(status, f"st_{k}time_ns") for k in "acm"}

    def readdir(self, path, handle):
        return [".", "..", *os.listdir(self.find(path))]

    def rename(self, old, new):
        source, target = self.find(old), self.find(new)
        respelt = f"{os.path.dirname(target)}/{os.path.basename(new)}"
        os.rename(source, respelt if source == target else target)

    def utimens(self, path, times=None):
        os.utime(self.find(path))

    def open(self, path, flags):
        return os.open(self.find(path), flags)

    def create(self, path, mode):
        return os.open(self.find(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)

    def statfs(self, path):
        disk = os.statvfs(self.store)
        return {key: getattr(disk, key) for key in ("f_bavail", "f_bsize", "f_frsize", "f_blocks")}


if __name__ == "__main__":
    uncached = {"attr_timeout": 0, "entry_timeout": 0, "use_ino": True}
    FUSE(CaseFolding(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, **uncached)
