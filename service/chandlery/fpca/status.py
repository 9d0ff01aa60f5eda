"""The survey's progress toward its first basis."""

from sqlalchemy import Connection, text

from chandlery_pipelines.fpca.settings import MIN_CURVES


def count_missing_curves(conn: Connection) -> int | None:
    """Count the additional light curves that the first training needs; None if a basis exists."""
    if conn.scalar(text("SELECT EXISTS (SELECT FROM survey.fpca_basis WHERE is_current)")):
        return None
    return max(0, MIN_CURVES - conn.scalar(text("SELECT count(*) FROM survey.fpca_trainable")))


def explain_missing_basis(conn: Connection) -> str | None:
    """Explain why there is no basis; None if there is one."""
    match count_missing_curves(conn):
        case None:
            return None
        case 0:
            return "There is no FPCA basis yet. `chandlery fpca train` makes one, or says why not."
        case missing_count:
            return (
                f"There is no FPCA basis yet: training lacks {missing_count} of the "
                f"{MIN_CURVES} well-sampled light curves that it needs. "
                "`chandlery fpca import` needs none."
            )
