"""Reads a time that PostgreSQL can hold and Python cannot, such as `infinity`, as None."""

from datetime import datetime

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader


class InstantLoader(Loader):
    """The driver's own loader raises, so one such cell would hide every other row of a result."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        strict = psycopg.adapters.get_loader(oid, self.format)
        assert strict
        self._load = strict(oid, context).load

    def load(self, data: Buffer) -> datetime | None:
        try:
            instant: datetime = self._load(data)
        except psycopg.DataError:
            return None
        return instant
