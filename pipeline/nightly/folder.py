"""The folder that `retrain` keeps. A kill may come between any two steps, so each night begins by tidying it.

data/              the prepared data of the last night
runs/TIME/         the runs of the last published nights
latest             a link to the newest of them
models/N/          the model base path, unless the job names another
nights/TIME.json   each night's record
erased.json        a digest of the last list of users to forget that was carried out in full
"""

import json
from datetime import UTC, datetime
from pathlib import Path

from features import storage
from features.core import atomic
from pipeline.runs import publishing
from pipeline.runs.record import MARKER

KEPT_RECORDS = 400


class NightlyFolder:
    """The caller must hold the lock of `root`."""

    def __init__(self, root: Path, base: storage.Place) -> None:
        self.base = base
        self.data, self.runs, self.latest, self.nights = (root / name for name in ("data", "runs", "latest", "nights"))
        self._root, self._erased = root, root / "erased.json"

    def new_name(self) -> str:
        """The present time, or a name just after the last if the clock is not past it: names keep their order."""
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        last = max((path.stem for path in (*self._all_runs(), *self.records())), default="")
        return name if name > last else f"{last.partition('_')[0]}_{int(last.partition('_')[2] or 0) + 1:04d}"

    def records(self) -> list[Path]:
        return sorted(self.nights.glob("[0-9]*.json"))

    def published_runs(self) -> list[Path]:
        """Oldest first. A run gets its marker only after its export is published."""
        return [run for run in self._all_runs() if (run / MARKER).is_file()]

    def tidy(self, keep: int) -> None:
        """Point `latest` at the newest published run, and remove all but `keep` runs and all that is half written."""
        kept = self.published_runs()[-keep:]
        if kept and self.latest.resolve() != kept[-1].resolve():
            draft = self.latest.with_name(atomic.draft_name(self.latest.name))
            draft.symlink_to(kept[-1].relative_to(self._root))
            draft.replace(self.latest)
        for run in self._all_runs():
            if run not in kept:
                storage.remove(run, MARKER)
        for record in self.records()[:-KEPT_RECORDS]:
            record.unlink()
        for folder in (self._root, self.runs, self.nights):
            atomic.remove_partials(folder)
        if not storage.is_address(self.base) and Path(self.base).is_dir():
            with publishing.holding(self.base):
                publishing.prune(self.base, keep)

    def still_erased(self, digest: str) -> bool:
        """Whether this list was carried out. The mark of any other is dropped, as its users may come back tonight."""
        if self._erased.is_file() and digest in self._erased.read_text(encoding="utf-8", errors="replace"):
            return True
        self._erased.unlink(missing_ok=True)
        return False

    def erase(self, users: list[str], digest: str) -> None:
        """Remove all that came before the newest run, which must be published and have learned nothing of `users`."""
        self.tidy(keep=1)
        for base in dict.fromkeys([self.base, str(self._root / "models")]):
            if storage.names(base):
                with publishing.holding(base):
                    publishing.remove_older(base, publishing.exports(base)[-1] if base == self.base else None)
        for record in self.records():  # a message about a file may have quoted an id
            try:
                content = json.loads(record.read_text(encoding="utf-8"))
            except ValueError:
                record.unlink()
                continue
            if not content["published"] and any(
                user in content["why"] or ascii(user)[1:-1] in content["why"] for user in users
            ):
                atomic.write_json(record, content | {"why": "The message was erased, as it may have named a user."})
        atomic.write_json(self._erased, {"forget_sha256": digest})

    def _all_runs(self) -> list[Path]:
        """Only folders that `train` made."""
        ours = (run for run in self.runs.glob("[0-9]*") if run.is_dir())
        return sorted(run for run in ours if any((run / name).exists() for name in (MARKER, atomic.LOCK)))
