"""The `Survey` methods that configure notifications."""

from collections.abc import Collection

from chandlery.api.base import Api
from chandlery.notifications import endpoints
from chandlery.notifications.events import DEFAULT_DIGEST_HOUR


class NotificationsApi(Api):
    def add_endpoint(
        self,
        name: str,
        url: str,
        *,
        events: Collection[str] = (),
        digest_hour: int = DEFAULT_DIGEST_HOUR,
    ) -> None:
        """Send notifications to an endpoint, replacing any with this name.

        Parameters
        ----------
        name : str
            What logs and ``survey.notification`` call the endpoint.
        url : str
            An Apprise URL, such as ``mailtos://user:password@example.org``. It is never shown.
        events : collection of str, optional
            Any of "window", "refusal", "verdict", "stall" and "digest". By default, all.
        digest_hour : int, optional
            The hour of the daily digest, in UTC.
        """
        self.backend.write(endpoints.add_endpoint, name, url, events, digest_hour)
        self.backend.start_workers()

    def test_endpoint(self, name: str) -> None:
        """Send a test message now.

        Parameters
        ----------
        name : str
            The endpoint's name.

        Raises
        ------
        ChandleryError
            If the endpoint does not accept the message.
        """
        endpoints.send_test_message(self.backend, name)

    def remove_endpoint(self, name: str) -> None:
        """Remove an endpoint, and discard the notifications that it has not received.

        Parameters
        ----------
        name : str
            The endpoint's name.
        """
        self.backend.write(endpoints.remove_endpoint, name)
