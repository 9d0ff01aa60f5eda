"""The one place that classifies database errors and translates them for users."""

import psycopg
from psycopg import errors
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

DATABASE_ERRORS = (DBAPIError, psycopg.Error, PoolTimeoutError)
"""For ``except``: SQLAlchemy wraps the driver's errors, but COPY and binary queries bypass it."""

_MAX_MESSAGE_LENGTH = 2000


def get_driver_error(error: BaseException) -> psycopg.Error | None:
    """Return the psycopg error that ``error`` is or wraps, or None."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    return cause if isinstance(cause, psycopg.Error) else None


def summarize_error(error: BaseException) -> str:
    """Return the first line of the message, without the statement and its parameters."""
    return str(get_driver_error(error) or error).strip().partition("\n")[0]


def is_unavailable_error(error: BaseException) -> bool:
    """Whether the server is unreachable, or cannot run statements at present."""
    return isinstance(get_driver_error(error), psycopg.OperationalError)


def is_transient_error(error: BaseException) -> bool:
    """Whether ``error`` is a lost connection, a deadlock or a shutdown, so a retry can succeed."""
    cause = get_driver_error(error)
    return isinstance(cause, psycopg.OperationalError) and (
        cause.sqlstate is None or cause.sqlstate.startswith(("08", "40", "57P"))
    )


def is_disk_full_error(error: BaseException) -> bool:
    return isinstance(get_driver_error(error), errors.DiskFull)


def is_invalid_value_error(error: BaseException) -> bool:
    """Whether a value cannot be stored, such as text with a NUL or a lone surrogate."""
    return isinstance(get_driver_error(error) or error, psycopg.DataError | UnicodeError)


def is_connection_limit_error(error: BaseException) -> bool:
    """Whether a role has too many connections. libpq gives no SQLSTATE for a failed connect."""
    return is_unavailable_error(error) and "too many connections for role" in str(error)


def is_cancellation_error(error: BaseException) -> bool:
    """Whether the statement was cancelled or timed out, or its session was terminated."""
    return isinstance(get_driver_error(error), errors.QueryCanceled | errors.AdminShutdown)


def get_syntax_error_index(error: BaseException) -> int | None:
    """Return the index of the character that the parser rejected, or None for any other error."""
    cause = get_driver_error(error)
    if not isinstance(cause, errors.SyntaxError | errors.FeatureNotSupported):
        return None
    return int(cause.diag.statement_position or 1) - 1


def describe_statement_error(error: psycopg.Error) -> str:
    """Return a message for the author of the statement, truncated since it can quote a value."""
    if error.diag.source_function == "exec_parse_message":
        return "Give one statement at a time."
    return str(error).strip()[:_MAX_MESSAGE_LENGTH]


def describe_database_error(error: BaseException) -> str | None:
    """Return a message for the user, or None if ``error`` is a bug or not from the database."""
    if isinstance(error, PoolTimeoutError):
        return "The database is not available: all of the service's connections are in use."
    match get_driver_error(error):
        case errors.DiskFull():
            return (
                "The database's disk is full. What was stored before is intact: "
                f"free some space and run this again. ({summarize_error(error)})"
            )
        case errors.InsufficientPrivilege():
            return f"This login may not do that ({summarize_error(error)})."
        case errors.DependentObjectsStillExist() as cause:
            return (
                "Nothing was changed: an object that is not Chandlery's depends on its schema "
                f"({cause.diag.message_detail}). Drop that object, run this again, and recreate it."
            )
        case psycopg.OperationalError():
            return f"The database is not available: {summarize_error(error)}"
        case _:
            return None
