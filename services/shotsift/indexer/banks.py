"""Records which banks an index has, and takes banks out of it."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key
from shotsift.index.files import ArrayDict
from shotsift.index.store import Edit
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Bank
from shotsift.v1.storage_pb2 import SegmentManifest


def register(edit: Edit, registration: Registration) -> None:
    before = edit.before
    if bool(registration.model) != bool(registration.embedding_width) or not (
        registration.model or registration.banks
    ):
        raise BadInputError("a registration names no model")
    if registration.model and not before.model:
        edit.put("meta", "model", registration.model.encode())
        edit.put("meta", "embedding_width", str(registration.embedding_width).encode())
    elif registration.model not in ("", before.model):
        raise BadInputError(
            f"the index was made with {before.model}, not {registration.model}; "
            "scores from two models cannot be mixed, so start another index"
        )
    built_in = {bank_key(bank): bank for bank in registration.banks if not bank.file}
    for key, bank in built_in.items():
        if before.banks.get(key) != bank and key not in map(bank_key, before.added_banks):
            edit.put("bank", key, bank.SerializeToString())
    if before.dropped_banks & built_in.keys():
        _put_keys(edit, "dropped", before.dropped_banks - built_in.keys())


def add_bank(edit: Edit, bank: Bank, arrays: ArrayDict) -> None:
    """It takes the place of any earlier version for all shots to come."""
    before, key = edit.before, bank_key(bank)
    if key in before.banks:
        bank.file = before.banks[key].file
    elif arrays:  # A built-in bank has none.
        bank.file = edit.write_file(arrays, is_read_whole=True)
    edit.put("bank", key, bank.SerializeToString())
    others = [bank_key(other) for other in before.added_banks if other.name != bank.name]
    _put_keys(edit, "added", [*others, key])
    _put_keys(edit, "dropped", before.dropped_banks - {key})


def drop_banks(edit: Edit, keys: Collection[str]) -> None:
    before = edit.before
    for key in keys:
        edit.put("bank", key, None)
        edit.put("range", key, None)
        edit.obsolete_files |= {before.banks[key].file} - {""}
    for name, old in before.sealed.manifests.items():
        if doomed := {entry.file for entry in old.layers if entry.layer in keys}:
            manifest = SegmentManifest()
            manifest.CopyFrom(old)
            del manifest.layers[:]
            manifest.layers.extend(entry for entry in old.layers if entry.file not in doomed)
            edit.put("segment", name, manifest.SerializeToString())
            edit.obsolete_files |= doomed
    for name, batch in before.tail_batches.items():
        if any(key in record.layers for record in batch for key in keys):
            kept = ({n: v for n, v in r.layers.items() if n not in keys} for r in batch)
            edit.put_batch(name, (replace(r, layers=k) for r, k in zip(batch, kept, strict=True)))
    _put_keys(edit, "added", set(map(bank_key, before.added_banks)) - set(keys))
    _put_keys(edit, "dropped", before.dropped_banks | set(keys))


def _put_keys(edit: Edit, name: str, keys: Iterable[str]) -> None:
    edit.put("meta", name, " ".join(sorted(keys)).encode())
