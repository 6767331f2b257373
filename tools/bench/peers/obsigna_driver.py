"""Prints how many receipts a second obsigna appends or verifies: `append|verify SECONDS`, in an empty directory."""

import hashlib
import os
import sqlite3
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import obsigna
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from obsigna.receipt.signing import public_key_to_pem

AGENT = "did:agent:bench"
CHAIN = "bench"


class Signer:
    """Given a key as PEM, obsigna would parse it again for each receipt."""

    def __init__(self) -> None:
        self.key = Ed25519PrivateKey.generate()

    def sign(self, message: bytes) -> bytes:
        return self.key.sign(message)

    def get_public_key(self) -> bytes:
        return self.key.public_key().public_bytes_raw()


def open_store(path: str) -> obsigna.ReceiptStore:
    # The mode stays with the file. SQLite's default, synchronous=FULL, then syncs each commit.
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    return obsigna.open_store(path)


def append(store: obsigna.ReceiptStore, signer: Signer, seconds: float) -> int:
    count, previous, end = 0, None, time.perf_counter() + seconds
    while time.perf_counter() < end:
        count += 1
        digest = "sha256:" + hashlib.sha256(count.to_bytes(8)).hexdigest()
        content = obsigna.CreateReceiptInput(
            issuer=obsigna.Issuer(id=AGENT),
            principal=obsigna.Principal(id="did:user:bench"),
            action=obsigna.ActionInput(type="filesystem.file.read", risk_level="low", parameters_hash=digest),
            outcome=obsigna.Outcome(status="success"),
            chain=obsigna.Chain(sequence=count, previous_receipt_hash=previous, chain_id=CHAIN),
        )
        receipt = obsigna.sign_receipt(obsigna.create_receipt(content), signer, f"{AGENT}#key-1")
        previous = obsigna.hash_receipt(receipt)
        store.insert(receipt, previous)
    return count


def append_rate(seconds: float) -> float:
    store, signer = open_store("receipts.db"), Signer()
    start = time.perf_counter()
    count = append(store, signer, seconds)
    rate = count / (time.perf_counter() - start)
    if store.stats().total != count:
        sys.exit("obsigna has lost receipts")
    return rate


def verify_rate_of_core(core: int, seconds: float) -> float:
    store, signer = open_store(f"receipts-{core}.db"), Signer()
    count = append(store, signer, seconds)
    start = time.perf_counter()
    result = obsigna.verify_stored_chain(store, CHAIN, public_key_to_pem(signer.get_public_key()))
    if not result.valid or result.length != count:
        sys.exit(f"obsigna's chain does not verify: {result.error}")
    return count / (time.perf_counter() - start)


def verify_rate(seconds: float) -> float:
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(cores) as pool:
        return sum(pool.map(verify_rate_of_core, range(cores), [seconds] * cores))


if __name__ == "__main__":
    print({"append": append_rate, "verify": verify_rate}[sys.argv[1]](float(sys.argv[2])))
