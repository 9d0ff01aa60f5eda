"""Connecting to PostgreSQL."""

from sqlalchemy import Connection, Engine, create_engine

from chandlery.db.connection import connect_database


def create_database_engine(url: str) -> Engine:
    """Create an engine for any connection string that ``psql`` accepts."""
    return create_engine(
        "postgresql+psycopg://",
        creator=lambda: connect_database(url),
        pool_pre_ping=True,
        max_overflow=45,  # one for each of the web server's 40 threads, and a second for uploads
    )


def open_snapshot(engine: Engine) -> Connection:
    """Open a read-only connection whose queries all see the survey at one moment."""
    return engine.connect().execution_options(
        isolation_level="REPEATABLE READ", postgresql_readonly=True
    )
