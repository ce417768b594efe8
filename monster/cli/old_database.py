"""Runs `monster import --from-monster`."""

from monster.collect.conversion.run import import_old_database
from monster.settings import Settings
from monster.sources.monster_db.database import open_old_database
from monster.store.session import open_session


def import_from_monster(settings: Settings, url: str) -> None:
    with open_old_database(url) as old, open_session(settings, create=True) as session:
        tally = import_old_database(old, session, settings.cluster or old.name, lambda *_: None)
    for (table, outcome), rows in sorted(tally.items()):
        print(table, outcome, rows)
