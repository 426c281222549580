from contextlib import closing

import pytest
from sqlalchemy import text

from tareas.errors import StatementError, UnavailableError
from tareas.store.engine.database import Database, lock_wait


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_refused_statement_is_no_outage(kind, postgres, tmp_path):
    url = postgres.new_database() if kind == "postgres" else f"sqlite:///{tmp_path}/tareas.db"
    with closing(Database(url)) as database:
        with pytest.raises(StatementError, match="nowhere"), database.write() as tx:
            tx.execute(text("SELECT * FROM nowhere"))
        database.check()


def test_a_locked_row_is_no_outage_and_the_limit_on_waiting_ends_with_its_block(postgres):
    url = postgres.new_database()
    with closing(Database(url)) as database, closing(Database(url)) as outside:
        with database.write() as tx:
            tx.execute(text("CREATE TABLE one AS SELECT 1 AS n"))
        with outside.write() as holder:
            holder.execute(text("UPDATE one SET n = 2"))
            with lock_wait(0.01), pytest.raises(StatementError, match="lock timeout"), database.write() as tx:
                tx.execute(text("UPDATE one SET n = 3"))
        with database.read() as tx:
            assert tx.execute(text("SHOW lock_timeout")).scalar() == "0"


def test_a_connection_that_the_server_ends_is_an_outage(postgres):
    with closing(Database(postgres.new_database())) as database:
        with pytest.raises(UnavailableError) as lost, database.write() as tx:
            tx.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))
        assert not isinstance(lost.value, StatementError)
