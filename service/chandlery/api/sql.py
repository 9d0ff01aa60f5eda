"""SQL in the Python API."""

from astropy.table import Table

from chandlery.access import console
from chandlery.api.base import Api


class SqlApi(Api):
    def sql(self, query: str) -> Table:
        """Run one read-only statement on the views of the schema ``survey``.

        Parameters
        ----------
        query : str
            A single SQL statement that returns rows. The prefix ``survey.`` is optional.

        Returns
        -------
        astropy.table.Table
            The rows, with NULL masked. A column selected directly from a view has its unit.

        Raises
        ------
        ChandleryError
            If the statement is invalid, exceeds ``CHANDLERY_QUERY_SECONDS``, or returns more
            than 400 MB in all or 20 MB in one row.

        Examples
        --------
        >>> survey.sql("SELECT name, x1, c FROM salt_fit WHERE preferred")
        """
        return console.run_query(self.backend, query).to_astropy()
