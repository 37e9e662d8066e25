"""Says which names in a folder are the system's own, and not a user's footage or pictures."""

# Previews, recycle bins and snapshots hold copies of the real files.
_SYSTEM_FOLDERS = frozenset(
    name.casefold()
    for name in (
        *("@eaDir", "@tmp", "@sharesnap", "@SynoResource", "#recycle", "#snapshot"),  # Synology
        *("@Recycle", "@Recently-Snapshot", "@Transcode", "@__thumb"),  # QNAP
        *("Network Recycle Bin", "Recycle Bin", "trashbox"),  # Older QNAP, Netgear and Buffalo
        *("$RECYCLE.BIN", "RECYCLER", "System Volume Information"),  # Windows
        *("Network Trash Folder", "Temporary Items", "__MACOSX"),  # macOS
        *("Plex Versions", "Adobe Premiere Pro Video Previews"),
        *("~snapshot", "lost+found"),
    )
)


def is_passed_over(name: str) -> bool:
    """Hidden names are passed over too: they hold a Mac's resource forks and the trash."""
    return name.startswith(".") or name.casefold() in _SYSTEM_FOLDERS
